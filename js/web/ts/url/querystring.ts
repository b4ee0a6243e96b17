// node:querystring.
import host = require("plugfold:host");
import shared = require("../shared");

type Query = Record<string, string | string[]>;

const ops = host.native<{ percentDecode(text: string): Uint8Array }>("url");

const escape = (text: unknown): string => encodeURIComponent(`${text}`);
const unescapeBuffer = (text: string): Buffer => shared.toBuffer(ops.percentDecode(text));
const unescape = (text: string): string => (text.includes("%") ? shared.fromUtf8(ops.percentDecode(text)) : text);

function parse(
  text: unknown,
  separator?: string | null,
  equals?: string | null,
  options?: { maxKeys?: number; decodeURIComponent?(text: string): string },
): Query {
  const query: Query = Object.create(null);
  if (typeof text !== "string") return query;
  const decode = options?.decodeURIComponent ?? unescape;
  for (const pair of text.split(separator || "&", (options?.maxKeys ?? 1000) || undefined)) {
    if (!pair) continue;
    const [rawName = "", ...rest] = pair.split(equals || "=");
    const name = decode(rawName.replaceAll("+", "%20"));
    const value = decode(rest.join(equals || "=").replaceAll("+", "%20"));
    const earlier = query[name];
    if (Array.isArray(earlier)) earlier.push(value);
    else query[name] = earlier === undefined ? value : [earlier, value];
  }
  return query;
}

function stringify(
  query: unknown,
  separator?: string | null,
  equals?: string | null,
  options?: { encodeURIComponent?(text: string): string },
): string {
  if (typeof query !== "object" || query === null) return "";
  const encode = options?.encodeURIComponent ?? escape;
  const text = (value: unknown): string =>
    ["string", "boolean", "bigint"].includes(typeof value) || Number.isFinite(value) ? `${value}` : "";
  return Object.entries(query)
    .flatMap(([name, values]) => [values].flat().map((value) => encode(name) + (equals || "=") + encode(text(value))))
    .join(separator || "&");
}

export = { parse, decode: parse, stringify, encode: stringify, escape, unescape, unescapeBuffer };
