// Helpers that most modules of this layer share.
import host = require("plugfold:host");

/** An error with one of Node's `code` values. */
function coded(Kind: new (message: string) => Error, code: string, message: string): Error & { code: string } {
  return Object.assign(new Kind(message), { code });
}

function wrongType(name: string, expected: string, value: unknown): Error {
  const received = value === null || value === undefined ? String(value) : `type ${typeof value}`;
  return coded(TypeError, "ERR_INVALID_ARG_TYPE", `The "${name}" argument must be ${expected}. Received ${received}`);
}

function outOfRange(name: string, range: string, value: unknown): Error {
  return coded(
    RangeError,
    "ERR_OUT_OF_RANGE",
    `The value of "${name}" is out of range. It must be ${range}. Received ${value}`,
  );
}

function abortError(signal?: AbortSignal): Error {
  const error = coded(Error, "ABORT_ERR", "The operation was aborted");
  return Object.assign(error, { name: "AbortError", cause: signal?.reason });
}

function needString(name: string, value: unknown): string {
  if (typeof value !== "string") throw wrongType(name, "of type string", value);
  return value;
}

function needFunction<T>(name: string, value: T): T {
  if (typeof value !== "function") throw wrongType(name, "of type function", value);
  return value;
}

/** Calls `listener` when `signal` aborts, or now if it has. The result stops listening. */
function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  else signal?.addEventListener("abort", listener, { once: true });
  return () => signal?.removeEventListener("abort", listener);
}

/** Exports that can be imported, and that throw when called. `names` is separated by spaces. */
function lacking(owner: string, names: string): Record<string, unknown> {
  return Object.fromEntries(names.split(" ").map((name) => [name, host.unsupported(`${owner}.${name}`)]));
}

/** Adds properties that are computed when first read. */
function lazily<T extends object, P extends Record<string, () => unknown>>(target: T, loaders: P) {
  for (const key of Object.keys(loaders)) {
    const set = (value: unknown) => {
      Object.defineProperty(target, key, { value, writable: true, enumerable: true, configurable: true });
      return value;
    };
    Object.defineProperty(target, key, { get: () => set(loaders[key]()), set, enumerable: true, configurable: true });
  }
  return target as T & { [K in keyof P]: ReturnType<P[K]> };
}

/** Stands in for a function or class until it is used. `import * as` reads every export, so a getter would load it. */
function deferred<T>(load: () => T): T {
  let loaded: Function | undefined;
  const real = () => (loaded ??= load() as Function);
  // A bound function can be constructed, and has no fixed `prototype` that the proxy would have to report.
  const standIn: Function = new Proxy(function () {}.bind(null), {
    apply: (_, self, args) => Reflect.apply(real(), self, args),
    construct: (_, args, derived) => Reflect.construct(real(), args, derived === standIn ? real() : derived),
    get: (_, key) => Reflect.get(real(), key),
  });
  return standIn as T;
}

/** Lets old code subclass with `Base.call(this, options)`, and call a class without `new`. */
function callable<T extends new (...args: any[]) => object>(
  Class: T,
  init: (self: InstanceType<T>, ...args: any[]) => void,
): T {
  const wrapper = new Proxy(Class, {
    apply: (_, self, args) => (self instanceof Class ? init(self as InstanceType<T>, ...args) : new Class(...args)),
  });
  Class.prototype.constructor = wrapper;
  return wrapper;
}

function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

function nextTick(callback: Function, ...args: unknown[]): void {
  needFunction("callback", callback);
  host.nextTick(() => callback(...args));
}

export = {
  abortError,
  bytesOf,
  callable,
  coded,
  deferred,
  lacking,
  lazily,
  needFunction,
  needString,
  nextTick,
  onAbort,
  outOfRange,
  wrongType,
};
