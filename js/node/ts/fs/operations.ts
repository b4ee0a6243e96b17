// Every operation that `fs` offers in three styles. `steps.ts` runs them.
import support = require("../support");
import args = require("./arguments");
import entries = require("./entries");
import type { Options, PathLike, Steps } from "./types";

type File = PathLike | number;
type Time = Date | number | string;
type Stats = InstanceType<typeof entries.Stats>;

// Text in UTF-8 is read and written without loading Buffer.
const encodings = () => require<typeof import("../buffer/encodings")>("../buffer/encodings");
const buffer = (bytes: Uint8Array) => require<typeof import("../buffer/class")>("../buffer/class").wrap(bytes);
const isUtf8 = (encoding: unknown) => encoding === "utf8" || encoding === "utf-8";
const payload = (data: unknown, encoding?: string) =>
  typeof data === "string" && isUtf8(encoding || "utf8") ? data : encodings().toBytes(data, encoding);
const trees = () => require<typeof import("./trees")>("./trees");

/** One op whose first argument is the file that a failure names. */
function* call<T = void>(op: string, syscall: string, file: string | number, ...rest: unknown[]): Steps<T> {
  return yield [op, [file, ...rest], syscall, file];
}

function* between(op: string, from: PathLike, to: PathLike, ...rest: unknown[]): Steps {
  const paths = [args.path(from), args.path(to)];
  yield [op, [...paths, ...rest], op, paths[0], paths[1]];
}

function* status(syscall: string, file: string | number, options?: Options): Steps<Stats> {
  try {
    return new entries.Stats(yield* call<number[]>("stat", syscall, file, syscall !== "lstat"), options?.bigint);
  } catch (error: any) {
    if (options?.throwIfNoEntry === false && (error.code === "ENOENT" || error.code === "ENOTDIR")) return undefined!;
    throw error;
  }
}

function* named(name: Steps<string>, options?: string | Options): Steps<string> {
  return args.options(options).encoding === "buffer" ? (Buffer.from(yield* name) as never) : yield* name;
}

function* readFile(file: File, options?: string | Options): Steps<any> {
  const { encoding, flag } = args.options(options);
  const target = args.file(file);
  let content: any;
  try {
    content = yield* call(isUtf8(encoding) ? "readText" : "readFile", "open", target, args.flags(flag ?? "r"));
  } catch (error: any) {
    throw error.code === "EISDIR" ? require<typeof import("../system")>("../system").failure("EISDIR", "read") : error;
  }
  return isUtf8(encoding)
    ? content
    : encoding && encoding !== "buffer"
      ? encodings().decode(content, encoding)
      : buffer(content);
}

function* writeWhole(file: File, data: unknown, options: string | Options | undefined, usualFlag: string): Steps {
  const { encoding, flag, mode, flush } = args.options(options);
  yield* call(
    "writeFile",
    "open",
    args.file(file),
    payload(data, encoding),
    args.flags(flag ?? usualFlag),
    args.mode(mode ?? 0o666),
    Boolean(flush),
  );
}

/** The part of `view` and the place in the file that `read` or `write` was given, in either spelling. */
function span(view: ArrayBufferView, rest: any[]): [Uint8Array, number | undefined] {
  if (!ArrayBuffer.isView(view))
    throw support.wrongType("buffer", "an instance of Buffer, TypedArray, or DataView", view);
  const given =
    typeof rest[0] === "object" && rest[0] !== null ? rest[0] : { offset: rest[0], length: rest[1], position: rest[2] };
  const offset = given.offset ?? 0;
  const length = given.length ?? view.byteLength - offset;
  if (offset < 0 || length < 0 || offset + length > view.byteLength)
    throw support.outOfRange("length", `<= ${view.byteLength - offset}`, length);
  return [support.bytesOf(view).subarray(offset, offset + length), args.position(given.position)];
}

function* read(fd: number, view: ArrayBufferView, ...rest: unknown[]): Steps<number> {
  const [target, position] = span(view, rest);
  const bytes = yield* call<Uint8Array>("read", "read", args.descriptor(fd), target.length, position);
  target.set(bytes);
  return bytes.length;
}

function* write(fd: number, data: string | ArrayBufferView, ...rest: any[]): Steps<number> {
  const [content, position] =
    typeof data === "string" ? [payload(data, rest[1]), args.position(rest[0])] : span(data, rest);
  return yield* call<number>("write", "write", args.descriptor(fd), content, position);
}

function* readdir(path: PathLike, options?: string | Options): Steps<any[]> {
  const { encoding, recursive, withFileTypes } = args.options(options);
  const root = args.path(path);
  const found: unknown[] = [];
  const prefixes = [""];
  for (const prefix of prefixes) {
    const folder = prefix ? `${root.replace(/\/$/, "")}/${prefix.slice(0, -1)}` : root;
    for (const [name, mode] of yield* call<[string, number][]>("readdir", "scandir", folder)) {
      found.push(
        withFileTypes
          ? new entries.Dirent(name, mode, folder)
          : encoding === "buffer"
            ? Buffer.from(prefix + name)
            : prefix + name,
      );
      if (recursive && mode === args.constants.S_IFDIR) prefixes.push(`${prefix}${name}/`);
    }
  }
  return found;
}

function* mkdir(path: PathLike, options?: number | string | Options): Steps<string | undefined> {
  const { recursive, mode } = typeof options === "object" ? (options ?? {}) : ({ mode: options } as Options);
  return yield* call<string | undefined>(
    recursive ? "mkdirAll" : "mkdir",
    "mkdir",
    args.path(path),
    args.mode(mode ?? 0o777),
  );
}

function* rm(path: PathLike, { force, recursive }: Options = {}): Steps {
  const target = args.path(path);
  const stats = yield* status("lstat", target, { throwIfNoEntry: !force });
  if (!stats?.isDirectory()) return stats && (yield* call("unlink", "rm", target));
  if (!recursive) {
    const message = `Path is a directory: rm returned EISDIR (is a directory) ${target}`;
    throw Object.assign(support.coded(Error, "ERR_FS_EISDIR", message), { syscall: "rm", path: target });
  }
  yield* call("removeAll", "rm", target);
}

function* mkdtemp(prefix: string): Steps<string> {
  return prefix + (yield* call<string>("mkdtemp", "mkdtemp", `${prefix}XXXXXX`));
}

function* symlink(target: PathLike, path: PathLike): Steps {
  yield* between("symlink", target, path);
}

function* readv(fd: number, views: ArrayBufferView[], position?: number): Steps<number> {
  const start = args.position(position);
  let total = 0;
  for (const view of views)
    total += yield* read(fd, view, 0, view.byteLength, start === undefined ? undefined : start + total);
  return total;
}

/** Defers checking the arguments, so that a bad one rejects a promise as a failed call does. */
function simple<A extends unknown[], T>(operation: (...args: A) => Steps<T>): (...args: A) => Steps<T> {
  return function* (...given) {
    return yield* operation(...given);
  };
}

const { path: P, descriptor: D } = args;

export = {
  mkdir,
  read,
  readFile,
  readdir,
  readv,
  rm,
  symlink,
  write,
  access: simple((path: PathLike, mode?: number) => call("access", "access", P(path), mode ?? 0)),
  appendFile: (file: File, data: unknown, options?: string | Options) => writeWhole(file, data, options, "a"),
  writeFile: (file: File, data: unknown, options?: string | Options) => writeWhole(file, data, options, "w"),
  chmod: simple((path: PathLike, mode: number) => call("chmod", "chmod", P(path), args.mode(mode))),
  fchmod: simple((fd: number, mode: number) => call("chmod", "fchmod", D(fd), args.mode(mode))),
  chown: simple((path: PathLike, uid: number, gid: number) => call("chown", "chown", P(path), uid, gid, true)),
  lchown: simple((path: PathLike, uid: number, gid: number) => call("chown", "lchown", P(path), uid, gid, false)),
  fchown: simple((fd: number, uid: number, gid: number) => call("chown", "fchown", D(fd), uid, gid, true)),
  close: simple((fd: number) => call("close", "close", D(fd))),
  copyFile: (from: PathLike, to: PathLike, mode = 0) =>
    between("copyfile", from, to, Boolean(mode & args.constants.COPYFILE_EXCL)),
  cp: simple((from: PathLike, to: PathLike, options?: Options): Steps => trees().copy(P(from), P(to), options ?? {})),
  fdatasync: simple((fd: number) => call("sync", "fdatasync", D(fd))),
  fsync: simple((fd: number) => call("sync", "fsync", D(fd))),
  stat: simple((path: PathLike, options?: Options) => status("stat", P(path), options)),
  lstat: simple((path: PathLike, options?: Options) => status("lstat", P(path), options)),
  fstat: simple((fd: number, options?: Options) => status("fstat", D(fd), options)),
  statfs: simple((path: PathLike) => call<object>("statfs", "statfs", P(path))),
  truncate: simple((file: File, length = 0) => call("truncate", "open", args.file(file), length)),
  ftruncate: simple((fd: number, length = 0) => call("truncate", "ftruncate", D(fd), length)),
  utimes: simple((path: PathLike, read: Time, changed: Time) =>
    call("utimes", "utime", P(path), args.time(read), args.time(changed), true),
  ),
  lutimes: simple((path: PathLike, read: Time, changed: Time) =>
    call("utimes", "lutime", P(path), args.time(read), args.time(changed), false),
  ),
  futimes: simple((fd: number, read: Time, changed: Time) =>
    call("utimes", "futime", D(fd), args.time(read), args.time(changed), true),
  ),
  glob: simple((patterns: string | string[], options?: Options): Steps<unknown[]> =>
    trees().glob([patterns].flat(), options ?? {}),
  ),
  link: (from: PathLike, to: PathLike) => between("link", from, to),
  mkdtemp: simple((prefix: PathLike, options?: string | Options) => named(mkdtemp(P(prefix)), options)),
  open: simple((path: PathLike, flags?: string | number, mode?: number) =>
    call<number>("open", "open", args.file(P(path)), args.flags(flags ?? "r"), args.mode(mode ?? 0o666)),
  ),
  opendir: simple((path: PathLike, options?: Options): Steps<unknown> => trees().open(P(path), options)),
  readlink: simple((path: PathLike, options?: string | Options) =>
    named(call("readlink", "readlink", P(path)), options),
  ),
  realpath: simple((path: PathLike, options?: string | Options) =>
    named(call("realpath", "realpath", P(path) || "."), options),
  ),
  rename: (from: PathLike, to: PathLike) => between("rename", from, to),
  rmdir: simple((path: PathLike, options?: Options) =>
    call(options?.recursive ? "removeAll" : "rmdir", "rmdir", P(path)),
  ),
  unlink: simple((path: PathLike) => call("unlink", "unlink", P(path))),
  writev: simple((fd: number, views: ArrayBufferView[], position?: number) =>
    write(fd, Buffer.concat(views.map(support.bytesOf)), { position }),
  ),
};
