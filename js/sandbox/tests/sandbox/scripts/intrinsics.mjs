import { same } from "./check.mjs";

function make() {
  return new TypeError("bad");
}
const [header, frame] = make().stack.split("\n");
same(header, "TypeError: bad");
same(/^ {4}at .*intrinsics\.mjs:(4|6):\d+\)?$/.test(frame), true);

class Custom extends Error {
  constructor() {
    super("custom");
    Error.captureStackTrace(this, Custom);
  }
}
same(/^Error: custom\n {4}at .*intrinsics\.mjs:16:/.test(new Custom().stack), true);
same(Object.assign(new Error(), { stack: "mine" }).stack, "mine");

class Later extends Date {}
same([new Later(5) instanceof Date, new Later() instanceof Later, new Date().constructor === Date], [true, true, true]);
same([new Date(0).toISOString(), typeof Date(), Date.name], ["1970-01-01T00:00:00.000Z", "string", "Date"]);
same(Math.abs(performance.timeOrigin + performance.now() - Date.now()) < 5000, true);
performance.mark("a", { startTime: 2 });
performance.mark("b", { startTime: 7 });
same(performance.measure("between", "a", "b").duration, 5);
same(Math.random() < 1 && Math.random() !== Math.random(), true);
same(global === globalThis, true);
same("a-12".replace(/(\d+)/, "") + RegExp.$1 + RegExp.leftContext, "a-12a-");
same([0, 1].map((value) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, value, 1)), ["timed-out", "not-equal"]);

const weak = new WeakRef({ alive: true });
await 0;
same([weak.deref()?.alive, weak instanceof WeakRef, WeakRef.name], [true, true, "WeakRef"]);

const [holder, usual] = [{}, Error.prepareStackTrace];
Error.prepareStackTrace = (_, sites) => sites;
Error.captureStackTrace(holder);
const [site] = holder.stack;
Error.prepareStackTrace = usual;
same([site.isEval(), site.getThis(), /intrinsics\.mjs:\d+/.test(`${site}`)], [false, undefined, true]);
