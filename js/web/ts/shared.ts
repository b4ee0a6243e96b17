// Small helpers for every file of this layer.
import host = require("plugfold:host");

const INSPECT = Symbol.for("nodejs.util.inspect.custom");

/**
 * Gives a class the look of a web interface: a string tag and enumerable members. Its state is
 * private, so `shown` says what `console.log` prints: a list of getters, or a function.
 */
function webInterface<T extends object>(
  type: { name: string; prototype: T },
  shown?: string[] | ((self: T) => unknown),
): void {
  const { name, prototype } = type;
  for (const key of Object.getOwnPropertyNames(prototype)) {
    if (key !== "constructor") Object.defineProperty(prototype, key, { enumerable: true });
  }
  Object.defineProperty(prototype, Symbol.toStringTag, { value: name, configurable: true });
  if (!shown) return;
  function inspect(this: T, _depth: number, options: object): string {
    const view = Array.isArray(shown)
      ? Object.fromEntries(shown.map((key) => [key, Reflect.get(this, key)]))
      : shown?.(this);
    return `${name} ${require("node:util").inspect(view, options)}`;
  }
  Object.defineProperty(prototype, INSPECT, { value: inspect, configurable: true, writable: true });
}

type Pairs = { entries(): IteratorObject<[string, unknown]> };

/** A web interface whose iteration methods all follow from its `entries`. */
function pairInterface<T extends Pairs>(type: { name: string; prototype: T }): void {
  // Not `this.entries`, which a subclass may define by way of `keys`.
  const { entries } = type.prototype;
  Object.assign(type.prototype, {
    [Symbol.iterator]: entries,
    keys(this: Pairs) {
      return entries.call(this).map((pair) => pair[0]);
    },
    values(this: Pairs) {
      return entries.call(this).map((pair) => pair[1]);
    },
    forEach(this: Pairs, visit: (value: unknown, name: string, owner: Pairs) => void, self?: unknown) {
      for (const [name, value] of entries.call(this)) visit.call(self, value, name, this);
    },
    toJSON(this: Pairs) {
      const groups = Map.groupBy(entries.call(this), (pair) => pair[0]);
      return Object.fromEntries(
        groups
          .entries()
          .map(([name, pairs]) => [name, pairs.length > 1 ? pairs.map((pair) => pair[1]) : pairs[0]?.[1]]),
      );
    },
  });
  webInterface(type, (self) => (self as T & { toJSON(): unknown }).toJSON());
}

/** An error with Node's `code`. */
function coded(type: ErrorConstructor, code: string, message: string): Error & { code: string } {
  return Object.assign(new type(message), { code });
}

function wrongType(name: string, expected: string, actual: unknown): Error {
  const received = actual === null || actual === undefined ? String(actual) : `type ${typeof actual}`;
  return coded(TypeError, "ERR_INVALID_ARG_TYPE", `The "${name}" argument must be ${expected}. Received ${received}`);
}

function isBinary(value: unknown): value is ArrayBufferLike | ArrayBufferView {
  return ArrayBuffer.isView(value) || value instanceof ArrayBuffer || value instanceof SharedArrayBuffer;
}

/** The bytes of a buffer or view, not copied. */
function view(value: unknown, name = "data"): Uint8Array {
  if (!isBinary(value)) throw wrongType(name, "an ArrayBuffer, a typed array or a DataView", value);
  return ArrayBuffer.isView(value)
    ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
    : new Uint8Array(value);
}

function utf8(text: string): Uint8Array {
  return host.native<{ encode(text: string): Uint8Array }>("encoding").encode(text);
}

/** Decodes UTF-8 and drops a byte order mark. */
function fromUtf8(bytes: Uint8Array): string {
  return host.native<{ utf8(bytes: Uint8Array): string }>("encoding").utf8(bytes);
}

/** The bytes of a string, buffer or view. */
function bytesOf(value: unknown, encoding?: string | null, name = "data"): Uint8Array {
  if (isBinary(value)) return view(value);
  if (typeof value !== "string")
    throw wrongType(name, "of type string or an instance of Buffer, TypedArray, or DataView", value);
  return !encoding || encoding === "utf8" || encoding === "buffer"
    ? utf8(value)
    : Buffer.from(value, encoding as BufferEncoding);
}

function toBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

/** A Buffer, or text if an encoding is given. The common encodings do not load Buffer. */
function encoded(bytes: Uint8Array, encoding?: string | null): Buffer | string {
  if (encoding === "hex") return bytes.toHex();
  if (encoding === "base64") return bytes.toBase64();
  if (encoding === "base64url") return bytes.toBase64({ alphabet: "base64url", omitPadding: true });
  return encoding && encoding !== "buffer" ? toBuffer(bytes).toString(encoding as BufferEncoding) : toBuffer(bytes);
}

/** Joins chunks into a new array that owns its whole buffer. */
function concat(chunks: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const joined = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    joined.set(chunk, offset);
    offset += chunk.length;
  }
  return joined;
}

/** Exports that can be imported but throw when called. `names` is separated by white space. */
function lacking(owner: string, names: string): Record<string, (...args: unknown[]) => never> {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, host.unsupported(`${owner}.${name}`)]));
}

/** The callback form of a synchronous function. */
function withCallback<A extends unknown[], R>(run: (...args: A) => R): (...args: unknown[]) => void {
  return (...args) => {
    const callback = args.pop();
    if (typeof callback !== "function") throw wrongType("callback", "of type function", callback);
    let outcome: unknown[];
    try {
      outcome = [null, run(...(args as A))];
    } catch (error) {
      outcome = [error];
    }
    setImmediate(() => callback(...outcome));
  };
}

/** Lets a class be called without `new`, as Node's constructors can. */
function callable<T extends new (...args: never[]) => object>(type: T): T {
  return new Proxy(type, { apply: (target, _self, args) => Reflect.construct(target, args) });
}

/** Stands for a class in a file that loads when the class is first constructed, extended or examined. */
function deferredClass(load: () => new (...args: never[]) => object): object {
  // A bound function can be constructed, but has no `prototype` that the proxy would have to agree with.
  const proxy: object = new Proxy(Object.bind(null), {
    construct: (_stub, args, target) => Reflect.construct(load(), args, target === proxy ? load() : target),
    apply: (_stub, _self, args) => Reflect.construct(load(), args),
    get: (_stub, key) => Reflect.get(load(), key),
  });
  return proxy;
}

/** Throws outside the current call, so that a listener's error is reported as uncaught. */
function throwLater(error: unknown): void {
  queueMicrotask(() => {
    throw error;
  });
}

type Timer = { unref(): Timer; refresh(): void; close(): void };

/** A timer that keeps no script running. */
function quietTimer(callback: () => void, milliseconds: number): Timer {
  return (setTimeout(callback, milliseconds) as unknown as Timer).unref();
}

function ignore(): void {}

export = {
  webInterface,
  pairInterface,
  coded,
  wrongType,
  isBinary,
  view,
  utf8,
  fromUtf8,
  bytesOf,
  toBuffer,
  encoded,
  concat,
  lacking,
  withCallback,
  callable,
  deferredClass,
  throwLater,
  quietTimer,
  ignore,
};
