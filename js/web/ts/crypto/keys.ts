// KeyObject and CryptoKey. A private key is kept as PKCS #8 and a public one as SPKI.
import host = require("plugfold:host");
import shared = require("../shared");

type KeyType = "secret" | "private" | "public";
type Kind = "rsa" | "P-256" | "P-384" | "ed25519";
type Pair = { kind: Kind; private?: Uint8Array; public: Uint8Array; bits: number };
type Format = { format?: string; type?: string; key?: unknown; encoding?: string; passphrase?: unknown };
type Jwk = Record<string, unknown>;

const ops = host.native<{
  /** Reads PEM or DER, of a private or a public key. */
  read(key: Uint8Array): Pair;
  fromJwk(jwk: Jwk): Pair;
  publicJwk(spki: Uint8Array): Jwk;
  generate(kind: string): Pair;
}>("keys");

const CURVES: Record<string, string> = { prime256v1: "P-256", secp384r1: "P-384" };
const base64url = (bytes: Uint8Array): string => shared.encoded(bytes, "base64url") as string;

let materialOf: (key: KeyObject) => { bytes: Uint8Array; pair?: Pair };

class KeyObject {
  readonly type: KeyType;
  #bytes: Uint8Array;
  #pair?: Pair;

  constructor(type: KeyType, material: Uint8Array | Pair) {
    const bytes = material instanceof Uint8Array ? material.slice() : material[type as "private"];
    if (!bytes)
      throw shared.coded(
        TypeError,
        "ERR_CRYPTO_INVALID_KEY_OBJECT_TYPE",
        "Invalid key object type public, expected private.",
      );
    this.type = type;
    this.#bytes = bytes;
    this.#pair = material instanceof Uint8Array ? undefined : material;
  }

  static from(key: CryptoKey): KeyObject {
    return keyObjectOf(key);
  }

  get symmetricKeySize(): number | undefined {
    return this.#pair ? undefined : this.#bytes.length;
  }

  get asymmetricKeyType(): string | undefined {
    return this.#pair?.kind.replace(/^P-.*/, "ec");
  }

  get asymmetricKeyDetails(): object | undefined {
    const namedCurve = Object.keys(CURVES).find((name) => CURVES[name] === this.#pair?.kind);
    return (
      this.#pair && {
        ...(namedCurve && { namedCurve }),
        ...(this.#pair.kind === "rsa" && { modulusLength: this.#pair.bits }),
      }
    );
  }

  equals(other: KeyObject): boolean {
    return this.type === other.type && require("./ops").equal(this.#bytes, other.#bytes);
  }

  export({ format, type, passphrase }: Format = {}): Buffer | string | Jwk {
    if (this.type === "secret")
      return format === "jwk" ? { kty: "oct", k: base64url(this.#bytes) } : Buffer.from(this.#bytes);
    if (format === "jwk" && this.type === "public") return ops.publicJwk(this.#bytes);
    if (passphrase || type !== (this.type === "public" ? "spki" : "pkcs8"))
      return host.unsupported(`KeyObject.export as ${passphrase ? "encrypted " : ""}${type ?? format}`)();
    if (format === "der") return Buffer.from(this.#bytes);
    const label = `${this.type.toUpperCase()} KEY-----\n`;
    return `-----BEGIN ${label}${this.#bytes.toBase64().replace(/.{1,64}/g, "$&\n")}-----END ${label}`;
  }

  static {
    materialOf = (key) => ({ bytes: key.#bytes, pair: key.#pair });
  }
}

let keyObjectOf: (key: CryptoKey) => KeyObject;

class CryptoKey {
  readonly algorithm: { name: string; hash?: { name: string }; [detail: string]: unknown };
  readonly extractable: boolean;
  readonly usages: string[];
  #key: KeyObject;

  constructor(key: KeyObject, algorithm: CryptoKey["algorithm"], extractable: boolean, usages: string[]) {
    if (!(key instanceof KeyObject)) throw shared.coded(TypeError, "ERR_ILLEGAL_CONSTRUCTOR", "Illegal constructor");
    this.#key = key;
    this.algorithm = algorithm;
    this.extractable = extractable;
    this.usages = [...usages];
  }

  get type(): KeyType {
    return this.#key.type;
  }

  static {
    keyObjectOf = (key) => key.#key;
  }
}

function secretOf(key: unknown): Uint8Array {
  const object = key instanceof CryptoKey ? keyObjectOf(key) : key;
  if (object instanceof KeyObject && object.type === "secret") return materialOf(object).bytes;
  throw shared.wrongType("key", "a string, binary data or a secret key", key);
}

/** Reads an asymmetric key in any of the forms that node:crypto accepts. */
function pairOf(input: unknown): Pair {
  if (typeof input === "string" || shared.isBinary(input)) return ops.read(shared.bytesOf(input));
  if (input instanceof CryptoKey) return pairOf(keyObjectOf(input));
  if (input instanceof KeyObject) {
    const { pair } = materialOf(input);
    if (pair) return input.type === "public" ? { ...pair, private: undefined } : pair;
  }
  const { key, format, encoding } = (input ?? {}) as Format;
  if (!key) throw shared.wrongType("key", "a private or public key", input);
  return format === "jwk"
    ? ops.fromJwk(key as Jwk)
    : pairOf(typeof key === "string" ? shared.bytesOf(key, encoding) : key);
}

function generateKeyPair(
  type: string,
  options: { namedCurve?: string; publicKeyEncoding?: Format; privateKeyEncoding?: Format } = {},
): Record<"publicKey" | "privateKey", unknown> {
  const { namedCurve = "" } = options;
  const pair = ops.generate(type === "ec" ? (CURVES[namedCurve] ?? namedCurve) : type);
  const half = (side: KeyType, format?: Format): unknown =>
    format ? new KeyObject(side, pair).export(format) : new KeyObject(side, pair);
  return {
    publicKey: half("public", options.publicKeyEncoding),
    privateKey: half("private", options.privateKeyEncoding),
  };
}

shared.webInterface(KeyObject, ["type"]);
shared.webInterface(CryptoKey, ["type", "extractable", "algorithm", "usages"]);

export = {
  KeyObject,
  CryptoKey,
  secretOf,
  pairOf,
  generateKeyPair,
  createSecretKey: (bytes: Uint8Array) => new KeyObject("secret", bytes),
  createPrivateKey: (input: unknown) => new KeyObject("private", pairOf(input)),
  createPublicKey: (input: unknown) => new KeyObject("public", pairOf(input)),
};
