// Hashes, ciphers and compressors are streams too, but few callers use them so.

/**
 * A base class that turns an instance into a node:stream Transform when something reads a
 * member that the subclass lacks. The subclass defines `_transform` and `_flush`.
 */
function LazyTransform(): void {}

const started = new WeakSet<object>();
const base = (): { prototype: object; call(self: object): void } => require("node:stream").Transform;

LazyTransform.prototype = new Proxy(
  {},
  {
    getPrototypeOf: () => base().prototype,
    get(_target, key, self: object) {
      // `await` looks for `then`, and a prototype is no stream.
      if (key === "then" || key in Object.prototype || Object.hasOwn(self, "constructor"))
        return Reflect.get(Object.prototype, key, self);
      if (started.has(self)) return Reflect.get(base().prototype, key, self);
      started.add(self);
      base().call(self);
      return Reflect.get(self, key);
    },
  },
);

type Done = (error?: unknown, output?: unknown) => void;

/** Completes a `_transform` or `_flush` with what `step` returns or throws. */
function settle(done: Done, step: () => unknown): void {
  let output: unknown;
  try {
    output = step();
  } catch (error) {
    return done(error);
  }
  done(null, output instanceof Uint8Array && output.length ? output : undefined);
}

export = { LazyTransform: LazyTransform as unknown as new () => object, settle };
