// SubtleCrypto.
import shared = require("../shared");
import hash = require("./hash");
import ops = require("./ops");
import web = require("./web");

type Keys = typeof import("./keys");
type CryptoKey = InstanceType<Keys["CryptoKey"]>;
type KeyObject = InstanceType<Keys["KeyObject"]>;
type Algorithm = {
  name: string;
  hash?: { name: string };
  length?: number;
  namedCurve?: string;
  [parameter: string]: unknown;
};

const keys = (): Keys => require("./keys");
const signing = (): typeof import("./sign") => require("./sign");

const HASHES = ["SHA-1", "SHA-256", "SHA-384", "SHA-512"];
const AES = ["AES-GCM", "AES-CBC", "AES-CTR"];
const DERIVERS = ["PBKDF2", "HKDF"];
const SIGNERS = ["RSASSA-PKCS1-v1_5", "RSA-PSS", "ECDSA", "Ed25519"];
const TAG_BITS = 128;

/** Spells an algorithm as the standard does, if it is among those that the operation has. */
function normalise(given: unknown, supported: string[]): Algorithm {
  const algorithm = (typeof given === "string" ? { name: given } : given) as Algorithm;
  const name = supported.find((known) => known.toLowerCase() === `${algorithm?.name}`.toLowerCase());
  if (!name)
    throw new DOMException(`crypto.subtle does not support ${algorithm?.name} for this operation`, "NotSupportedError");
  return { ...algorithm, name, ...(algorithm.hash && { hash: { name: normalise(algorithm.hash, HASHES).name } }) };
}

function use(given: unknown, supported: string[], key: CryptoKey, usage: string): Algorithm {
  const algorithm = normalise(given, supported);
  if (key.algorithm.name !== algorithm.name || !key.usages.includes(usage))
    throw new DOMException(`The key cannot be used to ${usage} with ${algorithm.name}`, "InvalidAccessError");
  return algorithm;
}

/** Gives a failure the name that the standard prescribes. */
function failingAs<T>(name: string, run: () => T): T {
  try {
    return run();
  } catch (error) {
    throw error instanceof DOMException ? error : new DOMException((error as Error).message, name);
  }
}

function crypt(encrypt: boolean, algorithm: Algorithm, key: CryptoKey, data: unknown): ArrayBuffer {
  const input = shared.view(data);
  const iv = shared.view(algorithm.iv ?? algorithm.counter, "iv");
  const tagLength = algorithm.name === "AES-GCM" ? Number(algorithm.tagLength ?? TAG_BITS) / 8 : 0;
  const split = encrypt ? input.length : Math.max(input.length - tagLength, 0);
  return failingAs("OperationError", () => {
    if (!encrypt && input.length < tagLength) throw new Error("The data is shorter than its tag");
    const cipher = ops.cipher(algorithm.name.slice(4).toLowerCase(), encrypt, keys().secretOf(key), iv);
    const head = ops.cipherUpdate(cipher, input.subarray(0, split));
    const [rest, tag] = ops.cipherFinal(
      cipher,
      true,
      shared.view(algorithm.additionalData ?? new Uint8Array()),
      input.subarray(split),
    );
    return shared.concat([head, rest, tag.subarray(0, encrypt ? tagLength : 0)]).buffer;
  });
}

function derive(algorithm: Algorithm, key: CryptoKey, bits: number): Uint8Array {
  if (!bits || bits % 8) throw new DOMException("The length must be a multiple of 8", "OperationError");
  const [digest, secret, salt] = [`${algorithm.hash?.name}`, keys().secretOf(key), shared.view(algorithm.salt, "salt")];
  return failingAs("OperationError", () =>
    algorithm.name === "HKDF"
      ? ops.hkdf(digest, secret, salt, shared.view(algorithm.info, "info"), bits / 8)
      : ops.pbkdf2(digest, secret, salt, Number(algorithm.iterations), bits / 8),
  );
}

/** The length in bits of a new secret key. An HMAC key fills one block of its hash. */
const secretBits = (algorithm: Algorithm): number =>
  algorithm.length ?? (/384|512/.test(`${algorithm.hash?.name}`) ? 1024 : 512);

function wrap(key: KeyObject, algorithm: Algorithm, extractable: boolean, usages: string[]): CryptoKey {
  const { name, hash: digest } = algorithm;
  const length = (key.symmetricKeySize ?? 0) * 8;
  if (AES.includes(name) && ![128, 192, 256].includes(length))
    throw new DOMException("Invalid key length", "DataError");
  const pair = key.type === "secret" ? undefined : keys().pairOf(key);
  const wanted = name.startsWith("RSA") ? "rsa" : (algorithm.namedCurve ?? name.toLowerCase());
  if (SIGNERS.includes(name) ? pair?.kind !== wanted : pair)
    throw new DOMException(`The key is not one for ${name}`, "DataError");
  const details = pair
    ? ({ rsa: { modulusLength: pair.bits }, ed25519: {} }[wanted] ?? { namedCurve: wanted })
    : !DERIVERS.includes(name) && { length };
  return new (keys().CryptoKey)(key, { name, ...(digest && { hash: digest }), ...details }, extractable, usages);
}

function read(format: string, data: unknown, algorithm: Algorithm): KeyObject {
  const { createSecretKey, createPrivateKey, createPublicKey } = keys();
  const jwk = data as Record<string, string>;
  if (format === "pkcs8") return createPrivateKey(data);
  if (format === "spki") return createPublicKey(data);
  if (format === "jwk" && jwk.kty === "oct")
    return createSecretKey(Uint8Array.fromBase64(`${jwk.k}`, { alphabet: "base64url" }));
  if (format === "jwk") return (jwk.d ? createPrivateKey : createPublicKey)({ key: jwk, format });
  const bytes = shared.view(data, "keyData");
  if (!SIGNERS.includes(algorithm.name)) return createSecretKey(bytes);
  const part = (from: number, to?: number): unknown => shared.encoded(bytes.subarray(from, to), "base64url");
  const middle = (bytes.length + 1) / 2;
  return read(
    "jwk",
    algorithm.namedCurve
      ? { kty: "EC", crv: algorithm.namedCurve, x: part(1, middle), y: part(middle) }
      : { kty: "OKP", crv: "Ed25519", x: part(0) },
    algorithm,
  );
}

/** The digest and key options with which node:crypto makes the same signature. */
function signer(algorithm: Algorithm, key: CryptoKey): [digest: string | undefined, key: object] {
  const padding = algorithm.name === "RSA-PSS" ? signing().PSS : undefined;
  return [
    (key.algorithm.hash ?? algorithm.hash)?.name,
    { key, padding, saltLength: algorithm.saltLength, dsaEncoding: "ieee-p1363" },
  ];
}

const mac = (key: CryptoKey, data: unknown): Uint8Array =>
  hash.digestOf(`${key.algorithm.hash?.name}`, shared.view(data), keys().secretOf(key));

class SubtleCrypto {
  async digest(algorithm: unknown, data: unknown): Promise<ArrayBufferLike> {
    return hash.digestOf(normalise(algorithm, HASHES).name, shared.view(data)).buffer;
  }

  async encrypt(algorithm: unknown, key: CryptoKey, data: unknown): Promise<ArrayBuffer> {
    return crypt(true, use(algorithm, AES, key, "encrypt"), key, data);
  }

  async decrypt(algorithm: unknown, key: CryptoKey, data: unknown): Promise<ArrayBuffer> {
    return crypt(false, use(algorithm, AES, key, "decrypt"), key, data);
  }

  async sign(given: unknown, key: CryptoKey, data: unknown): Promise<ArrayBufferLike> {
    const algorithm = use(given, ["HMAC", ...SIGNERS], key, "sign");
    if (algorithm.name === "HMAC") return mac(key, data).buffer;
    const [digest, options] = signer(algorithm, key);
    return signing().sign(digest, shared.view(data), options).buffer;
  }

  async verify(given: unknown, key: CryptoKey, signature: unknown, data: unknown): Promise<boolean> {
    const algorithm = use(given, ["HMAC", ...SIGNERS], key, "verify");
    if (algorithm.name === "HMAC") return ops.equal(mac(key, data), shared.view(signature));
    const [digest, options] = signer(algorithm, key);
    return signing().verify(digest, shared.view(data), options, shared.view(signature));
  }

  async deriveBits(algorithm: unknown, key: CryptoKey, bits: number): Promise<ArrayBufferLike> {
    return derive(use(algorithm, DERIVERS, key, "deriveBits"), key, bits).buffer;
  }

  async deriveKey(
    algorithm: unknown,
    key: CryptoKey,
    derived: unknown,
    extractable: boolean,
    usages: string[],
  ): Promise<CryptoKey> {
    const target = normalise(derived, ["HMAC", ...AES]);
    return wrap(
      keys().createSecretKey(derive(use(algorithm, DERIVERS, key, "deriveKey"), key, secretBits(target))),
      target,
      extractable,
      usages,
    );
  }

  async generateKey(
    given: unknown,
    extractable: boolean,
    usages: string[],
  ): Promise<CryptoKey | Record<"publicKey" | "privateKey", CryptoKey>> {
    const algorithm = normalise(given, ["HMAC", ...AES, "ECDSA", "Ed25519"]);
    if (!SIGNERS.includes(algorithm.name))
      return wrap(keys().createSecretKey(web.randomBytes(secretBits(algorithm) >> 3)), algorithm, extractable, usages);
    const { publicKey, privateKey } = keys().generateKeyPair(algorithm.namedCurve ? "ec" : "ed25519", algorithm);
    const only = (usage: string): string[] => usages.filter((known) => known === usage);
    return {
      publicKey: wrap(publicKey as KeyObject, algorithm, true, only("verify")),
      privateKey: wrap(privateKey as KeyObject, algorithm, extractable, only("sign")),
    };
  }

  async importKey(
    format: string,
    data: unknown,
    given: unknown,
    extractable: boolean,
    usages: string[],
  ): Promise<CryptoKey> {
    const algorithm = normalise(given, ["HMAC", ...AES, ...DERIVERS, ...SIGNERS]);
    return wrap(
      failingAs("DataError", () => read(format, data, algorithm)),
      algorithm,
      extractable,
      usages,
    );
  }

  async exportKey(format: string, key: CryptoKey): Promise<unknown> {
    if (!key.extractable) throw new DOMException("The key is not extractable", "InvalidAccessError");
    const object = keys().KeyObject.from(key);
    if (format === "jwk") return { ...(object.export({ format }) as object), key_ops: key.usages, ext: true };
    if (format !== "raw" || key.type !== "public")
      return new Uint8Array(object.export({ format: "der", type: format }) as Buffer).buffer;
    const { x, y } = object.export({ format: "jwk" }) as Record<string, string>;
    return shared.concat(
      (y ? ["BA", x, y] : [x]).map((part) => Uint8Array.fromBase64(`${part}`, { alphabet: "base64url" })),
    ).buffer;
  }
}

Object.assign(SubtleCrypto.prototype, shared.lacking("crypto.subtle", "wrapKey unwrapKey"));
shared.webInterface(SubtleCrypto);

export = { SubtleCrypto, subtle: new SubtleCrypto() };
