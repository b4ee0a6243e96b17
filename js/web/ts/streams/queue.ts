// The sized queue behind readable and writable streams, and the two standard strategies.
type Strategy = { highWaterMark?: number; size?(chunk: unknown): number };

class Queue {
  #items: { chunk: unknown; size: number }[] = [];
  #total = 0;
  #limit: number;
  #size: Strategy["size"];

  constructor(strategy: Strategy | undefined, defaultLimit: number) {
    this.#limit = Number(strategy?.highWaterMark ?? defaultLimit);
    if (!(this.#limit >= 0)) throw new RangeError("highWaterMark must be a number that is not negative");
    this.#size = strategy?.size;
  }

  get length(): number {
    return this.#items.length;
  }

  /** How much more the queue wants. */
  get room(): number {
    return this.#limit - this.#total;
  }

  push(chunk: unknown): void {
    const size = this.#size ? Number(this.#size.call(undefined, chunk)) : 1;
    if (!(size >= 0 && size < Infinity))
      throw new RangeError("A chunk's size must be a finite number that is not negative");
    this.#items.push({ chunk, size });
    this.#total += size;
  }

  peek(): unknown {
    return this.#items[0]?.chunk;
  }

  shift(): unknown {
    const item = this.#items.shift();
    this.#total = item && this.#items.length ? this.#total - item.size : 0;
    return item?.chunk;
  }

  clear(): void {
    this.#items = [];
    this.#total = 0;
  }
}

class CountQueuingStrategy {
  readonly highWaterMark: number;

  constructor(init: { highWaterMark: number }) {
    this.highWaterMark = init.highWaterMark;
  }

  size(): number {
    return 1;
  }
}

class ByteLengthQueuingStrategy {
  readonly highWaterMark: number;

  constructor(init: { highWaterMark: number }) {
    this.highWaterMark = init.highWaterMark;
  }

  size(chunk: ArrayBufferView): number {
    return chunk.byteLength;
  }
}

/** A promise with its resolvers, whose rejection need not be observed. */
function quiet(): PromiseWithResolvers<void> {
  const deferred = Promise.withResolvers<void>();
  deferred.promise.catch(() => {});
  return deferred;
}

/** A promise that is rejected already, and need not be observed. */
function quietlyRejected(reason: unknown): PromiseWithResolvers<void> {
  const deferred = quiet();
  deferred.reject(reason);
  return deferred;
}

export = { Queue, CountQueuingStrategy, ByteLengthQueuingStrategy, quiet, quietlyRejected };
