// The operating system's numbers, and its failures as Node reports them.
import host = require("plugfold:host");
import support = require("./support");

type Numbers = Record<string, number>;

interface Ops {
  signals(): Numbers;
  errnos(): Numbers;
  openFlags(): Numbers;
  /** The name and description of an error number. */
  describe(errno: number): [string, string];
}

const ops = host.native<Ops>("system");
const tables = support.lazily({}, { signals: ops.signals, errno: ops.errnos, open: ops.openFlags });

/** Gives a failed op's error Node's message and fields. Errors that carry no number pass through. */
function explain(error: any, syscall: string, path?: string, dest?: string): Error {
  if (typeof error?.errno !== "number") return error;
  const [code, text] = ops.describe(Math.abs(error.errno));
  const where = (path === undefined ? "" : ` '${path}'`) + (dest === undefined ? "" : ` -> '${dest}'`);
  const explained = Object.assign(new Error(`${code}: ${text}, ${syscall}${where}`), {
    errno: -Math.abs(error.errno),
    code,
    syscall,
  });
  return Object.assign(explained, path === undefined ? {} : { path }, dest === undefined ? {} : { dest });
}

function attempt<T>(syscall: string, op: () => T, path?: string): T {
  try {
    return op();
  } catch (error) {
    throw explain(error, syscall, path);
  }
}

function failure(code: string, syscall: string, path?: string, dest?: string): Error {
  return explain({ errno: tables.errno[code] }, syscall, path, dest);
}

function signalNumber(signal: string | number): number {
  const number = typeof signal === "number" ? signal : tables.signals[String(signal).toUpperCase()];
  if (number === undefined) throw support.coded(TypeError, "ERR_UNKNOWN_SIGNAL", `Unknown signal: ${signal}`);
  return number;
}

function signalName(number: number): string {
  return Object.keys(tables.signals).find((name) => tables.signals[name] === number) ?? `SIG${number}`;
}

export = { attempt, describe: ops.describe, explain, failure, signalName, signalNumber, tables };
