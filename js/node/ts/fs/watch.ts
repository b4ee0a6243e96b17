import host = require("plugfold:host");
import EventEmitter = require("../events");
import Hold = require("../hold");
import paths = require("../path");
import support = require("../support");
import system = require("../system");
import args = require("./arguments");
import entries = require("./entries");
import fs = require("./promises");
import type { Options, PathLike } from "./types";

type Listener = (...args: any[]) => void;

interface Ops {
  open(path: string, recursive: boolean): number;
  /** The kind of change and the file's name, or undefined once closed. */
  next(id: number): Promise<[string, string] | undefined>;
  close(id: number): void;
}

const ops = host.native<Ops>("watch");

class FSWatcher extends EventEmitter {
  #id: number | undefined;
  #hold = new Hold();

  constructor(path: string, { persistent, recursive, signal }: Options) {
    super();
    this.#id = system.attempt("watch", () => ops.open(path, Boolean(recursive)), path);
    if (persistent === false) this.unref();
    this.once(
      "close",
      support.onAbort(signal, () => this.close()),
    );
    this.#listen().catch((error) => support.nextTick(() => this.emit("error", error)));
  }

  async #listen(): Promise<void> {
    for (let change; this.#id !== undefined && (change = await this.#hold.on(ops.next(this.#id)));) {
      support.nextTick((...values: string[]) => this.#id !== undefined && this.emit("change", ...values), ...change);
    }
  }

  close(): void {
    if (this.#id === undefined) return;
    ops.close(this.#id);
    this.#id = undefined;
    support.nextTick(() => this.emit("close"));
  }

  ref(): this {
    this.#hold.set(true);
    return this;
  }

  unref(): this {
    this.#hold.set(false);
    return this;
  }
}

function watch(path: PathLike, options?: string | Options | Listener, listener?: Listener): FSWatcher {
  if (typeof options === "function") return watch(path, {}, options as Listener);
  const watcher = new FSWatcher(args.path(path), typeof options === "object" ? (options ?? {}) : {});
  return listener ? watcher.on("change", listener) : watcher;
}

class StatWatcher extends EventEmitter {
  #timer: any;

  constructor(path: string, { interval = 5007, persistent }: Options) {
    super();
    const look = () => fs.stat(path).catch(() => new entries.Stats());
    let last = look();
    this.#timer = setInterval(async () => {
      const [before, now] = await Promise.all([last, (last = look())]);
      if (["ino", "size", "mtimeMs", "ctimeMs"].some((field) => now[field] !== before[field]))
        this.emit("change", now, before);
    }, interval);
    if (persistent === false) this.unref();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  ref(): this {
    this.#timer.ref();
    return this;
  }

  unref(): this {
    this.#timer.unref();
    return this;
  }
}

const polled = new Map<string, StatWatcher>();

function watchFile(path: PathLike, options: Options | Listener, listener?: Listener): StatWatcher {
  if (typeof options === "function") return watchFile(path, {}, options as Listener);
  const file = paths.resolve(args.path(path));
  support.needFunction("listener", listener);
  if (!polled.has(file)) polled.set(file, new StatWatcher(file, options));
  return polled.get(file)!.on("change", listener!);
}

function unwatchFile(path: PathLike, listener?: Listener): void {
  const file = paths.resolve(args.path(path));
  const watcher = polled.get(file);
  if (listener && watcher?.off("change", listener).listenerCount("change")) return;
  watcher?.removeAllListeners("change").stop();
  polled.delete(file);
}

export = { unwatchFile, watch, watchFile };
