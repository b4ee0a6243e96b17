import host = require("plugfold:host");
import support = require("./support");

/** Node offers these only with the `node:` prefix. */
const PREFIXED = /^node:(?:sqlite|test|sea)$/;
const names = host.modules().filter((name) => name === "bun" || /^(?:node|bun):/.test(name));
const builtinModules = names.map((name) => (PREFIXED.test(name) ? name : name.replace(/^node:/, "")));

function createRequire(file: string | URL) {
  if (!/^(?:file:|\/)/.test(String(file))) {
    throw support.coded(
      TypeError,
      "ERR_INVALID_ARG_VALUE",
      `The argument 'filename' must be a file URL or an absolute path. Received ${file}`,
    );
  }
  return host.createRequire(String(file));
}

function Module(): never {
  return host.unsupported("new Module")();
}

const loaderInternals = support.lacking(
  "module",
  "SourceMap _debug _findPath _initPaths _load _nodeModulePaths _preloadModules _resolveFilename _resolveLookupPaths _stat " +
    "register runMain syncBuiltinESMExports wrap wrapper",
);

export = Object.assign(Module, loaderInternals, {
  Module,
  builtinModules,
  createRequire,
  isBuiltin: (name: string) => names.includes(name) || builtinModules.includes(name),
  findSourceMap: () => undefined,
  // The sandbox keeps a compile cache of its own, which a plugin does not control.
  enableCompileCache: () => ({ status: 3 }),
  flushCompileCache: () => undefined,
  getCompileCacheDir: () => undefined,
  constants: { compileCacheStatus: { FAILED: 0, ENABLED: 1, ALREADY_ENABLED: 2, DISABLED: 3 } },
  globalPaths: [],
  _cache: {},
  _extensions: {},
  _pathCache: {},
});
