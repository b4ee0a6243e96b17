// TextEncoder and TextDecoder.
import host = require("plugfold:host");
import shared = require("./shared");

const ops = host.native<{
  encode(text: string): Uint8Array;
  encodeWithin(text: string, room: number): [bytes: Uint8Array, read: number];
  encodingName(label: string): string | undefined;
  decoder(encoding: string, keepBom: boolean): object;
  decode(decoder: object, bytes: Uint8Array, last: boolean, fatal: boolean): string | undefined;
}>("encoding");

class TextEncoder {
  get encoding(): string {
    return "utf-8";
  }

  encode(text: unknown = ""): Uint8Array {
    return ops.encode(`${text}`);
  }

  encodeInto(text: unknown, target: Uint8Array): { read: number; written: number } {
    const [bytes, read] = ops.encodeWithin(`${text}`, target.length);
    target.set(bytes);
    return { read, written: bytes.length };
  }
}

class TextDecoder {
  #encoding: string;
  #fatal: boolean;
  #ignoreBOM: boolean;
  /** Holds an incomplete character between streamed calls. */
  #decoder?: object;

  constructor(label: unknown = "utf-8", options?: { fatal?: boolean; ignoreBOM?: boolean }) {
    const encoding = ops.encodingName(`${label}`);
    if (!encoding)
      throw shared.coded(RangeError, "ERR_ENCODING_NOT_SUPPORTED", `The "${label}" encoding is not supported`);
    this.#encoding = encoding;
    this.#fatal = Boolean(options?.fatal);
    this.#ignoreBOM = Boolean(options?.ignoreBOM);
  }

  get encoding(): string {
    return this.#encoding;
  }

  get fatal(): boolean {
    return this.#fatal;
  }

  get ignoreBOM(): boolean {
    return this.#ignoreBOM;
  }

  decode(input: unknown = new Uint8Array(), options?: { stream?: boolean }): string {
    const bytes = shared.view(input, "input");
    const decoder = this.#decoder ?? ops.decoder(this.#encoding, this.#ignoreBOM);
    this.#decoder = options?.stream ? decoder : undefined;
    const text = ops.decode(decoder, bytes, !options?.stream, this.#fatal);
    if (text !== undefined) return text;
    throw shared.coded(
      TypeError,
      "ERR_ENCODING_INVALID_ENCODED_DATA",
      `The encoded data was not valid for encoding ${this.#encoding}`,
    );
  }
}

shared.webInterface(TextEncoder, ["encoding"]);
shared.webInterface(TextDecoder, ["encoding", "fatal", "ignoreBOM"]);

export = { TextEncoder, TextDecoder };
