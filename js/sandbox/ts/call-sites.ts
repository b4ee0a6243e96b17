// The methods of V8's call sites that QuickJS lacks. This loads with the first file that names `Error.prepareStackTrace`.

interface CallSite {
  getFileName(): string | null;
  getFunctionName(): string | null;
  getLineNumber(): number;
  getColumnNumber(): number;
}

const errors = Error as { prepareStackTrace?: (error: Error, sites: CallSite[]) => unknown };
const { prepareStackTrace } = errors;
errors.prepareStackTrace = (_, sites) => Object.getPrototypeOf(sites[0]);
const prototype = new Error().stack as unknown as object;
errors.prepareStackTrace = prepareStackTrace;

// QuickJS records no receiver, so each frame looks like a plain call in strict code.
Object.assign(prototype, {
  getThis: () => undefined,
  getTypeName: () => null,
  getMethodName: () => null,
  getEvalOrigin: () => undefined,
  getPromiseIndex: () => null,
  isAsync: () => false,
  isEval: () => false,
  isPromiseAll: () => false,
  isToplevel: () => true,
  getScriptNameOrSourceURL(this: CallSite) {
    return this.getFileName();
  },
  toString(this: CallSite) {
    const file = this.getFileName();
    const place = file ? `${file}:${this.getLineNumber()}:${this.getColumnNumber()}` : "native";
    return `${this.getFunctionName() ?? "<anonymous>"} (${place})`;
  },
});

export = {};
