// ReadableStream and its readers.
import shared = require("../shared");
import queue = require("./queue");
import sources = require("./source");

type Source = InstanceType<typeof sources.Source>;
type SourceArguments = ConstructorParameters<typeof sources.Source>;
type Result = { value: unknown; done: boolean };
type PipeOptions = { preventClose?: boolean; preventAbort?: boolean; preventCancel?: boolean; signal?: AbortSignal };

const locked = (): Error => sources.invalid("ReadableStream is locked");
const released = (): Error => sources.invalid("The reader is not attached to a stream");

let sourceOf: (stream: object) => Source | undefined;

class ReadableStream {
  #source: Source;

  constructor(underlying?: SourceArguments[0] | null, strategy?: SourceArguments[1]) {
    this.#source = new sources.Source(underlying ?? {}, strategy);
  }

  static from(items: AsyncIterable<unknown> | Iterable<unknown>): ReadableStream {
    const iterator =
      Symbol.asyncIterator in Object(items)
        ? (items as AsyncIterable<unknown>)[Symbol.asyncIterator]()
        : (items as Iterable<unknown>)[Symbol.iterator]();
    const stream: ReadableStream = new ReadableStream(
      {
        async pull(controller) {
          const { done, value } = await iterator.next();
          const chunk = done ? undefined : await value;
          if (!stream.#source.open) return;
          if (done) controller.close();
          else controller.enqueue(chunk);
        },
        cancel: (reason) => iterator.return?.(reason),
      },
      { highWaterMark: 0 },
    );
    return stream;
  }

  get locked(): boolean {
    return this.#source.lock !== undefined;
  }

  cancel(reason?: unknown): Promise<void> {
    return this.locked ? Promise.reject(locked()) : this.#source.cancel(reason);
  }

  getReader(options?: { mode?: string }): ReadableStreamDefaultReader {
    return options?.mode === "byob" ? new ReadableStreamBYOBReader(this) : new ReadableStreamDefaultReader(this);
  }

  pipeThrough<T>(pair: { writable: WritableStream; readable: T }, options?: PipeOptions): T {
    if (this.locked || pair.writable.locked) throw locked();
    this.pipeTo(pair.writable, options).catch(shared.ignore);
    return pair.readable;
  }

  async pipeTo(destination: WritableStream, options: PipeOptions = {}): Promise<void> {
    if (this.locked || destination.locked) throw locked();
    const reader = this.getReader();
    const writer = destination.getWriter();
    const { signal } = options;
    const outcome = Promise.withResolvers<void>();
    let written: Promise<unknown> = Promise.resolve();
    let stopped = false;
    // The first cause to arrive decides how the pipe ends.
    const stop = (shutDown: () => Promise<void>): void => {
      if (!stopped) shutDown().then(outcome.resolve, outcome.reject);
      stopped = true;
    };
    const fail = (error: unknown, abort: boolean, cancel: boolean): void =>
      stop(async () => {
        if (!cancel) await written;
        await Promise.all([
          abort && !options.preventAbort && writer.abort(error),
          cancel && !options.preventCancel && reader.cancel(error),
        ]);
        throw error;
      });
    const aborted = (): void => fail(signal?.reason, true, true);
    const pump = async (): Promise<void> => {
      while (await writer.ready.then(() => !stopped, shared.ignore)) {
        const { value, done } = await reader.read();
        if (done) return stop(async () => void (await (options.preventClose ? written : writer.close())));
        written = writer.write(value).catch(shared.ignore);
      }
    };
    if (signal?.aborted) aborted();
    signal?.addEventListener("abort", aborted);
    reader.closed.catch((error) => fail(error, true, false));
    writer.closed.then(
      () => fail(sources.invalid("The destination is closed"), false, true),
      (error) => fail(error, false, true),
    );
    pump().catch((error) => fail(error, true, false));
    try {
      await outcome.promise;
    } finally {
      signal?.removeEventListener("abort", aborted);
      reader.releaseLock();
      writer.releaseLock();
    }
  }

  tee(): [ReadableStream, ReadableStream] {
    const reader = this.getReader();
    const reasons: unknown[] = [];
    const cancelled = Promise.withResolvers<void>();
    const open = (): Source[] => branches.map((branch) => branch.#source).filter((source) => source.open);
    const pull = (): void => {
      reader
        .read()
        .then(
          ({ value, done }) => open().forEach((source) => (done ? source.close() : source.enqueue(value))),
          shared.ignore,
        );
    };
    const branch = (index: number): ReadableStream =>
      new ReadableStream({
        type: this.#source.underlying.type,
        pull,
        cancel(reason) {
          reasons[index] = reason;
          if (!open().length) cancelled.resolve(reader.cancel(reasons));
          return cancelled.promise;
        },
      });
    const branches: [ReadableStream, ReadableStream] = [branch(0), branch(1)];
    reader.closed.catch((error) => branches.forEach((stream) => stream.#source.fail(error))).then(cancelled.resolve);
    return branches;
  }

  values(options?: { preventCancel?: boolean }): AsyncIterableIterator<unknown> {
    const reader = this.getReader();
    let finished = false;
    const finish = (): void => {
      finished = true;
      reader.releaseLock();
    };
    return {
      async next() {
        if (finished) return { value: undefined, done: true };
        try {
          const result = await reader.read();
          if (result.done) finish();
          return result;
        } catch (error) {
          finish();
          throw error;
        }
      },
      async return(value?: unknown) {
        const cancelling = finished || options?.preventCancel || reader.cancel(value);
        finish();
        await cancelling;
        return { value, done: true };
      },
      [Symbol.asyncIterator]() {
        return this;
      },
    };
  }

  [Symbol.asyncIterator](options?: { preventCancel?: boolean }): AsyncIterableIterator<unknown> {
    return this.values(options);
  }

  // These four are Bun's additions.
  text(): Promise<string> {
    return new Response(this as never).text();
  }

  json(): Promise<unknown> {
    return new Response(this as never).json();
  }

  bytes(): Promise<Uint8Array> {
    return new Response(this as never).bytes();
  }

  blob(): Promise<Blob> {
    return new Response(this as never).blob();
  }

  // node:stream's isDisturbed, isErrored and isReadable look for these.
  get [Symbol.for("nodejs.stream.disturbed")](): boolean {
    return this.#source.disturbed;
  }

  get [Symbol.for("nodejs.stream.errored")](): boolean {
    return this.#source.state === "errored";
  }

  get [Symbol.for("nodejs.stream.readable")](): boolean {
    return this.#source.state === "readable";
  }

  static {
    sourceOf = (stream) => (#source in stream ? stream.#source : undefined);
  }
}

class ReadableStreamDefaultReader {
  #source?: Source;
  #closed = queue.quiet();

  constructor(stream: ReadableStream) {
    const source = sourceOf(stream);
    if (!source) throw shared.wrongType("stream", "an instance of ReadableStream", stream);
    if (source.lock) throw locked();
    this.#source = source;
    source.lock = this.#closed;
    if (source.state === "closed") this.#closed.resolve();
    if (source.state === "errored") this.#closed.reject(source.error);
  }

  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  read(): Promise<Result> {
    return this.#source?.read() ?? Promise.reject(released());
  }

  cancel(reason?: unknown): Promise<void> {
    return this.#source?.cancel(reason) ?? Promise.reject(released());
  }

  releaseLock(): void {
    if (!this.#source) return;
    const error = released();
    this.#source.rejectReader(error);
    this.#closed = queue.quietlyRejected(error);
    this.#source.lock = undefined;
    this.#source = undefined;
  }
}

class ReadableStreamBYOBReader extends ReadableStreamDefaultReader {
  #source: Source;
  #last: Promise<unknown> = Promise.resolve();

  constructor(stream: ReadableStream) {
    const source = sourceOf(stream);
    if (source?.underlying.type !== "bytes") throw shared.wrongType("stream", "a byte stream", stream);
    super(stream);
    this.#source = source;
  }

  override read(target?: ArrayBufferView, options?: { min?: number }): Promise<Result> {
    const result = this.#last.then(() => this.#fill(target as Uint8Array, options?.min ?? 1));
    this.#last = result.catch(shared.ignore);
    return result;
  }

  async #fill(target: Uint8Array, least: number): Promise<Result> {
    const bytes = shared.view(target, "view");
    const unit = target.BYTES_PER_ELEMENT ?? 1;
    let filled = 0;
    while (filled < least * unit || filled % unit) {
      const { value, done } = (await super.read()) as { value: Uint8Array; done: boolean };
      if (done) break;
      const taken = value.subarray(0, bytes.length - filled);
      bytes.set(taken, filled);
      filled += taken.length;
      if (taken.length < value.length) this.#source.leftover = value.subarray(taken.length);
    }
    return {
      value: Reflect.construct(target.constructor, [target.buffer, target.byteOffset, Math.floor(filled / unit)]),
      done: filled === 0,
    };
  }
}

shared.webInterface(ReadableStream, ["locked"]);
shared.webInterface(ReadableStreamDefaultReader);
shared.webInterface(ReadableStreamBYOBReader);

export = {
  ReadableStream,
  ReadableStreamDefaultReader,
  ReadableStreamBYOBReader,
  sourceOf: (stream: object) => sourceOf(stream),
};
