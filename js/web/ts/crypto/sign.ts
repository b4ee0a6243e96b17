// Signatures: RSA (PKCS #1 and PSS), ECDSA and Ed25519.
import host = require("plugfold:host");
import lazy = require("../lazy-transform");
import shared = require("../shared");
import keys = require("./keys");

type Scheme = { kind: string; hash: string; pss: boolean; fixed: boolean };
type KeyOptions = { padding?: number; dsaEncoding?: string; saltLength?: number };

const ops = host.native<{
  sign(scheme: Scheme, pkcs8: Uint8Array, data: Uint8Array): Uint8Array;
  verify(scheme: Scheme, spki: Uint8Array, data: Uint8Array, signature: Uint8Array): boolean;
}>("keys");

const PSS = 6;

function schemeOf(algorithm: string | null | undefined, kind: string, key: unknown): Scheme {
  const { padding, dsaEncoding, saltLength = -1 } = key as KeyOptions;
  const hash = (algorithm ?? "sha256").toLowerCase().replace(/^rsa-|-/g, "");
  if (padding === PSS && saltLength !== -1 && `sha${saltLength * 8}` !== hash)
    host.unsupported("RSA-PSS with a salt that is not as long as the digest")();
  return { kind, hash, pss: padding === PSS, fixed: dsaEncoding === "ieee-p1363" };
}

function sign(algorithm: string | null | undefined, data: Uint8Array, key: unknown): Uint8Array {
  const pair = keys.pairOf(key);
  if (!pair.private)
    throw shared.coded(
      TypeError,
      "ERR_CRYPTO_INVALID_KEY_OBJECT_TYPE",
      "Invalid key object type public, expected private.",
    );
  return ops.sign(schemeOf(algorithm, pair.kind, key), pair.private, data);
}

function verify(algorithm: string | null | undefined, data: Uint8Array, key: unknown, signature: Uint8Array): boolean {
  const pair = keys.pairOf(key);
  return ops.verify(schemeOf(algorithm, pair.kind, key), pair.public, data, signature);
}

class Message extends lazy.LazyTransform {
  protected algorithm: string;
  protected chunks: Uint8Array[] = [];

  constructor(algorithm: string) {
    super();
    this.algorithm = algorithm;
  }

  update(data: unknown, encoding?: string): this {
    this.chunks.push(shared.bytesOf(data, encoding).slice());
    return this;
  }

  _transform(chunk: Buffer, _encoding: string, done: () => void): void {
    this.update(chunk);
    done();
  }
}

class Sign extends Message {
  sign(key: unknown, encoding?: string): Buffer | string {
    return shared.encoded(sign(this.algorithm, shared.concat(this.chunks), key), encoding);
  }
}

class Verify extends Message {
  verify(key: unknown, signature: unknown, encoding?: string): boolean {
    return verify(this.algorithm, shared.concat(this.chunks), key, shared.bytesOf(signature, encoding, "signature"));
  }
}

export = { Sign, Verify, sign, verify, PSS };
