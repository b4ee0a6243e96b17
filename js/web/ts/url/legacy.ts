// url.parse, url.format and url.resolve, which accept partial URLs.
import shared = require("../shared");
import querystring = require("./querystring");

type Fields = Partial<
  Record<"protocol" | "auth" | "host" | "hostname" | "hash" | "search" | "pathname" | "path" | "href", string | null>
> & {
  slashes?: boolean | null;
  port?: string | number | null;
  query?: string | object | null;
};

const SLASHED = /^(https?|ftp|gopher|file|wss?):$/;
const escapeUnsafe = (text: string): string =>
  text.replace(/[\t\n\r "'<>\\^`{|}]/g, (char) => `%${shared.utf8(char).toHex().toUpperCase()}`);

function parse<T extends Fields>(url: T, input: string, parseQuery = false, slashesDenoteHost = false): T {
  if (typeof input !== "string") throw shared.wrongType("url", "of type string", input);
  const [, scheme, before = "", search, hash] = /^([a-z\d.+-]+:)?([^?#]*)(\?[^#]*)?(#.*)?$/is.exec(input.trim()) ?? [];
  const protocol = scheme?.toLowerCase();
  const slashed = SLASHED.test(protocol ?? "");
  let rest = before.replaceAll("\\", "/");
  const slashes = rest.startsWith("//") && Boolean(protocol || slashesDenoteHost || /^\/\/[^@/]+@/.test(rest));
  if (protocol !== "javascript:" && (slashes || (protocol && !slashed))) {
    const [, auth, name = "", port, path = ""] =
      /^(?:([^/]*)@)?(\[[^\]/]*\]|[^/:]*)(?::(\d*)(?=\/|$))?(.*)$/s.exec(rest.slice(slashes ? 2 : 0)) ?? [];
    const hostname = /[^ -~]/.test(name) ? require("./node").domainToASCII(name) : name.toLowerCase();
    url.slashes = slashes || null;
    url.auth = auth === undefined ? null : decodeURIComponent(auth);
    url.port = port || null;
    url.host = port ? `${hostname}:${port}` : hostname;
    url.hostname = hostname.replace(/^\[|\]$/g, "");
    rest = path && !path.startsWith("/") ? `/${path}` : path;
  }
  url.protocol = protocol ?? null;
  url.hash = hash === undefined ? null : escapeUnsafe(hash);
  url.search = search === undefined ? null : escapeUnsafe(search);
  url.query = parseQuery ? querystring.parse(url.search?.slice(1) ?? "") : (url.search?.slice(1) ?? null);
  url.pathname = escapeUnsafe(rest) || (slashed && url.hostname ? "/" : null);
  url.path = (url.pathname ?? "") + (url.search ?? "") || null;
  url.href = format(url);
  return url;
}

function format(url: Fields, options: { auth?: boolean; fragment?: boolean; search?: boolean } = {}): string {
  if (url instanceof URL) {
    const copy = new URL(url);
    if (options.auth === false) copy.username = copy.password = "";
    if (options.fragment === false) copy.hash = "";
    if (options.search === false) copy.search = "";
    return copy.href;
  }
  if (typeof url !== "object" || url === null) throw shared.wrongType("urlObject", "of type object or string", url);
  const prefixed = (mark: string, text?: string | null): string =>
    !text || text.startsWith(mark) ? (text ?? "") : mark + text;
  const protocol = url.protocol ? url.protocol.replace(/:?$/, ":") : "";
  const name = url.hostname?.includes(":") && !url.hostname.startsWith("[") ? `[${url.hostname}]` : url.hostname;
  const address = url.host || (name ? name + (url.port ? `:${url.port}` : "") : "");
  const auth = address && url.auth ? `${encodeURIComponent(url.auth).replaceAll("%3A", ":")}@` : "";
  const slashes = url.slashes || (SLASHED.test(protocol) && (address || protocol === "file:"));
  const path = (url.pathname ?? "").replace(/[#?]/g, encodeURIComponent);
  const search = url.search || (typeof url.query === "object" ? querystring.stringify(url.query) : "");
  const location = slashes ? `//${auth}${address}${prefixed("/", path)}` : auth + address + path;
  return protocol + location + prefixed("?", search).replaceAll("#", "%23") + prefixed("#", url.hash);
}

function resolve(from: string, to: string): string {
  if (URL.canParse(to, from)) return new URL(to, from).href;
  // URL needs an absolute base, so a relative one borrows a scheme for the moment.
  const { href } = new URL(to, new URL(from, "relative:///"));
  if (!href.startsWith("relative:///")) return href.replace(/^relative:/, "");
  return href.slice("relative://".length + Number(!from.startsWith("/") && !to.startsWith("/")));
}

export = { parse, format, resolve };
