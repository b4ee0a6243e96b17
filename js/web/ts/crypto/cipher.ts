// Cipheriv and Decipheriv of node:crypto.
import lazy = require("../lazy-transform");
import shared = require("../shared");
import hash = require("./hash");
import ops = require("./ops");

type Done = Parameters<typeof lazy.settle>[0];
type Options = { authTagLength?: number };

const CIPHERS = [128, 192, 256].flatMap((bits) => ["cbc", "ctr", "gcm"].map((mode) => `aes-${bits}-${mode}`));

class Cipher extends lazy.LazyTransform {
  #cipher?: object;
  #pad = true;
  #associated: Uint8Array[] = [];
  #tag?: Uint8Array;
  #tagLength?: number;
  /** Keeps a character or a base64 group whole across calls. */
  #decoder?: { write(bytes: Buffer): string; end(bytes: Buffer): string };

  constructor(encrypt: boolean, algorithm: string, key: unknown, iv: unknown, options?: Options) {
    super();
    const name = algorithm.toLowerCase().replace(/^aes(\d+)$/, "aes-$1-cbc");
    if (!CIPHERS.includes(name))
      throw shared.coded(Error, "ERR_CRYPTO_UNKNOWN_CIPHER", `The cipher ${algorithm} is not supported`);
    const secret = hash.secretOf(key);
    if (!name.includes(`-${secret.length * 8}-`))
      throw shared.coded(RangeError, "ERR_CRYPTO_INVALID_KEYLEN", "Invalid key length");
    this.#cipher = ops.cipher(name.slice(-3), encrypt, secret, shared.bytesOf(iv, null, "iv"));
    this.#tagLength = options?.authTagLength;
  }

  update(data: unknown, inputEncoding?: string, outputEncoding?: string): Buffer | string {
    return this.#output(ops.cipherUpdate(this.#open(), shared.bytesOf(data, inputEncoding)), outputEncoding, "write");
  }

  final(outputEncoding?: string): Buffer | string {
    const cipher = this.#open();
    this.#cipher = undefined;
    const [rest, tag] = ops.cipherFinal(cipher, this.#pad, shared.concat(this.#associated), this.#tag);
    this.#tag = tag.slice(0, this.#tagLength);
    return this.#output(rest, outputEncoding, "end");
  }

  setAutoPadding(pad = true): this {
    this.#pad = Boolean(pad);
    return this;
  }

  setAAD(data: unknown): this {
    this.#associated.push(shared.bytesOf(data).slice());
    return this;
  }

  setAuthTag(tag: unknown, encoding?: string): this {
    const bytes = shared.bytesOf(tag, encoding, "tag");
    if (bytes.length !== (this.#tagLength ?? bytes.length))
      throw shared.coded(
        TypeError,
        "ERR_CRYPTO_INVALID_AUTH_TAG",
        `Invalid authentication tag length: ${bytes.length}`,
      );
    this.#tag = bytes.slice();
    return this;
  }

  getAuthTag(): Buffer {
    if (this.#cipher || !this.#tag?.length)
      throw shared.coded(Error, "ERR_CRYPTO_INVALID_STATE", "Invalid state for operation getAuthTag");
    return Buffer.from(this.#tag);
  }

  _transform(chunk: Buffer, _encoding: string, done: Done): void {
    lazy.settle(done, () => this.update(chunk));
  }

  _flush(done: Done): void {
    lazy.settle(done, () => this.final());
  }

  #open(): object {
    if (!this.#cipher) throw shared.coded(Error, "ERR_CRYPTO_INVALID_STATE", "The cipher has finished");
    return this.#cipher;
  }

  #output(bytes: Uint8Array, encoding: string | undefined, method: "write" | "end"): Buffer | string {
    if (!encoding || encoding === "buffer") return shared.toBuffer(bytes);
    const decoder = (this.#decoder ??= new (require("node:string_decoder").StringDecoder)(encoding));
    return decoder[method](shared.toBuffer(bytes));
  }
}

class Cipheriv extends Cipher {
  constructor(algorithm: string, key: unknown, iv: unknown, options?: Options) {
    super(true, algorithm, key, iv, options);
  }
}

class Decipheriv extends Cipher {
  constructor(algorithm: string, key: unknown, iv: unknown, options?: Options) {
    super(false, algorithm, key, iv, options);
  }
}

export = { Cipheriv, Decipheriv, CIPHERS };
