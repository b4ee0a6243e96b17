import host = require("plugfold:host");
import support = require("../support");

interface Ops {
  encode(text: string, encoding: string): Uint8Array;
  decode(bytes: Uint8Array, encoding: string): string;
}

const ops = host.native<Ops>("strings");
const NAMES: Record<string, string | undefined> = Object.assign(Object.create(null), {
  utf8: "utf8",
  "utf-8": "utf8",
  hex: "hex",
  base64: "base64",
  base64url: "base64url",
  ascii: "ascii",
  latin1: "latin1",
  binary: "latin1",
  utf16le: "utf16le",
  "utf-16le": "utf16le",
  ucs2: "utf16le",
  "ucs-2": "utf16le",
});

function isEncoding(name: unknown): boolean {
  return typeof name === "string" && name.toLowerCase() in NAMES;
}

function canonical(name?: string | null): string {
  const known = name ? NAMES[String(name).toLowerCase()] : "utf8";
  if (!known) throw support.coded(TypeError, "ERR_UNKNOWN_ENCODING", `Unknown encoding: ${name}`);
  return known;
}

// UTF-16 stays on this side, since Rust's strings cannot hold half a surrogate pair.
function encode(text: string, encoding?: string | null): Uint8Array {
  const name = canonical(encoding);
  if (name !== "utf16le") return ops.encode(text, name);
  return new Uint8Array(Uint16Array.from({ length: text.length }, (_, i) => text.charCodeAt(i)).buffer);
}

function decode(bytes: Uint8Array, encoding?: string | null): string {
  const name = canonical(encoding);
  if (name !== "utf16le") return ops.decode(bytes, name);
  const units = new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1);
  let text = "";
  for (let at = 0; at < units.length; at += 8192) text += String.fromCharCode(...units.subarray(at, at + 8192));
  return text;
}

/** The bytes of text or of any view, as writing functions accept them. */
function toBytes(data: unknown, encoding?: string | null): Uint8Array {
  if (typeof data === "string") return encode(data, encoding);
  if (ArrayBuffer.isView(data)) return support.bytesOf(data);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw support.wrongType("data", "of type string or an instance of Buffer, TypedArray, or DataView", data);
}

export = { canonical, decode, encode, isEncoding, toBytes };
