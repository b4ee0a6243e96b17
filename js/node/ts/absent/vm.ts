import support = require("../support");

export = {
  ...support.lacking(
    "vm",
    "Module Script SourceTextModule SyntheticModule compileFunction createContext createScript measureMemory runInContext runInNewContext",
  ),
  constants: {},
  isContext: () => false,
  // oxlint-disable-next-line no-eval -- Running text in the global scope is this function's job.
  runInThisContext: (code: string): unknown => globalThis.eval(code),
};
