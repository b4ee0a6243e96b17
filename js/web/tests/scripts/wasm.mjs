import assert from "node:assert/strict";
import { sample } from "./modules.mjs";
import { same, test } from "./support.mjs";

const module = new WebAssembly.Module(sample);
const instance = (back) => new WebAssembly.Instance(module, { env: { back } }).exports;

await test("calls go both ways, and nest", () => {
  const exports = instance((n) => (n ? exports.relay(n - 1) : 10));
  same([exports.relay(3), exports.twice(2n ** 62n)], [14, -(2n ** 63n)]);
  assert.ok(exports.pass(module) === module && exports.pass(null) === null && exports.pass(undefined) === undefined);
  assert.throws(() => instance(() => assert.fail("from the import")).relay(0), /from the import/);
});

await test("memory is shared, and its old buffer is detached when it grows", () => {
  const { memory, load, grow } = instance(Number);
  const before = memory.buffer;
  new Uint8Array(before)[7] = 42;
  same([load(7), memory.buffer === before, grow(100), before.byteLength], [42, true, 1, 0]);
  same([new Uint8Array(memory.buffer)[7], memory.buffer.byteLength], [42, 101 << 16]);
  assert.throws(() => load(-1), WebAssembly.RuntimeError);
});

await test("objects made on their own", () => {
  const table = new WebAssembly.Table({ element: "anyfunc", initial: 1 });
  table.grow(1, instance(Number).relay);
  same([table.length, table.get(0), table.get(1)(1)], [2, null, 2]);
  const global = new WebAssembly.Global({ value: "f64", mutable: true });
  global.value += 1.5;
  same(global.value, 1.5);
  assert.throws(() => new WebAssembly.Memory({ initial: 1, maximum: 1 }).grow(1), RangeError);
});

await test("bad input", async () => {
  same([WebAssembly.validate(sample), WebAssembly.validate(sample.subarray(0, -1))], [true, false]);
  assert.throws(() => new WebAssembly.Module(Uint8Array.of(1)), WebAssembly.CompileError);
  await assert.rejects(WebAssembly.instantiate(sample, { env: {} }), WebAssembly.LinkError);
});
