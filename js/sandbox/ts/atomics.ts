// `Atomics.wait`, which scripts use to sleep. A sandbox has one thread, so nothing can end the wait early.

import host = require("./host");

const clock = host.native<{ sleep(milliseconds: number): void }>("clock");

function wait(array: Int32Array, index: number, value: number, timeout = Infinity): "not-equal" | "timed-out" {
  if (!(array.buffer instanceof SharedArrayBuffer)) throw new TypeError("Atomics.wait needs a shared typed array");
  if (Atomics.load(array, index) !== value) return "not-equal";
  clock.sleep(Math.max(timeout, 0));
  return "timed-out";
}

export = { wait };
