import host = require("plugfold:host");

type Test = (value: unknown) => boolean;

const tagOf = (value: unknown) => (Object(value) === value ? Object.prototype.toString.call(value).slice(8, -1) : "");
const tagged =
  (...tags: string[]): Test =>
  (value) =>
    tags.includes(tagOf(value));
const typedName = Object.getOwnPropertyDescriptor(
  Object.getPrototypeOf(Uint8Array.prototype),
  Symbol.toStringTag,
)!.get!;

/** A tag can be forged or inherited, so this tries a method that only the real thing accepts. */
function branded(Class: Function, member: string): Test {
  const { get, value: method } = Object.getOwnPropertyDescriptor(Class.prototype, member)!;
  return (value) => {
    if (!(value instanceof Class)) return false;
    try {
      (get ?? method).call(value);
      return true;
    } catch {
      return false;
    }
  };
}

const boxes = {
  isBigIntObject: branded(BigInt, "valueOf"),
  isBooleanObject: branded(Boolean, "valueOf"),
  isNumberObject: branded(Number, "valueOf"),
  isStringObject: branded(String, "valueOf"),
  isSymbolObject: branded(Symbol, "valueOf"),
};
const TYPED = "BigInt64 BigUint64 Float16 Float32 Float64 Int8 Int16 Int32 Uint8 Uint8Clamped Uint16 Uint32".split(" ");

export = {
  ...boxes,
  ...Object.fromEntries(
    TYPED.map((kind) => [`is${kind}Array`, (value: unknown) => typedName.call(value) === `${kind}Array`]),
  ),
  isAnyArrayBuffer: tagged("ArrayBuffer", "SharedArrayBuffer"),
  isArgumentsObject: tagged("Arguments"),
  isArrayBuffer: branded(ArrayBuffer, "byteLength"),
  isArrayBufferView: ArrayBuffer.isView,
  isAsyncFunction: tagged("AsyncFunction", "AsyncGeneratorFunction"),
  isBoxedPrimitive: (value: unknown) => Object.values(boxes).some((test) => test(value)),
  isCryptoKey: tagged("CryptoKey"),
  isDataView: tagged("DataView"),
  isDate: branded(Date, "getTime"),
  isEventTarget: (value: unknown) => value instanceof EventTarget,
  // Only native addons make these.
  isExternal: () => false,
  isGeneratorFunction: tagged("GeneratorFunction", "AsyncGeneratorFunction"),
  isGeneratorObject: tagged("Generator", "AsyncGenerator"),
  isKeyObject: tagged("KeyObject"),
  isMap: branded(Map, "size"),
  isMapIterator: tagged("Map Iterator"),
  isModuleNamespaceObject: tagged("Module"),
  isNativeError: tagged("Error"),
  isPromise: (value: unknown) => value instanceof Promise,
  isProxy: (value: unknown): boolean => host.native<{ isProxy: Test }>("strings").isProxy(value),
  isRegExp: tagged("RegExp"),
  isSet: branded(Set, "size"),
  isSetIterator: tagged("Set Iterator"),
  isSharedArrayBuffer: tagged("SharedArrayBuffer"),
  isTypedArray: (value: unknown) => typedName.call(value) !== undefined,
  isWeakMap: branded(WeakMap, "has"),
  isWeakSet: branded(WeakSet, "has"),
};
