import host = require("plugfold:host");
import args = require("./fs/arguments");
import entries = require("./fs/entries");
import operations = require("./fs/operations");
import promises = require("./fs/promises");
import steps = require("./fs/steps");
import support = require("./support");
import type { Options, PathLike, Steps } from "./fs/types";

type Operations = typeof operations;
type Blocking = {
  [K in keyof Operations as `${K}Sync`]: Operations[K] extends (...args: infer A) => Steps<infer T>
    ? (...args: A) => T
    : never;
};

const ops = host.native<{ exists(path: string): boolean }>("fs");
const streams = () => require<typeof import("./fs/streams")>("./fs/streams");
const watching = () => require<typeof import("./fs/watch")>("./fs/watch");
const custom = Symbol.for("nodejs.util.promisify.custom");

/** Calls that hand the caller's buffer back, with the names that `promisify` gives the two results. */
const TRANSFERS: Record<string, [string, string] | undefined> = {
  read: ["bytesRead", "buffer"],
  write: ["bytesWritten", "buffer"],
  readv: ["bytesRead", "buffers"],
  writev: ["bytesWritten", "buffers"],
};

const styles: Record<string, any> = {};
for (const [name, operation] of Object.entries<(...args: any[]) => Steps<unknown>>(operations)) {
  const transfer = TRANSFERS[name];
  styles[`${name}Sync`] = (...given: unknown[]) => steps.runSync(operation(...given));
  styles[name] = (...given: any[]) => {
    const callback = name === "close" && !given[1] ? (error: unknown) => error && host.report(error) : given.pop();
    if (name === "read" && !ArrayBuffer.isView(given[1])) given.splice(1, 0, given[1]?.buffer ?? Buffer.alloc(16384));
    steps.runWithCallback(operation(...given), callback, (value) =>
      transfer ? [value, given[1]] : value === undefined ? [] : [value],
    );
  };
  if (!transfer) continue;
  styles[name][custom] = (...given: unknown[]) =>
    new Promise((resolve, reject) => {
      styles[name](...given, (error: unknown, count: number, data: unknown) =>
        error ? reject(error) : resolve({ [transfer[0]]: count, [transfer[1]]: data }),
      );
    });
}
styles.realpath.native = styles.realpath;
styles.realpathSync.native = styles.realpathSync;

function existsSync(path: PathLike): boolean {
  try {
    return ops.exists(args.path(path));
  } catch {
    return false;
  }
}

function exists(path: PathLike, callback: (found: boolean) => void): void {
  void promises.exists(path).then((found) => support.nextTick(callback, found));
}

const ReadStream = support.deferred(() => streams().ReadStream);
const WriteStream = support.deferred(() => streams().WriteStream);
const { F_OK, R_OK, W_OK, X_OK } = args.constants;

export = Object.assign(
  styles as Blocking,
  support.lacking("fs", "Utf8Stream lchmod lchmodSync mkdtempDisposableSync"),
  entries,
  {
    F_OK,
    R_OK,
    W_OK,
    X_OK,
    ReadStream,
    WriteStream,
    existsSync,
    promises,
    constants: args.constants,
    exists: Object.assign(exists, { [custom]: promises.exists }),
    Dir: support.deferred(() => require<typeof import("./fs/trees")>("./fs/trees").Dir),
    FileReadStream: ReadStream,
    FileWriteStream: WriteStream,
    createReadStream: (path: unknown, options?: string | Options) => new ReadStream(path, options),
    createWriteStream: (path: unknown, options?: string | Options) => new WriteStream(path, options),
    openAsBlob: async (path: PathLike, options?: Options) => new Blob([await promises.readFile(path)], options),
    watch: support.deferred(() => watching().watch),
    watchFile: support.deferred(() => watching().watchFile),
    unwatchFile: support.deferred(() => watching().unwatchFile),
    _toUnixTimestamp: args.time,
  },
);
