// The `Buffer` global.
import host = require("plugfold:host");
import support = require("../support");
import encodings = require("./encodings");
import installNumbers = require("./numbers");

interface Ops {
  compare(left: Uint8Array, right: Uint8Array): number;
  /** The first or last place of `needle`, or -1. */
  find(haystack: Uint8Array, needle: Uint8Array, last: boolean): number;
}

type Needle = string | number | Uint8Array;

const ops = host.native<Ops>("strings");
const { subarray, fill } = Uint8Array.prototype;

class Bytes extends Uint8Array {
  toString(encoding?: string, start?: number, end?: number): string {
    const whole = start === undefined && end === undefined;
    return encodings.decode(
      whole ? this : this.subarray(Math.max(start ?? 0, 0), Math.max(end ?? this.length, 0)),
      encoding,
    );
  }

  toJSON(): { type: "Buffer"; data: number[] } {
    return { type: "Buffer", data: Array.from(this) };
  }

  subarray(start?: number, end?: number): Bytes {
    return subarray.call(this, start, end) as Bytes;
  }

  slice(start?: number, end?: number): Bytes {
    return this.subarray(start, end);
  }

  write(text: string, ...rest: (number | string | undefined)[]): number {
    const encoding = encodings.canonical(rest.find((each) => typeof each === "string"));
    const [offset = 0, length = Infinity] = rest.map((each) => (typeof each === "number" ? each : undefined));
    if (offset < 0 || offset > this.length) throw support.outOfRange("offset", `>= 0 && <= ${this.length}`, offset);
    const bytes = encodings.encode(support.needString("string", text), encoding);
    let count = Math.min(bytes.length, length, this.length - offset);
    // No character is written in part.
    if (encoding === "utf8") while (count > 0 && (bytes[count] & 0xc0) === 0x80) count--;
    if (encoding === "utf16le") count -= count % 2;
    this.set(bytes.subarray(0, count), offset);
    return count;
  }

  fill(value: Needle, ...rest: (number | string | undefined)[]): this {
    const [start = 0, end = this.length] = rest.map((each) => (typeof each === "number" ? each : undefined));
    const pattern = needleBytes(
      value,
      rest.find((each) => typeof each === "string"),
    );
    if (pattern.length <= 1) fill.call(this, pattern[0] ?? 0, start, end);
    else for (let at = start; at < end; at += pattern.length) this.set(pattern.subarray(0, end - at), at);
    return this;
  }

  copy(target: Uint8Array, targetStart = 0, start = 0, end: number = this.length): number {
    const part = this.subarray(start, Math.max(start, Math.min(end, start + target.length - targetStart)));
    if (part.length > 0) target.set(part, targetStart);
    return part.length;
  }

  equals(other: Uint8Array): boolean {
    return compare(this, other) === 0;
  }

  compare(target: Uint8Array, targetStart?: number, targetEnd?: number, start?: number, end?: number): number {
    return compare(this.subarray(start, end), needBytes("target", target).subarray(targetStart, targetEnd));
  }

  indexOf(value: Needle, offset?: number | string, encoding?: string): number {
    if (typeof offset === "string") return this.indexOf(value, 0, offset);
    const rest = this.subarray(offset);
    const found = ops.find(rest, needleBytes(value, encoding), false);
    return found < 0 ? -1 : found + this.length - rest.length;
  }

  lastIndexOf(value: Needle, offset: number | string = this.length, encoding?: string): number {
    if (typeof offset === "string") return this.lastIndexOf(value, this.length, offset);
    const needle = needleBytes(value, encoding);
    const start = offset < 0 ? this.length + offset : offset;
    return start < 0 ? -1 : ops.find(this.subarray(0, start + needle.length), needle, true);
  }

  includes(value: Needle, offset?: number | string, encoding?: string): boolean {
    return this.indexOf(value, offset, encoding) >= 0;
  }

  swap16(): this {
    return swap(this, 2);
  }

  swap32(): this {
    return swap(this, 4);
  }

  swap64(): this {
    return swap(this, 8);
  }

  [Symbol.for("nodejs.util.inspect.custom")](): string {
    const hex = this.toString("hex", 0, 50).replace(/..(?!$)/g, "$& ");
    return `<Buffer ${hex}${this.length > 50 ? ` ... ${this.length - 50} more bytes` : ""}>`;
  }
}

function needBytes(name: string, value: unknown): Uint8Array {
  if (!(value instanceof Uint8Array)) throw support.wrongType(name, "an instance of Buffer or Uint8Array", value);
  return value;
}

function needleBytes(value: Needle, encoding?: string): Uint8Array {
  return typeof value === "number" ? Uint8Array.of(value) : encodings.toBytes(value, encoding);
}

function swap<T extends Uint8Array>(bytes: T, width: number): T {
  if (bytes.length % width)
    throw support.coded(RangeError, "ERR_INVALID_BUFFER_SIZE", `Buffer size must be a multiple of ${width * 8}-bits`);
  for (let at = 0; at < bytes.length; at += width) bytes.subarray(at, at + width).reverse();
  return bytes;
}

function compare(left: Uint8Array, right: Uint8Array): number {
  return ops.compare(needBytes("buf1", left), needBytes("buf2", right));
}

/** A Buffer over the same memory. */
function wrap(view: ArrayBufferView): Bytes {
  return new Bytes(view.buffer as ArrayBuffer, view.byteOffset, view.byteLength);
}

function from(value: any, encodingOrOffset?: string | number, length?: number): Bytes {
  if (typeof value === "string")
    return wrap(encodings.encode(value, typeof encodingOrOffset === "string" ? encodingOrOffset : undefined));
  if (value instanceof ArrayBuffer || value instanceof SharedArrayBuffer)
    return new Bytes(value as ArrayBuffer, encodingOrOffset as number, length);
  if (typeof value === "object" && value !== null) {
    const plain = value[Symbol.toPrimitive]?.("string") ?? value.valueOf?.();
    if (typeof plain === "string") return from(plain, encodingOrOffset);
    if (value.length !== undefined) return new Bytes(value as ArrayLike<number>);
    if (value.type === "Buffer" && Array.isArray(value.data)) return new Bytes(value.data);
  }
  throw support.wrongType(
    "first",
    "of type string or an instance of Buffer, ArrayBuffer, or Array or an Array-like Object",
    value,
  );
}

function alloc(size: number, value?: Needle, encoding?: string): Bytes {
  if (typeof size !== "number") throw support.wrongType("size", "of type number", size);
  if (!(size >= 0 && size < 2 ** 31)) throw support.outOfRange("size", `>= 0 && <= ${2 ** 31 - 1}`, size);
  return value ? new Bytes(size).fill(value, encoding) : new Bytes(size);
}

function concat(list: readonly Uint8Array[], length?: number): Bytes {
  if (!Array.isArray(list)) throw support.wrongType("list", "an instance of Array", list);
  const total = list.reduce((sum, part) => sum + needBytes("list", part).length, 0);
  const joined = alloc(length ?? total);
  let at = 0;
  for (const part of list) at += Bytes.prototype.copy.call(part, joined, at);
  return joined;
}

function Buffer(value: unknown, encodingOrOffset?: string | number, length?: number): Bytes {
  return typeof value === "number" ? alloc(value) : from(value, encodingOrOffset, length);
}

const prototype = Bytes.prototype as unknown as Record<string, unknown>;
installNumbers(prototype);
for (const name of ["utf8", "ascii", "latin1", "hex", "base64", "base64url", "ucs2"]) {
  prototype[`${name}Slice`] = function (this: Uint8Array, start?: number, end?: number) {
    return encodings.decode(this.subarray(start, end), name);
  };
  prototype[`${name}Write`] = function (this: Uint8Array, text: string, offset?: number, length?: number) {
    return wrap(this).write(text, offset, length, name);
  };
}
Object.defineProperty(prototype, "constructor", { value: Buffer });
const withStatics = Object.assign(Buffer, {
  prototype,
  alloc,
  compare,
  concat,
  from,
  poolSize: 8192,
  allocUnsafe: (size: number) => alloc(size),
  allocUnsafeSlow: (size: number) => alloc(size),
  byteLength: (value: unknown, encoding?: string) => encodings.toBytes(value, encoding).length,
  copyBytesFrom: (view: Uint8Array, offset = 0, length = Infinity) =>
    from(support.bytesOf(view.subarray(offset, offset + length))),
  isBuffer: (value: unknown): value is Bytes => value instanceof Bytes,
  isEncoding: encodings.isEncoding,
  of: (...bytes: number[]) => from(bytes),
});
Object.setPrototypeOf(Buffer, Uint8Array);
// Inherited methods make their results through this, and the class is quicker than the function.
Object.defineProperty(Buffer, Symbol.species, { value: Bytes });

export = { Buffer: withStatics, wrap };
