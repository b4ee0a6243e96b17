// One compression or decompression in progress.
import host = require("plugfold:host");
import shared = require("../shared");

const ops = host.native<{
  open(format: string, compress: boolean, level: number | undefined, limit: number | undefined): object;
  write(codec: object, input: Uint8Array): Uint8Array;
  flush(codec: object): Uint8Array;
  finish(codec: object): Uint8Array;
  crc32(input: Uint8Array, start: number): number;
}>("zlib");

class Codec {
  #native: object;

  /** The formats are gzip, deflate, deflate-raw, brotli and, for reading either of the first two, unzip. */
  constructor(format: string, compress: boolean, level?: number, limit?: number) {
    this.#native = ops.open(format, compress, level, limit);
  }

  write(input: Uint8Array): Uint8Array {
    return ops.write(this.#native, input);
  }

  flush(): Uint8Array {
    return ops.flush(this.#native);
  }

  /** Throws if compressed input was cut short. */
  finish(): Uint8Array {
    return ops.finish(this.#native);
  }

  all(input: Uint8Array): Uint8Array {
    return shared.concat([this.write(input), this.finish()]);
  }
}

export = { Codec, crc32: ops.crc32 };
