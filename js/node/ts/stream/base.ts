// What readable and writable streams share: construction, failure and closing.
import EventEmitter = require("../events");
import support = require("../support");

type Done = (error?: Error | null) => void;

const highWaterMarks = { bytes: 65536, objects: 16 };

/** One direction of a stream. Libraries read these fields as `_readableState` and `_writableState`. */
class Side {
  objectMode: boolean;
  highWaterMark: number;
  length = 0;
  ended = false;
  destroyed = false;
  closed = false;
  closeEmitted = false;
  errored: Error | null = null;
  errorEmitted = false;
  constructed = true;
  autoDestroy: boolean;
  emitClose: boolean;
  defaultEncoding: string;

  constructor(options: Record<string, any>, name: "readable" | "writable") {
    this.objectMode = Boolean(options.objectMode || options[`${name}ObjectMode`]);
    this.highWaterMark =
      options.highWaterMark ?? options[`${name}HighWaterMark`] ?? highWaterMarks[this.objectMode ? "objects" : "bytes"];
    this.autoDestroy = options.autoDestroy !== false;
    this.emitClose = options.emitClose !== false;
    this.defaultEncoding = options.defaultEncoding ?? "utf8";
  }
}

/** Emitted once `_construct` has finished. */
const CONSTRUCTED = Symbol("constructed");

function sides(stream: Stream): Side[] {
  return [stream._readableState, stream._writableState].filter((side) => side !== undefined);
}

function mark(stream: Stream, fields: Partial<Side>): void {
  for (const side of sides(stream)) Object.assign(side, fields);
}

/** The old base class, with only `pipe`. */
class Stream extends EventEmitter {
  declare _readableState?: Side;
  declare _writableState?: Side;

  pipe(target: any, options?: { end?: boolean }): any {
    const source = this as Stream & { pause?(): void; resume?(): void };
    source.on("data", (chunk) => target.write(chunk) === false && source.pause?.());
    target.on("drain", () => source.resume?.());
    if (options?.end !== false && !target._isStdio) source.once("end", () => target.end());
    target.emit("pipe", source);
    return target;
  }
}

/** Never in a prototype chain, where `Stream` itself is expected: its members are copied to both kinds. */
class Lifecycle extends Stream {
  _construct?(done: Done): void;

  _destroy(error: Error | null, done: Done): void {
    done(error);
  }

  destroy(error?: Error | null, callback?: Done): this {
    const [side] = sides(this);
    if (side.destroyed) {
      callback?.();
      return this;
    }
    mark(this, { destroyed: true, errored: side.errored ?? error ?? null });
    const close = () =>
      invoke(
        (done) => this._destroy(error ?? null, done),
        (failure) => {
          mark(this, { closed: true, errored: side.errored ?? failure ?? null });
          callback?.(failure);
          if (failure) support.nextTick(announce, this, failure);
          support.nextTick(() => {
            mark(this, { closeEmitted: true });
            if (side.emitClose) this.emit("close");
          });
        },
      );
    if (side.constructed) close();
    else this.once(CONSTRUCTED, close);
    return this;
  }

  get destroyed(): boolean {
    return sides(this)[0]?.destroyed ?? false;
  }

  set destroyed(destroyed: boolean) {
    mark(this, { destroyed });
  }

  get closed(): boolean {
    return sides(this)[0]?.closed ?? false;
  }

  get errored(): Error | null {
    return sides(this)[0]?.errored ?? null;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await new Promise((resolve) => this.destroy(null, resolve));
  }
}

/** Runs a method that reports through a callback. A throw counts as its report, and only the first report counts. */
function invoke(method: (done: Done) => void, done: Done): void {
  let reported = false;
  const report: Done = (error) => {
    if (reported) return;
    reported = true;
    done(error);
  };
  try {
    method(report);
  } catch (error) {
    if (reported) throw error;
    report(error as Error);
  }
}

function announce(stream: Stream, error: Error): void {
  if (sides(stream)[0].errorEmitted) return;
  mark(stream, { errorEmitted: true });
  stream.emit("error", error);
}

function fail(stream: Lifecycle, error: Error): void {
  const [side] = sides(stream);
  if (side.autoDestroy) stream.destroy(error);
  else if (!side.destroyed) {
    mark(stream, { errored: side.errored ?? error });
    support.nextTick(announce, stream, error);
  }
}

/** Destroys a stream once each of its directions is done. */
function closeIfDone(stream: Lifecycle & { _readableState?: any; _writableState?: any }): void {
  const { _readableState: readable, _writableState: writable } = stream;
  if (sides(stream)[0].autoDestroy && (readable?.endEmitted ?? true) && (writable?.finished ?? true)) stream.destroy();
}

/** Takes the methods given as options and starts `_construct`. Each side calls it as it is made. */
function start(stream: Lifecycle, options: Record<string, any>): void {
  if (sides(stream).length > 1) {
    const [{ constructed, destroyed, errored }] = sides(stream);
    return mark(stream, { constructed, destroyed, errored });
  }
  for (const name of ["read", "write", "writev", "final", "destroy", "construct", "transform", "flush"]) {
    if (typeof options[name] === "function") Reflect.set(stream, `_${name}`, options[name]);
  }
  if (stream._construct) {
    mark(stream, { constructed: false });
    support.nextTick(
      invoke,
      (done: Done) => stream._construct!(done),
      (error?: Error) => {
        if (error) fail(stream, error);
        mark(stream, { constructed: true });
        stream.emit(CONSTRUCTED);
      },
    );
  }
  if (options.signal) addAbortSignal(options.signal, stream);
}

function addAbortSignal(signal: AbortSignal, stream: Lifecycle): Lifecycle {
  return stream.once(
    "close",
    support.onAbort(signal, () => stream.destroy(support.abortError(signal))),
  );
}

/** Copies the members of `Source` that `Target` does not define itself. */
function mixIn(Target: Function, Source: Function): void {
  for (const key of Reflect.ownKeys(Source.prototype)) {
    if (!Object.hasOwn(Target.prototype, key))
      Object.defineProperty(Target.prototype, key, Object.getOwnPropertyDescriptor(Source.prototype, key)!);
  }
}

const Base = support.callable(Stream, (self) => EventEmitter.init.call(self));

export = {
  Base: Base as unknown as typeof Lifecycle,
  CONSTRUCTED,
  Lifecycle,
  Side,
  addAbortSignal,
  closeIfDone,
  fail,
  highWaterMarks,
  invoke,
  mixIn,
  start,
};
