// Bun.CryptoHasher and the classes for single algorithms.
import hash = require("../crypto/hash");
import ops = require("../crypto/ops");
import shared = require("../shared");

type Output = string | ArrayBufferView | undefined;

class CryptoHasher {
  static algorithms = ops.hashes();

  readonly algorithm: string;
  #key?: Uint8Array;
  #hasher: object;

  constructor(algorithm: string, key?: unknown) {
    this.algorithm = algorithm.toLowerCase();
    this.#key = key === undefined ? undefined : shared.bytesOf(key).slice();
    this.#hasher = ops.hasher(algorithm, this.#key);
  }

  static hash(algorithm: string, data: unknown, output?: Output): unknown {
    return deliver(hash.digestOf(algorithm, shared.bytesOf(data)), output);
  }

  get byteLength(): number {
    return ops.digest(this.#hasher).length;
  }

  update(data: unknown, encoding?: string): this {
    ops.update(this.#hasher, shared.bytesOf(data, encoding));
    return this;
  }

  copy(): CryptoHasher {
    const copy = new CryptoHasher(this.algorithm, this.#key);
    copy.#hasher = ops.copy(this.#hasher);
    return copy;
  }

  /** Also starts afresh. */
  digest(output?: Output): unknown {
    const digest = ops.digest(this.#hasher);
    this.#hasher = ops.hasher(this.algorithm, this.#key);
    return deliver(digest, output);
  }
}

function deliver(digest: Uint8Array, output: Output): unknown {
  if (typeof output !== "object") return shared.encoded(digest, output);
  shared.view(output).set(digest);
  return output;
}

function fixed(algorithm: string): new () => CryptoHasher {
  const type = class extends CryptoHasher {
    constructor() {
      super(algorithm);
    }
  };
  return Object.assign(type, {
    hash: (data: unknown, output?: Output) => CryptoHasher.hash(algorithm, data, output),
    byteLength: new type().byteLength,
  });
}

export = {
  CryptoHasher,
  MD5: fixed("md5"),
  SHA1: fixed("sha1"),
  SHA224: fixed("sha224"),
  SHA256: fixed("sha256"),
  SHA384: fixed("sha384"),
  SHA512: fixed("sha512"),
  SHA512_256: fixed("sha512-256"),
};
