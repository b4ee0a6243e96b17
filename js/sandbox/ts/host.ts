// What the files of every layer use to reach the sandbox.

type Origin = "uncaughtException" | "unhandledRejection";

interface HostOps {
  /** The name of the plugin in this sandbox. */
  plugin: string;
  /** The names of all modules that layers supply, such as `node:fs`. */
  modules(): string[];
  /** Node's `ref` and `unref`, for a promise that an op returned. */
  hold(promise: Promise<unknown>, held: boolean): void;
  /** Runs a callback after the current code and before promise jobs. */
  nextTick(callback: () => void): void;
  /** Sets the one listener for errors that nothing caught. It returns true if it has dealt with one. */
  onUncaught(listener: (error: unknown, origin: Origin, promise?: Promise<unknown>) => boolean): void;
  /** Sets the one listener that runs just before the sandbox is unloaded. */
  onExit(listener: () => void): void;
  /** The `require` of a file, given as a path or a `file:` URL. It loads ES modules too. */
  createRequire(file: string): Require;
  /** `import(specifier)` as if written in `file`. */
  importFrom(file: string, specifier: string): Promise<unknown>;
  /** Treats an error as uncaught, without unwinding. */
  report(error: unknown): void;
  /** Ends the sandbox. No `catch` or `finally` runs. */
  exit(code: number): never;
}

const tables = new Map<string, unknown>();
const stubs = new WeakSet<object>();

/** A layer's table of native functions, built on first use. */
function native<T>(name: string): T {
  if (!tables.has(name)) tables.set(name, module.natives(name));
  return tables.get(name) as T;
}

const ops = native<HostOps>("host");

/** Stands for an API that plugfold lacks. Calling or constructing it throws. */
function unsupported(api: string): (...args: unknown[]) => never {
  function stub(): never {
    const error = new Error(`${api} is not supported by plugfold (used by ${ops.plugin})`);
    throw Object.assign(error, { code: "ERR_NOT_IMPLEMENTED" });
  }
  stubs.add(stub);
  return stub;
}

/** Whether a value was made by `unsupported`. */
const isUnsupported = (value: unknown): boolean => stubs.has(value as object);

/** Makes a callback run in the `AsyncLocalStorage` context of the moment it was passed here. */
const context = { bind: <F extends (...args: never[]) => unknown>(callback: F): F => callback };

const nextTick = (callback: () => void): void => ops.nextTick(context.bind(callback));

export = { ...ops, nextTick, native, unsupported, isUnsupported, context };
