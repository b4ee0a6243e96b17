// Each file operation is written once, as a generator of system calls. These drivers give it Node's three styles.
import host = require("plugfold:host");
import support = require("../support");
import type { Call, Steps } from "./types";

interface Ops {
  call(op: string, args: unknown[]): unknown;
  start(op: string, args: unknown[]): Promise<unknown>;
}

const ops = host.native<Ops>("fs");
/** A step that is no system call: it waits for its argument where the style allows waiting. */
const AWAIT = "await";

function explain(error: unknown, [, , syscall, path, dest]: Call): Error {
  return require<typeof import("../system")>("../system").explain(
    error,
    syscall,
    typeof path === "string" ? path : undefined,
    dest,
  );
}

function runSync<T>(steps: Steps<T>): T {
  let step = steps.next();
  while (!step.done) {
    let result: unknown;
    try {
      const [op, args] = step.value;
      result = op === AWAIT ? args[0] : ops.call(op, args);
    } catch (error) {
      step = steps.throw(explain(error, step.value));
      continue;
    }
    step = steps.next(result);
  }
  return step.value;
}

async function runAsync<T>(steps: Steps<T>): Promise<T> {
  let step = steps.next();
  while (!step.done) {
    let result: unknown;
    try {
      const [op, args] = step.value;
      result = await (op === AWAIT ? args[0] : ops.start(op, args));
    } catch (error) {
      step = steps.throw(explain(error, step.value));
      continue;
    }
    step = steps.next(result);
  }
  return step.value;
}

/** Moves the callback to a tick of its own, where a throw is an uncaught error. */
function runWithCallback<T>(steps: Steps<T>, callback: Function, results: (value: T) => unknown[]): void {
  support.needFunction("cb", callback);
  runAsync(steps).then(
    (value) => support.nextTick(callback, null, ...results(value)),
    (error) => support.nextTick(callback, error),
  );
}

export = { runAsync, runSync, runWithCallback };
