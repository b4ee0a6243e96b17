// The Rust side of cryptography. Hash names are matched without regard to case and hyphens.
import host = require("plugfold:host");

interface Ops {
  hashes(): string[];
  /** With a key, an HMAC. */
  hasher(algorithm: string, key: Uint8Array | undefined): object;
  update(hasher: object, data: Uint8Array): void;
  copy(hasher: object): object;
  /** The digest so far. */
  digest(hasher: object): Uint8Array;
  equal(a: Uint8Array, b: Uint8Array): boolean;
  pbkdf2(algorithm: string, password: Uint8Array, salt: Uint8Array, rounds: number, length: number): Uint8Array;
  scrypt(
    password: Uint8Array,
    salt: Uint8Array,
    cost: number,
    blockSize: number,
    parallel: number,
    length: number,
  ): Uint8Array;
  hkdf(algorithm: string, key: Uint8Array, salt: Uint8Array, info: Uint8Array, length: number): Uint8Array;
  /** The modes are gcm, cbc and ctr. */
  cipher(mode: string, encrypt: boolean, key: Uint8Array, iv: Uint8Array): object;
  cipherUpdate(cipher: object, data: Uint8Array): Uint8Array;
  /** Checks `tag` when decrypting, and returns it when encrypting. */
  cipherFinal(
    cipher: object,
    pad: boolean,
    associated: Uint8Array,
    tag: Uint8Array | undefined,
  ): [rest: Uint8Array, tag: Uint8Array];
}

export = host.native<Ops>("crypto");
