import support = require("../support");

export = {
  ...support.lacking(
    "bun:ffi",
    "CFunction CString JSCallback cc dlopen linkSymbols native ptr read toArrayBuffer toBuffer viewSource",
  ),
  // Plugins build their tables of symbols first, and reach the refusal in `dlopen`.
  FFIType: new Proxy({}, { get: (_, name) => name }),
  suffix: process.platform === "darwin" ? "dylib" : "so",
};
