// WritableStream, its writer and its controller.
import shared = require("../shared");
import queue = require("./queue");

type Deferred = PromiseWithResolvers<void>;
type Strategy = ConstructorParameters<typeof queue.Queue>[0];
type Underlying = {
  start?(controller: WritableStreamDefaultController): unknown;
  write?(chunk: unknown, controller: WritableStreamDefaultController): unknown;
  close?(): unknown;
  abort?(reason: unknown): unknown;
};

const invalid = (message: string): Error => shared.coded(TypeError, "ERR_INVALID_STATE", `Invalid state: ${message}`);

/** The state of one stream. It runs one call of the underlying sink at a time. */
class Sink {
  /** "erroring" lasts until the call in flight has settled. */
  state: "writable" | "erroring" | "errored" | "closed" = "writable";
  error: unknown;
  locked = false;
  ready = queue.quiet();
  readonly closed = queue.quiet();
  #aborter?: AbortController;
  #underlying: Underlying;
  #controller = new WritableStreamDefaultController(this);
  #queue: InstanceType<typeof queue.Queue>;
  #writes: Deferred[] = [];
  #closing?: Deferred;
  #aborting?: Deferred;
  #busy = true;
  #full = true;

  constructor(underlying: Underlying, strategy: Strategy) {
    this.#underlying = underlying;
    this.#queue = new queue.Queue(strategy, 1);
    this.#updateReady();
    this.#run(Promise.resolve(underlying.start?.(this.#controller)), shared.ignore);
  }

  get aborter(): AbortController {
    return (this.#aborter ??= new AbortController());
  }

  get desiredSize(): number | null {
    if (this.state === "writable") return this.#queue.room;
    return this.state === "closed" ? 0 : null;
  }

  write(chunk: unknown): Promise<void> {
    if (this.state === "closed" || (this.#closing && this.state !== "errored"))
      return Promise.reject(invalid("WritableStream is closed"));
    try {
      if (this.state === "writable") this.#queue.push(chunk);
    } catch (error) {
      this.fail(error);
    }
    if (this.state !== "writable") return Promise.reject(this.error);
    const write = Promise.withResolvers<void>();
    this.#writes.push(write);
    this.#updateReady();
    this.#advance();
    return write.promise;
  }

  close(): Promise<void> {
    if (this.state === "closed" || this.state === "errored" || this.#closing)
      return Promise.reject(invalid("WritableStream is closed"));
    const closing = (this.#closing = Promise.withResolvers<void>());
    this.ready.resolve();
    this.#advance();
    return closing.promise;
  }

  abort(reason: unknown): Promise<void> {
    if (this.state === "writable") this.aborter.abort(reason);
    if (this.state !== "writable") return this.#aborting?.promise ?? Promise.resolve();
    const aborting = (this.#aborting = Promise.withResolvers<void>());
    this.fail(reason);
    return aborting.promise;
  }

  fail(error: unknown): void {
    if (this.state !== "writable") return;
    this.state = "erroring";
    this.error = error;
    this.ready.reject(error);
    this.ready = queue.quietlyRejected(error);
    this.#advance();
  }

  #updateReady(): void {
    if (this.state !== "writable" || this.#closing) return;
    const full = this.#queue.room <= 0;
    if (full && !this.#full) this.ready = queue.quiet();
    if (!full) this.ready.resolve();
    this.#full = full;
  }

  #advance(): void {
    if (this.#busy || this.state === "closed" || this.state === "errored") return;
    if (this.state === "erroring") return this.#finishErroring();
    if (!this.#queue.length && !this.#closing) return;
    this.#busy = true;
    if (this.#queue.length) {
      const write = this.#writes.shift();
      const written = (): void => {
        this.#queue.shift();
        write?.resolve();
        this.#updateReady();
      };
      this.#run(
        Promise.try(() => this.#underlying.write?.(this.#queue.peek(), this.#controller)),
        written,
        write,
      );
    } else {
      const closed = (): void => {
        this.state = "closed";
        for (const deferred of [this.#closing, this.#aborting, this.closed]) deferred?.resolve();
      };
      this.#run(
        Promise.try(() => this.#underlying.close?.()),
        closed,
        this.#closing,
      );
    }
  }

  #run(call: Promise<unknown>, succeeded: () => void, caller?: Deferred): void {
    const failed = (error: unknown): void => {
      caller?.reject(error);
      this.fail(error);
    };
    call.then(succeeded, failed).then(() => {
      this.#busy = false;
      this.#advance();
    });
  }

  #finishErroring(): void {
    this.state = "errored";
    this.#queue.clear();
    this.#aborting?.resolve(Promise.try(() => this.#underlying.abort?.(this.error)).then(shared.ignore));
    for (const deferred of [...this.#writes.splice(0), this.#closing, this.closed]) deferred?.reject(this.error);
  }
}

let sinkOf: (stream: WritableStream) => Sink;

class WritableStream {
  #sink: Sink;

  constructor(underlying?: Underlying | null, strategy?: Strategy) {
    this.#sink = new Sink(underlying ?? {}, strategy);
  }

  get locked(): boolean {
    return this.#sink.locked;
  }

  abort(reason?: unknown): Promise<void> {
    return this.locked ? Promise.reject(invalid("WritableStream is locked")) : this.#sink.abort(reason);
  }

  close(): Promise<void> {
    return this.locked ? Promise.reject(invalid("WritableStream is locked")) : this.#sink.close();
  }

  getWriter(): WritableStreamDefaultWriter {
    return new WritableStreamDefaultWriter(this);
  }

  static {
    sinkOf = (stream) => stream.#sink;
  }
}

class WritableStreamDefaultWriter {
  #sink?: Sink;

  constructor(stream: WritableStream) {
    this.#sink = sinkOf(stream);
    if (this.#sink.locked) throw invalid("WritableStream is locked");
    this.#sink.locked = true;
  }

  get closed(): Promise<void> {
    return (this.#sink?.closed ?? queue.quietlyRejected(released())).promise;
  }

  get ready(): Promise<void> {
    return (this.#sink?.ready ?? queue.quietlyRejected(released())).promise;
  }

  get desiredSize(): number | null {
    if (!this.#sink) throw released();
    return this.#sink.desiredSize;
  }

  write(chunk?: unknown): Promise<void> {
    return this.#sink?.write(chunk) ?? Promise.reject(released());
  }

  close(): Promise<void> {
    return this.#sink?.close() ?? Promise.reject(released());
  }

  abort(reason?: unknown): Promise<void> {
    return this.#sink?.abort(reason) ?? Promise.reject(released());
  }

  releaseLock(): void {
    if (this.#sink) this.#sink.locked = false;
    this.#sink = undefined;
  }
}

const released = (): Error => invalid("The writer is not attached to a stream");

class WritableStreamDefaultController {
  #sink: Sink;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  get signal(): AbortSignal {
    return this.#sink.aborter.signal;
  }

  error(error?: unknown): void {
    this.#sink.fail(error);
  }
}

shared.webInterface(WritableStream, ["locked"]);
shared.webInterface(WritableStreamDefaultWriter);
shared.webInterface(WritableStreamDefaultController);

export = {
  WritableStream,
  WritableStreamDefaultWriter,
  WritableStreamDefaultController,
  sinkOf: (stream: WritableStream) => sinkOf(stream),
};
