import buffers = require("./buffer/class");
import encodings = require("./buffer/encodings");
import support = require("./support");

const constants = { MAX_LENGTH: 2 ** 31 - 1, MAX_STRING_LENGTH: 2 ** 30 - 1 };

function isUtf8(data: unknown): boolean {
  const bytes = encodings.toBytes(data);
  return Buffer.from(encodings.decode(bytes)).equals(bytes);
}

const buffer = {
  ...support.lacking("buffer", "resolveObjectURL"),
  constants,
  isUtf8,
  Buffer: buffers.Buffer,
  INSPECT_MAX_BYTES: 50,
  kMaxLength: constants.MAX_LENGTH,
  kStringMaxLength: constants.MAX_STRING_LENGTH,
  SlowBuffer: (size: number) => Buffer.alloc(size),
  isAscii: (data: unknown) => encodings.toBytes(data).every((byte) => byte < 128),
  transcode: (bytes: Uint8Array, from: string, to: string) =>
    buffers.wrap(encodings.encode(encodings.decode(bytes, from), to)),
  atob: (text: string) => atob(text),
  btoa: (text: string) => btoa(text),
};

export = support.lazily(buffer, { Blob: () => Blob, File: () => File });
