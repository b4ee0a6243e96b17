import encodings = require("./buffer/encodings");
import support = require("./support");

/** Decodes chunks, holding back the bytes of a character that the next chunk completes. */
class StringDecoder {
  declare encoding: string;
  declare held: Uint8Array;

  constructor(encoding?: string) {
    init(this, encoding);
  }

  write(chunk: string | ArrayBufferView): string {
    if (typeof chunk === "string") return chunk;
    const fresh = encodings.toBytes(chunk);
    const bytes = this.held.length > 0 ? Buffer.concat([this.held, fresh]) : fresh;
    const end = bytes.length - unfinished(bytes, this.encoding);
    this.held = new Uint8Array(bytes.subarray(end));
    return encodings.decode(bytes.subarray(0, end), this.encoding);
  }

  end(chunk?: string | ArrayBufferView): string {
    const text = (chunk === undefined ? "" : this.write(chunk)) + encodings.decode(this.held, this.encoding);
    this.held = new Uint8Array();
    return text;
  }
}

function init(self: StringDecoder, encoding?: string): void {
  self.encoding = encodings.canonical(encoding);
  self.held = new Uint8Array();
}

function unfinished(bytes: Uint8Array, encoding: string): number {
  if (encoding.startsWith("base64")) return bytes.length % 3;
  if (encoding === "utf16le") {
    const odd = bytes.length % 2;
    return odd + ((bytes[bytes.length - odd - 1] & 0xfc) === 0xd8 ? 2 : 0);
  }
  for (let count = 1; encoding === "utf8" && count <= Math.min(3, bytes.length); count++) {
    // A first byte has as many leading ones as its character has bytes.
    const ones = Math.clz32(~bytes[bytes.length - count] << 24);
    if (ones !== 1) return ones > count && ones <= 4 ? count : 0;
  }
  return 0;
}

export = { StringDecoder: support.callable(StringDecoder, init) };
