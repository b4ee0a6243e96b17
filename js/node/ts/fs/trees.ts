// Operations on whole folders.
import paths = require("../path");
import support = require("../support");
import fs = require("./operations");
import entries = require("./entries");
import type { Options, Steps } from "./types";

function refusal(code: string, message: string, path: string): Error {
  return Object.assign(support.coded(Error, `ERR_FS_${code}`, `${message}: ${path}`), { syscall: "cp", path });
}

function* copy(from: string, to: string, options: Options, top = true): Steps {
  const { dereference, errorOnExist, filter, force = true, preserveTimestamps, recursive, verbatimSymlinks } = options;
  if (filter && !(yield ["await", [filter(from, to)], "cp"])) return;
  const look = dereference ? fs.stat : fs.lstat;
  const source = yield* look(from);
  const existing = yield* look(to, { throwIfNoEntry: false });
  if (existing?.ino === source.ino && existing.dev === source.dev)
    throw refusal("CP_EINVAL", "src and dest cannot be the same", to);
  if (existing && source.isDirectory() !== existing.isDirectory()) {
    throw refusal(
      source.isDirectory() ? "CP_DIR_TO_NON_DIR" : "CP_NON_DIR_TO_DIR",
      "Cannot overwrite one kind of entry with another",
      to,
    );
  }
  if (source.isDirectory() && !recursive)
    throw refusal("EISDIR", "Recursive option not enabled, cannot copy a directory", from);
  if (source.isDirectory() && paths.resolve(to).startsWith(`${paths.resolve(from)}/`))
    throw refusal("CP_EINVAL", "Cannot copy a folder into itself", to);
  if (top) yield* fs.mkdir(paths.dirname(to), { recursive: true });

  if (source.isDirectory()) {
    if (!existing) yield* fs.mkdir(to);
    for (const name of yield* fs.readdir(from))
      yield* copy(paths.join(from, name), paths.join(to, name), options, false);
    if (!existing) yield* fs.chmod(to, source.mode);
  } else if (existing && !force) {
    if (errorOnExist) throw refusal("CP_EEXIST", "Target already exists", to);
  } else {
    if (existing) yield* fs.unlink(to);
    if (source.isSymbolicLink()) {
      const target = yield* fs.readlink(from);
      return yield* fs.symlink(verbatimSymlinks ? target : paths.resolve(paths.dirname(from), target), to);
    }
    yield* fs.copyFile(from, to);
    if (preserveTimestamps) yield* fs.utimes(to, source.atime, source.mtime);
  }
}

function* glob(patterns: string[], { cwd = ".", exclude, withFileTypes }: Options): Steps<unknown[]> {
  const root = yield* fs.realpath(cwd);
  const found = new Set<string>();
  for (const pattern of patterns)
    for (const path of yield ["glob", [root, pattern, {}], "scandir", root]) found.add(path);
  const results: unknown[] = [];
  for (const path of found) {
    const full = paths.resolve(root, path);
    const entry = withFileTypes
      ? new entries.Dirent(paths.basename(full), (yield* fs.lstat(full)).mode, paths.dirname(full))
      : path;
    // Leaving out a folder leaves out what is in it.
    const lineage = path.split("/").map((_, index, segments) => segments.slice(0, index + 1).join("/"));
    const excluded = (each: string) =>
      Array.isArray(exclude)
        ? exclude.some((pattern) => paths.matchesGlob(each, pattern))
        : exclude?.(withFileTypes ? entry : each);
    if (!lineage.some(excluded)) results.push(entry);
  }
  return results;
}

class Dir {
  path: string;
  #left: unknown[] | undefined;

  constructor(path: string, listing: unknown[]) {
    this.path = path;
    this.#left = listing.toReversed();
  }

  readSync(): unknown {
    if (!this.#left) throw support.coded(Error, "ERR_DIR_CLOSED", "Directory handle was closed");
    return this.#left.pop() ?? null;
  }

  closeSync(): void {
    this.readSync();
    this.#left = undefined;
  }

  read(callback?: Function): Promise<unknown> | undefined {
    return eitherStyle(() => this.readSync(), callback);
  }

  close(callback?: Function): Promise<unknown> | undefined {
    return eitherStyle(() => this.closeSync(), callback);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<unknown> {
    try {
      for (let entry; (entry = this.readSync());) yield entry;
    } finally {
      this.#left = undefined;
    }
  }
}

function eitherStyle(work: () => unknown, callback?: Function): Promise<unknown> | undefined {
  const result = Promise.resolve().then(work);
  if (!callback) return result;
  result.then(
    (value) => support.nextTick(callback, null, value),
    (error) => support.nextTick(callback, error),
  );
  return undefined;
}

function* open(path: string, options?: Options): Steps<unknown> {
  return new Dir(path, yield* fs.readdir(path, { ...options, withFileTypes: true }));
}

export = { Dir, copy, glob, open };
