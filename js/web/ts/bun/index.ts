// plugfold:bun-web, the members of the `Bun` object that belong to this layer.
import host = require("plugfold:host");
import shared = require("../shared");

type Hashers = typeof import("./hashers");
type Level = { level?: number };

const hashers = (): Hashers => require("./hashers");
const hasher = (name: keyof Hashers): object => shared.deferredClass(() => hashers()[name]);

function checksum<T>(algorithm: string, convert: (digits: string) => T): (data: unknown, seed?: number | bigint) => T {
  return (data, seed = 0) => {
    const ops = host.native<{ checksum(algorithm: string, data: Uint8Array, seed: string): string }>("checksum");
    return convert(
      ops.checksum(
        algorithm,
        shared.bytesOf(shared.isBinary(data) ? data : String(data)),
        `${BigInt.asUintN(64, BigInt(seed))}`,
      ),
    );
  };
}

function coder(format: string, compress: boolean): (data: unknown, options?: Level) => Uint8Array {
  return (data, options) => {
    const { Codec }: typeof import("../zlib/codec") = require("../zlib/codec");
    return new Codec(format, compress, options?.level === -1 ? undefined : options?.level).all(shared.bytesOf(data));
  };
}

const reading = (method: "arrayBuffer" | "bytes" | "blob" | "text" | "json") => (stream: ReadableStream) =>
  new Response(stream)[method]();

export = {
  serve: (options: object): object => new (require("./serve") as typeof import("./serve")).Server(options),

  hash: Object.assign(
    checksum("wyhash", BigInt),
    shared.lacking("Bun.hash", "cityHash32 cityHash64 murmur32v2 murmur32v3 murmur64v2 rapidhash"),
    {
      wyhash: checksum("wyhash", BigInt),
      adler32: checksum("adler32", Number),
      crc32: checksum("crc32", Number),
      xxHash32: checksum("xxHash32", Number),
      xxHash64: checksum("xxHash64", BigInt),
      xxHash3: checksum("xxHash3", BigInt),
    },
  ),
  CryptoHasher: hasher("CryptoHasher"),
  MD5: hasher("MD5"),
  SHA1: hasher("SHA1"),
  SHA224: hasher("SHA224"),
  SHA256: hasher("SHA256"),
  SHA384: hasher("SHA384"),
  SHA512: hasher("SHA512"),
  SHA512_256: hasher("SHA512_256"),
  sha: (data: unknown, output?: string) => hashers().CryptoHasher.hash("sha512-256", data, output),
  randomUUIDv7(encoding = "hex", time?: number | Date): unknown {
    const uuid: string = require("../crypto/web").randomUUIDv7(time === undefined ? undefined : Number(time));
    return encoding === "hex" ? uuid : shared.encoded(Uint8Array.fromHex(uuid.replaceAll("-", "")), encoding);
  },

  gzipSync: coder("gzip", true),
  gunzipSync: coder("gzip", false),
  deflateSync: coder("deflate-raw", true),
  inflateSync: coder("deflate-raw", false),

  readableStreamToArray: (stream: AsyncIterable<unknown>) => Array.fromAsync(stream),
  readableStreamToArrayBuffer: reading("arrayBuffer"),
  readableStreamToBytes: reading("bytes"),
  readableStreamToBlob: reading("blob"),
  readableStreamToText: reading("text"),
  readableStreamToJSON: reading("json"),
};
