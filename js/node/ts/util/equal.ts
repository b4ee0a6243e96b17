// Deep comparison, for `assert`, `util` and `Bun.deepEquals`.
import types = require("./types");

/** `partial` lets the left side hold more than the right. `values` overlooks prototypes and undefined properties. */
type Mode = "strict" | "loose" | "partial" | "values";

function equal(left: any, right: any, mode: Mode, parents: [object, object][] = []): boolean {
  if (Object.is(left, right)) return true;
  const [leftIsObject, rightIsObject] = [left, right].map((side) => typeof side === "object" && side !== null);
  // oxlint-disable-next-line eqeqeq -- Coercion is what the loose mode means.
  if (!leftIsObject || !rightIsObject) return mode === "loose" && leftIsObject === rightIsObject && left == right;
  if (parents.some(([a, b]) => a === left && b === right)) return true;
  if (mode === "strict" && Object.getPrototypeOf(left) !== Object.getPrototypeOf(right)) return false;
  if (Object.prototype.toString.call(left) !== Object.prototype.toString.call(right)) return false;

  const inside: [object, object][] = [...parents, [left, right]];
  const same = (a: unknown, b: unknown) => equal(a, b, mode, inside);
  const fits = (a: number, b: number) => (mode === "partial" ? a >= b : a === b);
  if (types.isDate(left) || types.isBoxedPrimitive(left)) {
    if (!Object.is(left.valueOf(), right.valueOf())) return false;
  } else if (types.isRegExp(left) || left instanceof Error || left[Symbol.toStringTag] === "URL") {
    if (String(left) !== String(right) || !same(left.cause, right.cause)) return false;
  } else if (types.isMap(left) || types.isSet(left)) {
    if (!fits(left.size, right.size) || !pairUp([...left], [...right], same)) return false;
  } else if (types.isAnyArrayBuffer(left)) {
    return same(new Uint8Array(left), new Uint8Array(right));
  } else if (types.isDataView(left)) {
    return same(
      ...([left, right].map((view) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength)) as [
        object,
        object,
      ]),
    );
  } else if (Array.isArray(left)) {
    if (!fits(left.length, right.length)) return false;
    if (mode === "partial") return pairUp([...left], right, same);
  }

  const keysOf = (side: any) =>
    Reflect.ownKeys(side).filter(
      (key) =>
        Object.prototype.propertyIsEnumerable.call(side, key) &&
        (mode !== "loose" || typeof key === "string") &&
        (mode !== "values" || side[key] !== undefined),
    );
  const keys = keysOf(right);
  return (
    fits(keysOf(left).length, keys.length) &&
    keys.every((key) => Object.hasOwn(left, key) && same(left[key], right[key]))
  );
}

/** Whether each wanted item has a match of its own in `pool`, which this uses up. */
function pairUp(pool: unknown[], wanted: unknown[], same: (a: unknown, b: unknown) => boolean): boolean {
  return wanted.every((item) => {
    const index = pool.findIndex((candidate) => same(candidate, item));
    return index >= 0 && pool.splice(index, 1).length > 0;
  });
}

export = equal;
