// node:crypto. Most plugins want one hash or a few random bytes, so the rest loads on first use.
import shared = require("../shared");
import hash = require("./hash");
import ops = require("./ops");
import web = require("./web");

type Callback<T> = (error: Error | null, value?: T) => void;
type ScryptOptions = Partial<Record<"N" | "r" | "p" | "cost" | "blockSize" | "parallelization" | "maxmem", number>>;

const ciphers = (): typeof import("./cipher") => require("./cipher");
const keys = (): typeof import("./keys") => require("./keys");
const signing = (): typeof import("./sign") => require("./sign");

/** Returns `value` or, given a callback, passes it there. */
function answer<T>(callback: unknown, value: T): T | undefined {
  if (typeof callback !== "function") return value;
  setImmediate(() => callback(null, value));
}

function checkRange(name: string, value: number, least: number, most: number): void {
  if (typeof value !== "number") throw shared.wrongType(name, "of type number", value);
  if (!(value >= least && value <= most))
    throw shared.coded(
      RangeError,
      "ERR_OUT_OF_RANGE",
      `The value of "${name}" is out of range. It must be >= ${least} && <= ${most}. Received ${value}`,
    );
}

function randomBytes(size: number, callback?: Callback<Buffer>): Buffer | undefined {
  checkRange("size", size, 0, 2 ** 31 - 1);
  return answer(callback, shared.toBuffer(web.randomBytes(Math.trunc(size))));
}

function randomFillSync<T>(target: T, offset = 0, size?: number): T {
  const bytes = shared.view(target, "buf");
  const unit = (target as Uint8Array).BYTES_PER_ELEMENT ?? 1;
  checkRange("offset", offset, 0, bytes.length / unit);
  size ??= bytes.length / unit - offset;
  checkRange("size", size, 0, bytes.length / unit - offset);
  bytes.set(web.randomBytes(size * unit), offset * unit);
  return target;
}

function randomInt(...args: unknown[]): number | undefined {
  const callback = typeof args.at(-1) === "function" ? args.pop() : undefined;
  const [min, max] = (args[1] === undefined ? [0, args[0]] : args) as [number, number];
  if (!Number.isSafeInteger(min) || !Number.isSafeInteger(max)) throw shared.wrongType("max", "a safe integer", max);
  checkRange("max", max, min + 1, min + 2 ** 48 - 1);
  const span = max - min;
  // Draws above the last whole multiple of the span would favour small results.
  for (;;) {
    const draw = web.randomBytes(6).reduce((sum, byte) => sum * 256 + byte, 0);
    if (draw < 2 ** 48 - (2 ** 48 % span)) return answer(callback, min + (draw % span));
  }
}

function timingSafeEqual(a: unknown, b: unknown): boolean {
  const [left, right] = [shared.view(a, "buf1"), shared.view(b, "buf2")];
  if (left.length !== right.length)
    throw shared.coded(
      RangeError,
      "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH",
      "Input buffers must have the same byte length",
    );
  return ops.equal(left, right);
}

function pbkdf2Sync(password: unknown, salt: unknown, iterations: number, length: number, digest: string): Buffer {
  checkRange("iterations", iterations, 1, 2 ** 31 - 1);
  checkRange("keylen", length, 0, 2 ** 31 - 1);
  return shared.toBuffer(ops.pbkdf2(digest, shared.bytesOf(password), shared.bytesOf(salt), iterations, length));
}

function scryptSync(password: unknown, salt: unknown, length: number, options: ScryptOptions = {}): Buffer {
  const {
    cost = 16384,
    blockSize = 8,
    parallelization = 1,
    N = cost,
    r = blockSize,
    p = parallelization,
    maxmem = 32 << 20,
  } = options;
  checkRange("keylen", length, 0, 2 ** 31 - 1);
  if (128 * r * (N + p) > maxmem)
    throw shared.coded(RangeError, "ERR_CRYPTO_INVALID_SCRYPT_PARAMS", "Invalid scrypt params: memory limit exceeded");
  return shared.toBuffer(ops.scrypt(shared.bytesOf(password), shared.bytesOf(salt), N, r, p, length));
}

function hkdfSync(digest: string, key: unknown, salt: unknown, info: unknown, length: number): ArrayBufferLike {
  return ops.hkdf(digest, hash.secretOf(key), shared.bytesOf(salt), shared.bytesOf(info), length).buffer;
}

const generateKeySync = (_type: string, options: { length: number }): object =>
  keys().createSecretKey(web.randomBytes(options.length >> 3));

export = {
  ...shared.lacking(
    "crypto",
    `Certificate DiffieHellman DiffieHellmanGroup ECDH X509Certificate argon2 argon2Sync checkPrime checkPrimeSync createDiffieHellman
     createDiffieHellmanGroup createECDH diffieHellman generatePrime generatePrimeSync getCipherInfo getDiffieHellman privateDecrypt
     privateEncrypt publicDecrypt publicEncrypt secureHeapUsed setEngine setFips generateKeyPair`,
  ),
  Hash: shared.callable(hash.Hash),
  Hmac: shared.callable(hash.Hmac),
  createHash: (algorithm: string) => new hash.Hash(algorithm),
  createHmac: (...args: ConstructorParameters<typeof hash.Hmac>) => new hash.Hmac(...args),
  hash: (algorithm: string, data: unknown, encoding = "hex") =>
    shared.encoded(hash.digestOf(algorithm, shared.bytesOf(data)), encoding),
  getHashes: ops.hashes,

  randomBytes,
  randomFillSync,
  randomFill: shared.withCallback(randomFillSync),
  randomInt,
  randomUUID: web.crypto.randomUUID,
  randomUUIDv7: () => web.randomUUIDv7(),
  getRandomValues: web.crypto.getRandomValues,
  timingSafeEqual,

  pbkdf2Sync,
  pbkdf2: shared.withCallback(pbkdf2Sync),
  scryptSync,
  scrypt: shared.withCallback(scryptSync),
  hkdfSync,
  hkdf: shared.withCallback(hkdfSync),

  Cipheriv: shared.deferredClass(() => ciphers().Cipheriv),
  Decipheriv: shared.deferredClass(() => ciphers().Decipheriv),
  createCipheriv: (...args: unknown[]) => Reflect.construct(ciphers().Cipheriv, args),
  createDecipheriv: (...args: unknown[]) => Reflect.construct(ciphers().Decipheriv, args),
  getCiphers: () => [...ciphers().CIPHERS],

  KeyObject: shared.deferredClass(() => keys().KeyObject),
  createSecretKey: (key: unknown, encoding?: string) => keys().createSecretKey(shared.bytesOf(key, encoding)),
  createPrivateKey: (key: unknown) => keys().createPrivateKey(key),
  createPublicKey: (key: unknown) => keys().createPublicKey(key),
  generateKeySync,
  generateKey: shared.withCallback(generateKeySync),
  generateKeyPairSync: (type: string, options?: object) => keys().generateKeyPair(type, options),
  getCurves: () => ["prime256v1", "secp384r1"],

  Sign: shared.deferredClass(() => signing().Sign),
  Verify: shared.deferredClass(() => signing().Verify),
  createSign: (algorithm: string) => new (signing().Sign)(algorithm),
  createVerify: (algorithm: string) => new (signing().Verify)(algorithm),
  sign: (algorithm: string | null, data: unknown, key: unknown, callback?: Callback<Buffer>) =>
    answer(callback, shared.toBuffer(signing().sign(algorithm, shared.bytesOf(data), key))),
  verify: (algorithm: string | null, data: unknown, key: unknown, signature: unknown, callback?: Callback<boolean>) =>
    answer(callback, signing().verify(algorithm, shared.bytesOf(data), key, shared.view(signature, "signature"))),

  webcrypto: web.crypto,
  subtle: new Proxy({}, { get: (_stub, key) => Reflect.get(web.crypto.subtle as object, key) }),
  getFips: () => 0,
  constants: {
    RSA_PKCS1_PADDING: 1,
    RSA_NO_PADDING: 3,
    RSA_PKCS1_OAEP_PADDING: 4,
    RSA_PKCS1_PSS_PADDING: 6,
    RSA_PSS_SALTLEN_DIGEST: -1,
    RSA_PSS_SALTLEN_MAX_SIGN: -2,
    RSA_PSS_SALTLEN_AUTO: -2,
  },
};
