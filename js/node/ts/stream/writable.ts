import buffers = require("../buffer/class");
import encodings = require("../buffer/encodings");
import support = require("../support");
import base = require("./base");

type Done = (error?: Error | null) => void;
type Options = Record<string, any> & { write?(this: Writable, chunk: any, encoding: string, done: Done): void };

interface Write {
  chunk: any;
  encoding: string;
  callback?: Done;
}

class State extends base.Side {
  buffered: Write[] = [];
  decodeStrings = true;
  corked = 0;
  writing = false;
  /** Finished writes whose callbacks have not run yet. */
  unreported = 0;
  needDrain = false;
  ending = false;
  finalCalled = false;
  finished = false;
  /** The callbacks given to `end`. */
  onFinish: Done[] = [];
}

const adapters = () => require<typeof import("./adapters")>("./adapters");
const destroyedError = (action: string) =>
  support.coded(Error, "ERR_STREAM_DESTROYED", `Cannot call ${action} after a stream was destroyed`);

class Writable extends base.Base {
  declare _writableState: State;
  _writev?(writes: Write[], done: Done): void;
  _final?(done: Done): void;

  constructor(options?: Options) {
    super();
    init(this, options);
  }

  _write(chunk: any, encoding: string, done: Done): void {
    if (!this._writev)
      throw support.coded(Error, "ERR_METHOD_NOT_IMPLEMENTED", "The _write() method is not implemented");
    this._writev([{ chunk, encoding }], done);
  }

  write(chunk: any, encoding?: string | Done | null, callback?: Done): boolean {
    return typeof encoding === "function"
      ? enqueue(this, chunk, undefined, encoding)
      : enqueue(this, chunk, encoding, callback);
  }

  end(...args: any[]): this {
    const state = this._writableState;
    const callback: Done | undefined = args.find((arg) => typeof arg === "function");
    const [chunk, encoding] = args.map((arg) => (arg === callback ? undefined : arg));
    if (chunk !== undefined && chunk !== null) enqueue(this, chunk, encoding);
    if (callback) {
      if (state.finished)
        support.nextTick(
          callback,
          support.coded(Error, "ERR_STREAM_ALREADY_FINISHED", "Cannot call end after a stream was finished"),
        );
      else if (state.destroyed) support.nextTick(callback, destroyedError("end"));
      else state.onFinish.push(callback);
    }
    if (!state.destroyed) state.ending = state.ended = true;
    state.corked = 0;
    proceed(this);
    return this;
  }

  cork(): void {
    this._writableState.corked++;
  }

  uncork(): void {
    if (this._writableState.corked > 0) this._writableState.corked--;
    proceed(this);
  }

  setDefaultEncoding(encoding: string): this {
    this._writableState.defaultEncoding = encodings.canonical(encoding);
    return this;
  }

  destroy(error?: Error | null, callback?: Done): this {
    support.nextTick(abandon, this._writableState);
    return base.Lifecycle.prototype.destroy.call(this, error, callback) as this;
  }

  get writable(): boolean {
    const state = this._writableState;
    return Boolean(state) && !state.destroyed && !state.errored && !state.ending;
  }

  // Old code assigns this, to no effect.
  set writable(_value: boolean) {}

  get writableAborted(): boolean {
    return this._writableState.destroyed && !this._writableState.finished;
  }

  static fromWeb(web: WritableStream, options?: Options): unknown {
    return adapters().writableFromWeb(web, options);
  }

  static toWeb(stream: unknown): WritableStream {
    return adapters().writableToWeb(stream);
  }

  /** A duplex stream is writable without inheriting from this class. */
  static [Symbol.hasInstance](value: any): boolean {
    return (
      Object.prototype.isPrototypeOf.call(this.prototype, value) ||
      (this.prototype === Writable.prototype && value?._writableState instanceof State)
    );
  }
}

function init(stream: Writable, options?: Options): void {
  stream._writableState = Object.assign(new State(options ?? {}, "writable"), {
    decodeStrings: options?.decodeStrings !== false,
  });
  base.start(stream, options ?? {});
  if (stream._construct) stream.once(base.CONSTRUCTED, () => proceed(stream));
}

function enqueue(stream: Writable, chunk: any, encoding?: string | null, callback?: Done): boolean {
  const state = stream._writableState;
  if (chunk === null) throw support.coded(TypeError, "ERR_STREAM_NULL_VALUES", "May not write null values to stream");
  const write: Write = { chunk, encoding: encoding || state.defaultEncoding, callback };
  if (!state.objectMode && (typeof chunk !== "string" || state.decodeStrings)) {
    write.chunk =
      typeof chunk !== "string" && Buffer.isBuffer(chunk)
        ? chunk
        : buffers.wrap(encodings.toBytes(chunk, write.encoding));
    write.encoding = "buffer";
  }
  if (state.ending || state.destroyed) {
    const error = state.ending
      ? support.coded(Error, "ERR_STREAM_WRITE_AFTER_END", "write after end")
      : destroyedError("write");
    if (callback) support.nextTick(callback, error);
    base.fail(stream, error);
    return false;
  }
  state.length += state.objectMode ? 1 : write.chunk.length;
  const room = state.length < state.highWaterMark || state.length === 0;
  state.needDrain ||= !room;
  state.buffered.push(write);
  proceed(stream);
  return room && !state.errored && !state.destroyed;
}

/** Starts the next write, or finishes the stream, if it can. */
function proceed(stream: Writable): void {
  const state = stream._writableState;
  const idle = () => !state.writing && !state.corked && state.constructed && !state.destroyed && !state.errored;
  while (idle() && state.buffered.length > 0) perform(stream, state.buffered.splice(0, stream._writev ? Infinity : 1));
  if (!idle() || !state.ending || state.unreported > 0 || state.finalCalled) return;
  state.finalCalled = true;
  base.invoke(
    (done) => (stream._final ? stream._final(done) : done()),
    (error) => {
      if (error) base.fail(stream, error);
      else support.nextTick(finish, stream);
    },
  );
}

function perform(stream: Writable, writes: Write[]): void {
  const state = stream._writableState;
  const size = state.objectMode ? writes.length : writes.reduce((sum, { chunk }) => sum + chunk.length, 0);
  let returned = false;
  const report = (error?: Error | null) => {
    state.unreported--;
    if (!error) proceed(stream);
    if (state.needDrain && state.length === 0 && !state.ending && !state.destroyed && !error) {
      state.needDrain = false;
      stream.emit("drain");
    }
    for (const { callback } of writes) callback?.(error ?? null);
    if (error) {
      abandon(state);
      base.fail(stream, error);
    }
  };
  const done: Done = (error) => {
    state.writing = false;
    state.length -= size;
    state.errored ??= error ?? null;
    state.unreported++;
    if (returned) report(error);
    else support.nextTick(report, error);
  };
  state.writing = true;
  if (writes.length > 1) stream._writev!(writes, done);
  else stream._write(writes[0].chunk, writes[0].encoding, done);
  returned = true;
}

function finish(stream: Writable): void {
  const state = stream._writableState;
  if (state.destroyed || state.errored) return;
  state.finished = true;
  for (const callback of state.onFinish.splice(0)) callback(null);
  stream.emit("finish");
  base.closeIfDone(stream);
}

/** Tells everyone who still waits that their data will not be written. */
function abandon(state: State): void {
  for (const { callback } of state.buffered.splice(0)) callback?.(state.errored ?? destroyedError("write"));
  for (const callback of state.onFinish.splice(0)) callback(state.errored ?? destroyedError("end"));
}

base.mixIn(Writable, base.Lifecycle);
for (const [name, field] of Object.entries({
  Corked: "corked",
  Ended: "ending",
  Finished: "finished",
  HighWaterMark: "highWaterMark",
  Length: "length",
  NeedDrain: "needDrain",
  ObjectMode: "objectMode",
})) {
  Object.defineProperty(Writable.prototype, `writable${name}`, {
    configurable: true,
    get() {
      return this._writableState?.[field];
    },
  });
}

export = Object.assign(support.callable(Writable, init), { prepare: init });
