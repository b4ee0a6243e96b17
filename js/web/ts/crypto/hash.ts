// Hash and Hmac of node:crypto.
import lazy = require("../lazy-transform");
import shared = require("../shared");
import ops = require("./ops");

type Done = Parameters<typeof lazy.settle>[0];

class Digest extends lazy.LazyTransform {
  #hasher?: object;

  constructor(hasher: object) {
    super();
    this.#hasher = hasher;
  }

  update(data: unknown, encoding?: string): this {
    ops.update(this.#open(), shared.bytesOf(data, encoding));
    return this;
  }

  digest(encoding?: string): Buffer | string {
    const digest = ops.digest(this.#open());
    this.#hasher = undefined;
    return shared.encoded(digest, encoding);
  }

  copy(): Hash {
    return Reflect.construct(Digest, [ops.copy(this.#open())], Hash);
  }

  _transform(chunk: Buffer, _encoding: string, done: Done): void {
    lazy.settle(done, () => void this.update(chunk));
  }

  /** Leaves the hash open, since callers pipe into it and then ask for `digest`. */
  _flush(done: Done): void {
    lazy.settle(done, () => this.#hasher && shared.toBuffer(ops.digest(this.#hasher)));
  }

  #open(): object {
    if (!this.#hasher) throw shared.coded(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
    return this.#hasher;
  }
}

class Hash extends Digest {
  constructor(algorithm: string) {
    super(ops.hasher(algorithm, undefined));
  }
}

class Hmac extends Digest {
  constructor(algorithm: string, key: unknown, options?: { encoding?: string }) {
    super(ops.hasher(algorithm, secretOf(key, options?.encoding)));
  }
}

/** The bytes of a key that is given as text, as binary data or as a key object. */
function secretOf(key: unknown, encoding?: string): Uint8Array {
  if (typeof key === "string" || shared.isBinary(key)) return shared.bytesOf(key, encoding);
  return (require("./keys") as typeof import("./keys")).secretOf(key);
}

function digestOf(algorithm: string, data: Uint8Array, key?: Uint8Array): Uint8Array {
  const hasher = ops.hasher(algorithm, key);
  ops.update(hasher, data);
  return ops.digest(hasher);
}

export = { Hash, Hmac, secretOf, digestOf };
