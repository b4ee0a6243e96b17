import host = require("plugfold:host");
import support = require("./support");
import format = require("./util/format");

const inspect = () => require<typeof import("./util/inspect")>("./util/inspect");
const system = () => require<typeof import("./system")>("./system");
const custom = Symbol.for("nodejs.util.promisify.custom");

function promisify(original: Function): Function {
  const given = Reflect.get(support.needFunction("original", original), custom);
  if (given) return given;
  function promised(this: unknown, ...args: unknown[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      original.call(this, ...args, (error: unknown, value: unknown) => (error ? reject(error) : resolve(value)));
    });
  }
  return Object.defineProperties(promised, { [custom]: { value: promised }, name: { value: original.name } });
}

function callbackify(original: (...args: unknown[]) => Promise<unknown>): Function {
  support.needFunction("original", original);
  return function (this: unknown, ...args: unknown[]): void {
    const callback = support.needFunction("callback", args.pop() as Function).bind(this);
    const falsy = (reason: unknown) =>
      Object.assign(support.coded(Error, "ERR_FALSY_VALUE_REJECTION", "Promise was rejected with falsy value"), {
        reason,
      });
    original.apply(this, args).then(
      (value) => support.nextTick(callback, null, value),
      (error) => support.nextTick(callback, error || falsy(error)),
    );
  };
}

function debuglog(section: string, ready?: (log: Function) => void): Function {
  const patterns = (process.env.NODE_DEBUG ?? "")
    .split(/[\s,]+/)
    .map((each) => each.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*"));
  const enabled = new RegExp(`^(?:${patterns.join("|")})$`, "i").test(section);
  const log = (...args: unknown[]) => {
    const first = ready;
    ready = undefined;
    first?.(log);
    if (enabled) console.error(`${section.toUpperCase()} ${process.pid}: ${format({}, args)}`);
  };
  return Object.assign(log, { enabled });
}

function deprecate(original: Function, message: string, code?: string): Function {
  let warned = false;
  const warn = () => {
    if (!warned) process.emitWarning(message, "DeprecationWarning", code);
    warned = true;
  };
  return new Proxy(original, {
    apply: (target, self, args) => (warn(), Reflect.apply(target, self, args)),
    construct: (target, args, derived) => (warn(), Reflect.construct(target, args, derived)),
  });
}

function inherits(child: Function, parent: Function): void {
  Object.defineProperty(child, "super_", {
    value: support.needFunction("superCtor", parent),
    writable: true,
    configurable: true,
  });
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

function styleText(styles: string | string[], text: string, options: { validateStream?: boolean } = {}): string {
  const styled = [styles].flat().reduceRight(
    (inner, style) => {
      const codes = inspect().colors[style];
      if (!codes)
        throw support.coded(
          TypeError,
          "ERR_INVALID_ARG_VALUE",
          `The argument 'format' is not a known style. Received '${style}'`,
        );
      return `\x1b[${codes[0]}m${inner}\x1b[${codes[1]}m`;
    },
    support.needString("text", text),
  );
  // A plugin's output is never a terminal.
  return options.validateStream === false || process.env.FORCE_COLOR ? styled : text;
}

function parseEnv(text: string): Record<string, string> {
  const lines = text.matchAll(/^[^\S\n]*(?:export\s+)?([\w.-]+)[ \t]*=[ \t]*(?:(["'`])([^]*?)\2|([^#\r\n]*))/gm);
  const value = (mark?: string, quoted = "", bare = "") =>
    mark === '"' ? quoted.replaceAll("\\n", "\n") : mark ? quoted : bare.trim();
  return Object.fromEntries(Array.from(lines, ([, name, mark, quoted, bare]) => [name, value(mark, quoted, bare)]));
}

function getCallSites(count = 10): object[] {
  const frames = new Error().stack!.matchAll(/^\s+at (?:(.*?) \()?(.*?):(\d+):(\d+)\)?$/gm);
  const sites = Array.from(frames, ([, name = "", scriptName, line, column]) => ({
    functionName: name === "<anonymous>" ? "" : name,
    scriptName,
    lineNumber: Number(line),
    columnNumber: Number(column),
  }));
  return sites.slice(1, count + 1);
}

const typed = (type: string) => (value: unknown) => typeof value === type;

const util = {
  ...support.lacking(
    "util",
    "MIMEParams MIMEType _errnoException convertProcessSignalToExitCode diff getSystemErrorMap setTraceSigInt",
  ),
  callbackify,
  debuglog,
  deprecate,
  getCallSites,
  inherits,
  parseEnv,
  styleText,
  debug: debuglog,
  promisify: Object.assign(promisify, { custom }),
  format: (...args: unknown[]) => format({}, args),
  formatWithOptions: (options: object, ...args: unknown[]) => format(options, args),
  log: (...args: unknown[]) => console.log("%s - %s", new Date().toISOString(), format({}, args)),
  isDeepStrictEqual: (left: unknown, right: unknown) =>
    require<typeof import("./util/equal")>("./util/equal")(left, right, "strict"),
  aborted: (signal: AbortSignal) => new Promise<void>((resolve) => void support.onAbort(signal, resolve)),
  getSystemErrorName: (errno: number) => system().describe(-errno)[0],
  getSystemErrorMessage: (errno: number) => system().describe(-errno)[1],
  stripVTControlCharacters: (text: string) =>
    host.native<{ stripAnsi(text: string): string }>("strings").stripAnsi(support.needString("str", text)),
  toUSVString: (value: unknown) => String(value).toWellFormed(),
  _extend: (target: object, source: object) => Object.assign(target, source),
  isArray: Array.isArray,
  isBoolean: typed("boolean"),
  isFunction: typed("function"),
  isNumber: typed("number"),
  isString: typed("string"),
  isSymbol: typed("symbol"),
  isUndefined: typed("undefined"),
  isBuffer: (value: unknown) => Buffer.isBuffer(value),
  isDate: (value: unknown) => value instanceof Date,
  isError: (value: unknown) => value instanceof Error,
  isRegExp: (value: unknown) => value instanceof RegExp,
  isNull: (value: unknown) => value === null,
  isNullOrUndefined: (value: unknown) => value === null || value === undefined,
  isObject: (value: unknown) => typeof value === "object" && value !== null,
  isPrimitive: (value: unknown) => Object(value) !== value,
};

export = support.lazily(util, {
  inspect,
  parseArgs: () => require("./util/arguments"),
  types: () => require("./util/types"),
  TextDecoder: () => TextDecoder,
  TextEncoder: () => TextEncoder,
});
