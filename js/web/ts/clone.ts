// structuredClone.
type Seen = Map<unknown, unknown>;

const ERRORS: Record<string, ErrorConstructor> = {
  EvalError,
  RangeError,
  ReferenceError,
  SyntaxError,
  TypeError,
  URIError,
};
const UNCLONEABLE = new Set([
  "Promise",
  "WeakMap",
  "WeakSet",
  "WeakRef",
  "Symbol",
  "Generator",
  "AsyncGenerator",
  "URL",
  "ReadableStream",
  "WritableStream",
  "MessagePort",
]);
const IMMUTABLE = new Set(["Blob", "File", "CryptoKey", "SharedArrayBuffer"]);
/** Set by `markAsUncloneable` of node:worker_threads. */
const MARKED = Symbol.for("plugfold.uncloneable");

const refuse = (what: string): DOMException => new DOMException(`${what} could not be cloned.`, "DataCloneError");
const tagOf = (value: object): string => Object.prototype.toString.call(value).slice(8, -1);

function structuredClone<T>(value: T, options?: { transfer?: Iterable<object> }): T {
  const moved = [...(options?.transfer ?? [])];
  // A port moves by identity, since both ends live in one sandbox.
  const seen: Seen = new Map(moved.filter((item) => !(item instanceof ArrayBuffer)).map((item) => [item, item]));
  const copy = clone(value, seen) as T;
  for (const item of moved) if (item instanceof ArrayBuffer) item.transfer(0);
  return copy;
}

function clone(value: unknown, seen: Seen): unknown {
  if (typeof value !== "object") {
    if (typeof value === "function" || typeof value === "symbol") throw refuse(`A ${typeof value}`);
    return value;
  }
  if (value === null) return null;
  const known = seen.get(value);
  if (known) return known;
  if (Object.hasOwn(value, MARKED)) throw refuse("A marked object");
  const isArray = Array.isArray(value);
  if (!isArray && Object.getPrototypeOf(value) !== Object.prototype) {
    const special = cloneBuiltIn(value, seen);
    if (special) return special;
  }
  const copy = (isArray ? Object.assign([], { length: value.length }) : {}) as Record<string, unknown>;
  seen.set(value, copy);
  for (const key of Object.keys(value)) {
    let field = (value as Record<string, unknown>)[key];
    if (typeof field !== "string" && typeof field !== "number") field = clone(field, seen);
    if (key === "__proto__")
      Object.defineProperty(copy, key, { value: field, enumerable: true, writable: true, configurable: true });
    else copy[key] = field;
  }
  return copy;
}

/** Gives nothing for an instance of an ordinary class, which is copied as a plain object. */
function cloneBuiltIn(value: object, seen: Seen): object | undefined {
  const keep = <T>(copy: T): T => (seen.set(value, copy), copy);
  if (value instanceof Date) return keep(new Date(value.getTime()));
  if (value instanceof RegExp) return keep(new RegExp(value.source, value.flags));
  if (value instanceof ArrayBuffer) return keep(value.slice(0));
  if (value instanceof DOMException) return keep(new DOMException(value.message, value.name));
  if (value instanceof Map) {
    const copy = keep(new Map());
    for (const [key, item] of value) copy.set(clone(key, seen), clone(item, seen));
    return copy;
  }
  if (value instanceof Set) {
    const copy = keep(new Set());
    for (const item of value) copy.add(clone(item, seen));
    return copy;
  }
  if (value instanceof Error) {
    const copy = keep(new (ERRORS[value.name] ?? Error)(value.message));
    const hidden = { writable: true, configurable: true };
    if ("cause" in value) Object.defineProperty(copy, "cause", { ...hidden, value: clone(value.cause, seen) });
    return Object.defineProperty(copy, "stack", { ...hidden, value: value.stack });
  }
  const tag = tagOf(value);
  if (ArrayBuffer.isView(value)) {
    const length = "length" in value ? value.length : value.byteLength;
    return keep(Reflect.construct(Reflect.get(globalThis, tag), [clone(value.buffer, seen), value.byteOffset, length]));
  }
  if (["Number", "String", "Boolean", "BigInt"].includes(tag)) return keep(Object(value.valueOf()));
  if (UNCLONEABLE.has(tag)) throw refuse(`A ${tag}`);
  return IMMUTABLE.has(tag) ? value : undefined;
}

export = { structuredClone };
