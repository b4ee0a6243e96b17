import buffers = require("../buffer/class");
import EventEmitter = require("../events");
import support = require("../support");
import base = require("./base");

type Options = Record<string, any> & { read?(this: Readable, size: number): void };

class State extends base.Side {
  buffer: any[] = [];
  /** Null until something consumes the stream. */
  flowing: boolean | null = null;
  /** Whether `_read` has been called and has not pushed yet. */
  reading = false;
  /** Whether the call in progress is `_read` itself. */
  sync = false;
  /** Whether `advance` is queued, and whether it owes a `readable` event. */
  scheduled = false;
  announce = false;
  consumed = false;
  dataEmitted = false;
  endEmitted = false;
  encoding: string | null = null;
  decoder: { write(bytes: Uint8Array): string; end(): string } | null = null;
  /** Each destination, with the function that disconnects it. */
  links = new Map<unknown, () => void>();
  /** Destinations that asked for a pause. */
  full = new Set<unknown>();
}

const adapters = () => require<typeof import("./adapters")>("./adapters");

class Readable extends base.Base {
  declare _readableState: State;

  constructor(options?: Options) {
    super();
    init(this, options);
  }

  _read(_size: number): void {
    throw support.coded(Error, "ERR_METHOD_NOT_IMPLEMENTED", "The _read() method is not implemented");
  }

  push(chunk: any, encoding?: BufferEncoding): boolean {
    const state = this._readableState;
    state.reading = false;
    if (chunk !== null) accept(this, chunk, encoding, false);
    else if (!state.ended) {
      const tail = state.decoder?.end();
      if (tail) store(state, tail, false);
      state.ended = state.announce = true;
    }
    schedule(this);
    return !state.ended && (state.length < state.highWaterMark || state.length === 0);
  }

  unshift(chunk: any, encoding?: BufferEncoding): void {
    if (chunk === null) this.push(null);
    else accept(this, chunk, encoding, true);
    schedule(this);
  }

  read(size?: number): any {
    const state = this._readableState;
    if (size !== undefined && size > state.highWaterMark) state.highWaterMark = size;
    state.consumed = true;
    if (state.length - available(state, size) < state.highWaterMark || state.length === 0) pull(this);
    const count = state.destroyed ? 0 : available(state, size);
    const chunk = count > 0 ? take(state, count) : null;
    if (state.ended && state.length === 0) schedule(this);
    if (chunk !== null) deliver(this, chunk);
    return chunk;
  }

  on(name: string | symbol, listener: (...args: any[]) => unknown): this {
    EventEmitter.prototype.on.call(this, name, listener);
    const state = this._readableState;
    if (name === "data" && state.flowing !== false) this.resume();
    if (name === "readable") {
      state.flowing = false;
      state.consumed = true;
      state.announce = state.length > 0 || state.ended;
      schedule(this);
    }
    return this;
  }

  removeListener(name: string | symbol, listener: (...args: any[]) => unknown): this {
    EventEmitter.prototype.removeListener.call(this, name, listener);
    if (name === "readable" && this.listenerCount("readable") === 0) {
      this._readableState.flowing = null;
      if (this.listenerCount("data") > 0) this.resume();
    }
    return this;
  }

  resume(): this {
    const state = this._readableState;
    if (!state.flowing) {
      state.flowing = this.listenerCount("readable") === 0;
      state.consumed = true;
      support.nextTick(() => this.emit("resume"));
      schedule(this);
    }
    return this;
  }

  pause(): this {
    const was = this._readableState.flowing;
    this._readableState.flowing = false;
    if (was !== false) this.emit("pause");
    return this;
  }

  isPaused(): boolean {
    return this._readableState.flowing === false;
  }

  setEncoding(encoding: string): this {
    const state = this._readableState;
    const decoder = new (require<typeof import("../string_decoder")>("../string_decoder").StringDecoder)(encoding);
    const text = state.buffer.map((chunk) => decoder.write(chunk)).join("");
    Object.assign(state, { decoder, encoding: decoder.encoding, buffer: [], length: 0 });
    if (text) store(state, text, false);
    return this;
  }

  pipe(target: any, options?: { end?: boolean }): any {
    const state = this._readableState;
    const write = (chunk: unknown) => {
      if (target.write(chunk) !== false || !state.links.has(target)) return;
      state.full.add(target);
      this.pause();
    };
    const drained = () => state.full.delete(target) && state.full.size === 0 && state.links.size > 0 && this.resume();
    const end = () => (options?.end === false || target._isStdio ? leave() : target.end());
    const leave = () => this.unpipe(target);
    const failed = (error: Error) => {
      leave();
      if (target.listenerCount("error") === 0) throw error;
    };
    const listeners = [
      [target, "drain", drained],
      [target, "close", leave],
      [target, "finish", leave],
      [this, "end", end],
      [this, "data", write],
    ] as const;
    state.links.set(target, () => {
      for (const [emitter, name, listener] of listeners) emitter.removeListener(name, listener);
      target.removeListener("error", failed);
      drained();
    });
    for (const [emitter, name, listener] of listeners) emitter.on(name, listener);
    target.prependListener("error", failed);
    if (state.endEmitted) support.nextTick(end);
    target.emit("pipe", this);
    this.resume();
    return target;
  }

  unpipe(target?: unknown): this {
    const { links } = this._readableState;
    for (const [each, disconnect] of links) {
      if (target !== undefined && each !== target) continue;
      links.delete(each);
      disconnect();
      if (links.size === 0) this.pause();
      (each as Readable).emit("unpipe", this);
    }
    return this;
  }

  /** Reads from a stream of the kind that has only events. */
  wrap(old: any): this {
    old.on("data", (chunk: unknown) => this.push(chunk) || old.pause?.());
    old.on("end", () => this.push(null));
    old.on("error", (error: Error) => base.fail(this, error));
    this._read = () => old.resume?.();
    return this;
  }

  async *iterator({ destroyOnReturn = true } = {}): AsyncGenerator<any, void> {
    const state = this._readableState;
    let wake: (() => void) | undefined;
    let failure: unknown;
    const notify = () => wake?.();
    const failed = (error: unknown) => ((failure = error), notify());
    this.on("readable", notify).on("end", notify).on("close", notify).on("error", failed);
    try {
      while (!state.endEmitted) {
        const chunk = this.read();
        if (chunk !== null) yield chunk;
        else if (failure ?? state.errored) throw failure ?? state.errored;
        else if (state.destroyed) throw support.coded(Error, "ERR_STREAM_PREMATURE_CLOSE", "Premature close");
        else await new Promise<void>((resolve) => (wake = resolve));
      }
    } finally {
      this.off("readable", notify).off("end", notify).off("close", notify);
      if (destroyOnReturn && !state.endEmitted) this.destroy();
      // The `error` event of a failed stream may still be on its way.
      if (!state.destroyed) this.off("error", failed);
    }
  }

  [Symbol.asyncIterator](): AsyncGenerator<any, void> {
    return this.iterator();
  }

  get readable(): boolean {
    const state = this._readableState;
    return Boolean(state) && !state.destroyed && !state.errorEmitted && !state.endEmitted;
  }

  // Old code assigns this, to no effect.
  set readable(_value: boolean) {}

  get readableAborted(): boolean {
    return this._readableState.destroyed && !this._readableState.endEmitted;
  }

  static from(source: any, options?: Options): Readable {
    const iterable = typeof source === "string" || source instanceof Uint8Array ? [source] : source;
    const iterator = iterable?.[Symbol.asyncIterator]?.() ?? iterable?.[Symbol.iterator]?.();
    if (!iterator) throw support.wrongType("iterable", "an instance of Iterable", source);
    const next = async () => {
      const { value, done } = await iterator.next();
      const chunk = await value;
      if (!done && chunk === null)
        throw support.coded(TypeError, "ERR_STREAM_NULL_VALUES", "May not write null values to stream");
      return done ? null : chunk;
    };
    const stream: Readable = new Readable({
      objectMode: true,
      highWaterMark: 1,
      ...options,
      read: () =>
        void next().then(
          (chunk) => support.nextTick(() => stream.push(chunk)),
          (error) => stream.destroy(error),
        ),
      destroy(error: Error | null, done: (error: unknown) => void) {
        Promise.resolve(iterator.return?.()).then(
          () => done(error),
          (late) => done(error ?? late),
        );
      },
    });
    return stream;
  }

  static fromWeb(web: ReadableStream, options?: Options): unknown {
    return adapters().readableFromWeb(web, options);
  }

  static toWeb(stream: unknown): ReadableStream {
    return adapters().readableToWeb(stream);
  }

  static isDisturbed(stream: any): boolean {
    return Boolean(stream?.readableDidRead || stream?.readableAborted);
  }
}

function init(stream: Readable, options?: Options): void {
  stream._readableState = new State(options ?? {}, "readable");
  if (options?.encoding) stream.setEncoding(options.encoding);
  base.start(stream, options ?? {});
  if (stream._construct) stream.once(base.CONSTRUCTED, () => schedule(stream));
}

function accept(stream: Readable, given: any, encoding: BufferEncoding | undefined, first: boolean): void {
  const state = stream._readableState;
  let chunk = given;
  if (!state.objectMode) {
    if (given === undefined) return;
    if (typeof given === "string") chunk = first && state.decoder ? given : Buffer.from(given, encoding);
    else if (ArrayBuffer.isView(given)) chunk = Buffer.isBuffer(given) ? given : buffers.wrap(given);
    else
      return base.fail(
        stream,
        support.wrongType("chunk", "of type string or an instance of Buffer or Uint8Array", given),
      );
    if (state.decoder) chunk = state.decoder.write(chunk);
    if (chunk.length === 0) return;
  }
  if (first ? state.endEmitted : state.ended)
    return base.fail(stream, support.coded(Error, "ERR_STREAM_PUSH_AFTER_EOF", "stream.push() after EOF"));
  if (state.destroyed) return;
  if (state.flowing && state.length === 0 && !state.sync && stream.listenerCount("data") > 0) deliver(stream, chunk);
  else store(state, chunk, first);
}

function store(state: State, chunk: any, first: boolean): void {
  if (first) state.buffer.unshift(chunk);
  else state.buffer.push(chunk);
  state.length += state.objectMode ? 1 : chunk.length;
  state.announce = true;
}

function deliver(stream: Readable, chunk: unknown): void {
  stream._readableState.dataEmitted = true;
  stream.emit("data", chunk);
}

/** How much `read(size)` can give now. */
function available(state: State, size?: number): number {
  if (state.length === 0 || size === 0) return 0;
  if (state.objectMode) return 1;
  if (size === undefined) return state.flowing ? state.buffer[0].length : state.length;
  return size <= state.length ? size : state.ended ? state.length : 0;
}

function take(state: State, count: number): unknown {
  state.length -= count;
  if (state.objectMode || state.buffer[0].length === count) return state.buffer.shift();
  let [parts, total] = [0, 0];
  while (total < count) total += state.buffer[parts++].length;
  const taken = state.buffer.splice(0, parts);
  const joined = parts === 1 ? taken[0] : state.decoder ? taken.join("") : Buffer.concat(taken);
  if (total > count) state.buffer.unshift(joined.slice(count));
  return joined.slice(0, count);
}

/** Asks the source for more, unless it is busy or done. */
function pull(stream: Readable): void {
  const state = stream._readableState;
  if (state.reading || state.ended || state.destroyed || state.errored || !state.constructed) return;
  state.reading = state.sync = true;
  try {
    stream._read(state.highWaterMark);
  } catch (error) {
    base.fail(stream, error as Error);
  }
  state.sync = false;
}

function schedule(stream: Readable): void {
  if (!stream._readableState.scheduled) support.nextTick(advance, stream);
  stream._readableState.scheduled = true;
}

/** Everything that must not happen inside `push` or `read`: events, flowing, and reading ahead. */
function advance(stream: Readable): void {
  const state = stream._readableState;
  state.scheduled = false;
  if (state.destroyed || state.errored || state.endEmitted || !state.consumed) return;
  if (state.announce && !state.flowing) {
    state.announce = false;
    stream.emit("readable");
  }
  while (state.flowing && stream.read() !== null);
  if (!state.ended) {
    if (state.length < state.highWaterMark || state.length === 0) pull(stream);
  } else if (state.length === 0 && !state.destroyed) {
    state.endEmitted = true;
    stream.emit("end");
    const duplex = stream as Readable & { allowHalfOpen?: boolean; writable?: boolean; end(): void };
    if (duplex.allowHalfOpen === false && duplex.writable) duplex.end();
    base.closeIfDone(stream);
  }
}

base.mixIn(Readable, base.Lifecycle);
const { prototype } = Readable;
Object.assign(prototype, { addListener: prototype.on, off: prototype.removeListener });
for (const [name, field] of Object.entries({
  DidRead: "dataEmitted",
  Encoding: "encoding",
  Ended: "endEmitted",
  Flowing: "flowing",
  HighWaterMark: "highWaterMark",
  Length: "length",
  ObjectMode: "objectMode",
})) {
  Object.defineProperty(prototype, `readable${name}`, {
    configurable: true,
    get() {
      return this._readableState?.[field];
    },
  });
}
for (const name of "compose drop every filter find flatMap forEach map reduce some take toArray".split(" ")) {
  const value = function (this: Readable, ...args: unknown[]) {
    return require("./operators")[name](this, ...args);
  };
  Object.defineProperty(prototype, name, { value, writable: true, configurable: true });
}

export = support.callable(Readable, init);
