// Path arithmetic, for either platform's syntax. It works on segments, since splitting and joining run natively.
import host = require("plugfold:host");
import support = require("../support");

const { needString } = support;

interface Syntax {
  sep: string;
  delimiter: string;
  rootOf(path: string): string;
}

interface Parsed {
  root: string;
  dir: string;
  base: string;
  ext: string;
  name: string;
}

function flavour({ sep, delimiter, rootOf }: Syntax) {
  const windows = sep === "\\";
  const unify = (path: string) => (windows ? path.replaceAll("/", sep) : path);
  const fold = (text: string) => (windows ? text.toLowerCase() : text);
  const isAbsolute = (path: string) => unify(rootOf(needString("path", path))).includes(sep);

  /** The root, and the segments after it with `.` and `..` worked out. */
  function split(path: string): [string, string[]] {
    let root = unify(rootOf(path));
    const absolute = root.includes(sep);
    const segments: string[] = [];
    for (const segment of unify(path).slice(root.length).split(sep)) {
      if (segment === "" || segment === ".") continue;
      if (segment !== "..") segments.push(segment);
      else if (segments.length > 0 && segments.at(-1) !== "..") segments.pop();
      else if (!absolute) segments.push(segment);
    }
    if (absolute && !root.endsWith(sep)) root += sep;
    return [root, segments];
  }

  function normalize(path: string): string {
    const [root, segments] = split(needString("path", path));
    const rest = segments.join(sep) || (root.endsWith(sep) ? "" : ".");
    return root + rest + (rest && unify(path).endsWith(sep) ? sep : "");
  }

  function resolve(...paths: string[]): string {
    let path = "";
    for (let i = paths.length - 1; i >= -1 && !isAbsolute(path); i--) {
      const part = i < 0 ? host.native<{ cwd(): string }>("process").cwd() : needString(`paths[${i}]`, paths[i]);
      if (part) path = part + (unify(part).endsWith(sep) ? "" : sep) + path;
    }
    const [root, segments] = split(path);
    return root + segments.join(sep);
  }

  function relative(from: string, to: string): string {
    const [fromRoot, source] = split(resolve(needString("from", from)));
    const [toRoot, target] = split(resolve(needString("to", to)));
    if (fold(fromRoot) !== fold(toRoot)) return resolve(to);
    let shared = 0;
    while (shared < source.length && shared < target.length && fold(source[shared]) === fold(target[shared])) shared++;
    return [...source.slice(shared).fill(".."), ...target.slice(shared)].join(sep);
  }

  function parse(path: string): Parsed {
    const root = rootOf(needString("path", path));
    const unified = unify(path);
    let end = path.length;
    while (end > root.length && unified[end - 1] === sep) end--;
    const start = Math.max(root.length, unified.lastIndexOf(sep, end - 1) + 1);
    const base = path.slice(start, end);
    const dot = base === ".." ? -1 : base.lastIndexOf(".");
    const ext = dot > 0 ? base.slice(dot) : "";
    const dir = start > root.length ? path.slice(0, start - 1) : root;
    return { root, dir, base, ext, name: base.slice(0, base.length - ext.length) };
  }

  function basename(path: string, suffix?: string): string {
    const { base } = parse(path);
    if (!suffix || !base.endsWith(needString("suffix", suffix))) return base;
    return base === suffix && path !== suffix ? base : base.slice(0, -suffix.length);
  }

  function format({ root, dir, base, name, ext }: Partial<Parsed>): string {
    const file = base || (name ?? "") + (ext && ext[0] !== "." ? "." : "") + (ext ?? "");
    const folder = dir || root;
    return folder ? folder + (folder === root ? "" : sep) + file : file;
  }

  const toNamespacedPath = (path: string) => (windows && /^[a-z]:[\\/]/i.test(path) ? `\\\\?\\${resolve(path)}` : path);
  return {
    sep,
    delimiter,
    basename,
    format,
    isAbsolute,
    normalize,
    parse,
    relative,
    resolve,
    toNamespacedPath,
    _makeLong: toNamespacedPath,
    dirname: (path: string) => parse(path).dir || ".",
    extname: (path: string) => parse(path).ext,
    join: (...paths: string[]) => normalize(paths.filter((path) => needString("path", path)).join(sep)),
    matchesGlob: (path: string, pattern: string): boolean =>
      host
        .native<{ matches(pattern: string, path: string): boolean }>("glob")
        .matches(pattern, path.replaceAll(sep, "/")),
  };
}

export = flavour;
