// The state of one readable stream, and the controllers through which its source feeds it.
import shared = require("../shared");
import queue = require("./queue");

type Result = { value: unknown; done: boolean };
type Underlying = {
  type?: string;
  autoAllocateChunkSize?: number;
  start?(controller: ReadableStreamDefaultController): unknown;
  pull?(controller: ReadableStreamDefaultController): unknown;
  cancel?(reason: unknown): unknown;
};

const invalid = (message: string): Error => shared.coded(TypeError, "ERR_INVALID_STATE", `Invalid state: ${message}`);

class Source {
  state: "readable" | "closed" | "errored" = "readable";
  error: unknown;
  disturbed = false;
  closing = false;
  /** The `closed` promise of the reader that holds the lock. */
  lock?: PromiseWithResolvers<void>;
  /** What a BYOB read had no room for. It comes before the queue. */
  leftover?: Uint8Array;
  readonly underlying: Underlying;
  #queue: InstanceType<typeof queue.Queue>;
  #reads: PromiseWithResolvers<Result>[] = [];
  #controller: ReadableStreamDefaultController;
  #pulling = true;
  #pullAgain = true;

  constructor(underlying: Underlying, strategy?: ConstructorParameters<typeof queue.Queue>[0]) {
    const { type } = underlying;
    if (type !== undefined && type !== "bytes")
      throw shared.coded(TypeError, "ERR_INVALID_ARG_VALUE", `A ReadableStream of type "${type}" is not supported`);
    this.underlying = underlying;
    this.#queue = type
      ? new queue.Queue(new queue.ByteLengthQueuingStrategy({ highWaterMark: 0, ...strategy }) as typeof strategy, 0)
      : new queue.Queue(strategy, 1);
    this.#controller = new (type ? ReadableByteStreamController : ReadableStreamDefaultController)(this);
    this.#after(Promise.resolve(underlying.start?.(this.#controller)));
  }

  get desiredSize(): number | null {
    if (this.state === "readable") return this.#queue.room;
    return this.state === "closed" ? 0 : null;
  }

  get open(): boolean {
    return this.state === "readable" && !this.closing;
  }

  get hungry(): boolean {
    return this.open && (this.#reads.length > 0 || this.#queue.room > 0);
  }

  read(): Promise<Result> {
    this.disturbed = true;
    if (this.state === "errored") return Promise.reject(this.error);
    if (this.leftover || this.#queue.length) {
      const value = this.leftover ?? this.#queue.shift();
      this.leftover = undefined;
      if (this.closing && !this.#queue.length) this.#finish();
      else this.#pull();
      return Promise.resolve({ value, done: false });
    }
    if (this.state === "closed") return Promise.resolve({ value: undefined, done: true });
    const read = Promise.withResolvers<Result>();
    this.#reads.push(read);
    this.#pull();
    return read.promise;
  }

  enqueue(chunk: unknown): void {
    if (!this.open) throw invalid("Controller is already closed");
    try {
      if (this.#reads.length) this.#reads.shift()?.resolve({ value: chunk, done: false });
      else this.#queue.push(chunk);
    } catch (error) {
      this.fail(error);
      throw error;
    }
    this.#pull();
  }

  close(): void {
    if (!this.open) throw invalid("Controller is already closed");
    this.closing = true;
    if (!this.#queue.length) this.#finish();
  }

  fail(error: unknown): void {
    if (this.state !== "readable") return;
    this.state = "errored";
    this.error = error;
    this.#queue.clear();
    this.rejectReader(error);
  }

  async cancel(reason: unknown): Promise<void> {
    this.disturbed = true;
    this.leftover = undefined;
    if (this.state === "errored") throw this.error;
    if (this.state === "closed") return;
    this.#queue.clear();
    this.#finish();
    await this.underlying.cancel?.(reason);
  }

  rejectReader(error: unknown): void {
    this.lock?.reject(error);
    for (const read of this.#reads.splice(0)) read.reject(error);
  }

  #finish(): void {
    if (this.state !== "readable") return;
    this.state = "closed";
    this.lock?.resolve();
    for (const read of this.#reads.splice(0)) read.resolve({ value: undefined, done: true });
  }

  #pull(): void {
    if (!this.hungry || !this.underlying.pull) return;
    this.#pullAgain = this.#pulling;
    if (this.#pulling) return;
    this.#pulling = true;
    this.#after(Promise.try(() => this.underlying.pull?.(this.#controller)));
  }

  /** Allows the next pull once `start` or the last pull has settled. */
  #after(step: Promise<unknown>): void {
    const proceed = (): void => {
      this.#pulling = false;
      if (this.#pullAgain) this.#pull();
    };
    step.then(proceed, (error) => this.fail(error));
  }
}

class ReadableStreamDefaultController {
  #source: Source;

  constructor(source: Source) {
    this.#source = source;
  }

  get desiredSize(): number | null {
    return this.#source.desiredSize;
  }

  enqueue(chunk?: unknown): void {
    this.#source.enqueue(chunk);
  }

  close(): void {
    this.#source.close();
  }

  error(error?: unknown): void {
    this.#source.fail(error);
  }
}

/** Chunks are copied to a BYOB reader, so a source gets a request only if it asked for one with `autoAllocateChunkSize`. */
class ReadableByteStreamController extends ReadableStreamDefaultController {
  #size?: number;
  #request?: ReadableStreamBYOBRequest;

  constructor(source: Source) {
    super(source);
    this.#size = source.underlying.autoAllocateChunkSize;
  }

  get byobRequest(): ReadableStreamBYOBRequest | null {
    if (!this.#size) return null;
    return (this.#request ??= new ReadableStreamBYOBRequest(new Uint8Array(this.#size), (filled) => {
      this.#request = undefined;
      if (filled.byteLength) this.enqueue(filled);
    }));
  }

  override enqueue(chunk: unknown): void {
    super.enqueue(shared.view(chunk, "chunk"));
  }
}

class ReadableStreamBYOBRequest {
  readonly view: Uint8Array;
  readonly respondWithNewView: (filled: ArrayBufferView) => void;

  constructor(view: Uint8Array, respond: (filled: ArrayBufferView) => void) {
    this.view = view;
    this.respondWithNewView = respond;
  }

  respond(written: number): void {
    this.respondWithNewView(this.view.subarray(0, written));
  }
}

shared.webInterface(ReadableStreamDefaultController);
shared.webInterface(ReadableByteStreamController);

export = { Source, invalid, ReadableStreamDefaultController, ReadableByteStreamController, ReadableStreamBYOBRequest };
