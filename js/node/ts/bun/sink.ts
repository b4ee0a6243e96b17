import encodings = require("../buffer/encodings");

/** Bun's `FileSink`: writes are queued, and `flush` and `end` wait for them. */
class FileSink {
  #send: (bytes: Uint8Array) => unknown;
  #close: (() => void) | undefined;
  #queue: Promise<unknown> = Promise.resolve();
  #unflushed = 0;

  constructor(send: (bytes: Uint8Array) => unknown, close: () => void) {
    this.#send = send;
    this.#close = close;
  }

  write(data: unknown): number {
    if (!this.#close) return 0;
    const bytes = new Uint8Array(encodings.toBytes(data));
    this.#queue = this.#queue.then(() => this.#send(bytes));
    // A failure is reported by `flush` or `end`.
    this.#queue.catch(() => {});
    this.#unflushed += bytes.length;
    return bytes.length;
  }

  async flush(): Promise<number> {
    const count = this.#unflushed;
    this.#unflushed = 0;
    await this.#queue;
    return count;
  }

  end(): Promise<number> {
    const close = this.#close;
    this.#close = undefined;
    return this.flush().finally(close);
  }

  close(): void {
    void this.end();
  }

  // Queued writes always hold the script, so these have nothing to change.
  ref(): void {}
  unref(): void {}
}

export = FileSink;
