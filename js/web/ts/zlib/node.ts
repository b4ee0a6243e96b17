// node:zlib.
import lazy = require("../lazy-transform");
import shared = require("../shared");
import codec = require("./codec");

type Options = {
  level?: number;
  params?: Record<number, number>;
  maxOutputLength?: number;
  finishFlush?: number;
  dictionary?: unknown;
};
type Done = Parameters<typeof lazy.settle>[0];
type Codec = InstanceType<typeof codec.Codec>;

const numbered = (prefix: string, names: string, first = 0): object =>
  Object.fromEntries(names.split(" ").map((name, index) => [prefix + name, first + index]));

const codes = numbered(
  "Z_",
  "VERSION_ERROR BUF_ERROR MEM_ERROR DATA_ERROR STREAM_ERROR ERRNO OK STREAM_END NEED_DICT",
  -6,
);
const constants = Object.freeze({
  ...codes,
  ...numbered("Z_", "NO_FLUSH PARTIAL_FLUSH SYNC_FLUSH FULL_FLUSH FINISH BLOCK"),
  ...numbered("Z_", "DEFAULT_COMPRESSION NO_COMPRESSION BEST_SPEED", -1),
  ...numbered("Z_", "DEFAULT_STRATEGY FILTERED HUFFMAN_ONLY RLE FIXED"),
  ...numbered("BROTLI_OPERATION_", "PROCESS FLUSH FINISH EMIT_METADATA"),
  ...numbered(
    "BROTLI_PARAM_",
    "MODE QUALITY LGWIN LGBLOCK DISABLE_LITERAL_CONTEXT_MODELING SIZE_HINT LARGE_WINDOW NPOSTFIX NDIRECT",
  ),
  ...numbered("BROTLI_MODE_", "GENERIC TEXT FONT"),
  Z_BEST_COMPRESSION: 9,
  Z_MIN_WINDOWBITS: 8,
  Z_MAX_WINDOWBITS: 15,
  Z_DEFAULT_WINDOWBITS: 15,
  Z_DEFAULT_CHUNK: 16384,
  Z_DEFAULT_MEMLEVEL: 8,
  BROTLI_MIN_QUALITY: 0,
  BROTLI_MAX_QUALITY: 11,
  BROTLI_DEFAULT_QUALITY: 11,
});

/** The four exports for one direction of one format: a class, its factory, and the two one-shot functions. */
function family(name: string, format: string, compress: boolean): object {
  const brotli = format === "brotli";
  const FINISH = brotli ? 2 : 4;
  const open = (options?: Options): Codec => {
    if (options?.dictionary) shared.lacking("zlib", "dictionary").dictionary?.();
    const level = brotli ? options?.params?.[1] : options?.level;
    return new codec.Codec(format, compress, level === -1 ? undefined : level, options?.maxOutputLength);
  };
  /** A `finishFlush` other than "finish" asks for whatever a cut-off input yields. */
  const finish = (coder: Codec, options?: Options): Uint8Array =>
    (options?.finishFlush ?? FINISH) === FINISH ? coder.finish() : coder.flush();

  class Stream extends lazy.LazyTransform {
    bytesWritten = 0;
    #options?: Options;
    #coder: Codec;
    #finished = false;
    /** Private in Node, like `_processChunk`, but the `tar` package works through both. */
    _handle = { close: shared.ignore };

    declare push: (chunk: Buffer) => void;
    declare write: (chunk: Uint8Array, written: () => void) => void;
    declare destroy: () => void;

    constructor(options?: Options) {
      super();
      this.#options = options;
      this.#coder = open(options);
    }

    _transform(chunk: Buffer, _encoding: string, done: Done): void {
      this.bytesWritten += chunk.length;
      lazy.settle(done, () => shared.toBuffer(chunk === FLUSH ? this.#coder.flush() : this.#coder.write(chunk)));
    }

    _flush(done: Done): void {
      lazy.settle(done, () => shared.toBuffer(finish(this.#coder, this.#options)));
    }

    _processChunk(chunk: Uint8Array, flush: number): Buffer {
      if (this.#finished) return Buffer.alloc(0);
      this.#finished = flush === FINISH;
      const output = this.#coder.write(chunk);
      return shared.toBuffer(
        flush ? shared.concat([output, this.#coder[this.#finished ? "finish" : "flush"]()]) : output,
      );
    }

    flush(...args: unknown[]): void {
      this.write((FLUSH ??= Buffer.alloc(0)), args.find((arg) => typeof arg === "function") as () => void);
    }

    reset(): void {
      this.#coder = open(this.#options);
      this.#finished = false;
    }

    close(closed?: () => void): void {
      this.destroy();
      if (closed) setImmediate(closed);
    }
  }

  const sync = (input: unknown, options?: Options): Buffer => {
    const coder = open(options);
    return Buffer.concat([coder.write(shared.bytesOf(input, null, "buffer")), finish(coder, options)]);
  };
  const type = name[0]?.toUpperCase() + name.slice(1);
  return {
    [type]: shared.callable(Object.defineProperty(Stream, "name", { value: type })),
    [`create${type}`]: (options?: Options) => new Stream(options),
    [name]: shared.withCallback(sync),
    [`${name}Sync`]: sync,
  };
}

/** Stands in the write queue for a call of `flush`. */
let FLUSH: Buffer | undefined;

const zlib = {
  ...family("gzip", "gzip", true),
  ...family("gunzip", "gzip", false),
  ...family("deflate", "deflate", true),
  ...family("inflate", "deflate", false),
  ...family("deflateRaw", "deflate-raw", true),
  ...family("inflateRaw", "deflate-raw", false),
  ...family("unzip", "unzip", false),
  ...family("brotliCompress", "brotli", true),
  ...family("brotliDecompress", "brotli", false),
  ...shared.lacking(
    "zlib",
    `ZstdCompress ZstdDecompress createZstdCompress createZstdDecompress zstdCompress zstdCompressSync zstdDecompress zstdDecompressSync
     ZipBuffer ZipEntry ZipFile createZipArchive createZipArchiveSync getMaxZipContentSize setMaxZipContentSize zipFiles`,
  ),
  codes: { ...codes, ...Object.fromEntries(Object.entries(codes).map(([name, code]) => [code, name])) },
  constants,
  crc32: (data: unknown, start = 0): number => codec.crc32(shared.bytesOf(data), start),
};

// Older libraries read the constants from the module itself.
for (const [name, value] of Object.entries(constants)) Object.defineProperty(zlib, name, { value });

export = zlib;
