// The forms that paths, flags, modes and times may take.
import host = require("plugfold:host");
import support = require("../support");
import type { Options } from "./types";

const O = host.native<{ openFlags(): Record<string, number> }>("system").openFlags();

const constants: Record<string, number> = {
  ...O,
  F_OK: 0,
  R_OK: 4,
  W_OK: 2,
  X_OK: 1,
  COPYFILE_EXCL: 1,
  COPYFILE_FICLONE: 2,
  COPYFILE_FICLONE_FORCE: 4,
  S_IFMT: 0o170000,
  S_IFREG: 0o100000,
  S_IFDIR: 0o40000,
  S_IFCHR: 0o20000,
  S_IFBLK: 0o60000,
  S_IFIFO: 0o10000,
  S_IFLNK: 0o120000,
  S_IFSOCK: 0o140000,
  S_IRWXU: 0o700,
  S_IRUSR: 0o400,
  S_IWUSR: 0o200,
  S_IXUSR: 0o100,
  S_IRWXG: 0o70,
  S_IRGRP: 0o40,
  S_IWGRP: 0o20,
  S_IXGRP: 0o10,
  S_IRWXO: 0o7,
  S_IROTH: 0o4,
  S_IWOTH: 0o2,
  S_IXOTH: 0o1,
};

function invalid(name: string, rule: string, value: unknown): Error {
  return support.coded(
    TypeError,
    "ERR_INVALID_ARG_VALUE",
    `The argument '${name}' ${rule}. Received ${JSON.stringify(value)}`,
  );
}

function path(value: any): string {
  let text = value;
  if (value instanceof Uint8Array) text = Buffer.from(value).toString();
  else if (typeof value?.href === "string") text = require("node:url").fileURLToPath(value);
  if (typeof text !== "string")
    throw support.wrongType("path", "of type string or an instance of Buffer or URL", value);
  if (text.includes("\0")) throw invalid("path", "must be a string, Uint8Array, or URL without null bytes", text);
  return text;
}

function descriptor(value: unknown): number {
  if (!Number.isInteger(value)) throw support.wrongType("fd", "of type number", value);
  return value as number;
}

/** The host's own standard streams are not the plugin's to open. */
const STANDARD = new Map([
  ["/dev/stdin", 0],
  ["/dev/stdout", 1],
  ["/dev/stderr", 2],
]);

/** A path, a descriptor or a FileHandle. */
function file(value: any): string | number {
  const given = typeof value === "number" ? value : typeof value?.fd === "number" ? value.fd : path(value);
  return STANDARD.get(given) ?? given;
}

function flags(value: string | number): number {
  if (typeof value === "number") return value;
  if (!/^(?:[xs]?[rwa]|[rwa][xs])\+?$/.test(value) || /rx|xr/.test(value)) throw invalid("flags", "is invalid", value);
  const has = (letter: string, bits: number) => (value.includes(letter) ? bits : 0);
  const access = value.includes("+") ? O.O_RDWR : value.includes("r") ? O.O_RDONLY : O.O_WRONLY;
  return (
    access |
    has("w", O.O_CREAT | O.O_TRUNC) |
    has("a", O.O_CREAT | O.O_APPEND) |
    has("x", O.O_EXCL) |
    has("s", O.O_SYNC)
  );
}

function mode(value: string | number): number {
  const bits = typeof value === "string" ? Number(`0o${value}`) : value;
  if (!Number.isInteger(bits) || bits < 0)
    throw invalid("mode", "must be a 32-bit unsigned integer or an octal string", value);
  return bits;
}

/** Seconds since the epoch. */
function time(value: Date | number | string): number {
  const seconds = value instanceof Date ? value.getTime() / 1000 : Number(value);
  if (!Number.isFinite(seconds)) throw support.wrongType("time", "an instance of Date or a time in seconds", value);
  return seconds;
}

/** A place in a file, or undefined for the current one. */
function position(value: unknown): number | undefined {
  return (typeof value === "number" || typeof value === "bigint") && value >= 0 ? Number(value) : undefined;
}

function options(value?: string | Options | null): Options {
  const given = typeof value === "string" ? { encoding: value } : (value ?? {});
  if (given.signal?.aborted) throw support.abortError(given.signal);
  return given;
}

export = { constants, descriptor, file, flags, mode, options, path, position, time };
