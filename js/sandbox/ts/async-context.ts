// Carries a value across `await`, `then`, timers and ticks.
//
// QuickJS has no hook that fires when an `await` resumes. But jobs run in the order they were queued, so a job queued
// just ahead of the resumption can set the value. There are two moments to queue one: awaiting a promise reads its
// `constructor`, and awaiting anything else makes a new promise and fulfils it.

import host = require("./host");

type Frame = ReadonlyMap<object, unknown> | undefined;
type Callable = (...args: never[]) => unknown;

const ops = host.native<{ watch(created: (promise: object) => void, fulfilled: (promise: object) => void): void }>(
  "promises",
);
const { nextTick } = host.native<{ nextTick(callback: () => void): void }>("host");

let current: Frame;
let installed = false;
let resetQueued = false;
/** Set while the promise machinery is used for something that is not an `await`. */
let internal = false;

function reset(): void {
  current = undefined;
  resetQueued = false;
}

/** Sets the frame until another is set or the jobs run out. */
function enter(frame: Frame): void {
  current = frame;
  if (frame && !resetQueued) {
    resetQueued = true;
    // A tick queued from a job runs after every job.
    queueMicrotask(() => nextTick(reset));
  }
}

function within<R>(frame: Frame, callback: Callable, self: unknown, args: unknown[]): R {
  const outer = current;
  current = frame;
  try {
    return Reflect.apply(callback, self, args);
  } finally {
    current = outer;
  }
}

function bind<F>(callback: F, frame: Frame = current): F {
  if (typeof callback !== "function") return callback;
  return function (this: unknown, ...args: unknown[]) {
    return within(frame, callback as Callable, this, args);
  } as F;
}

function quietly<R>(method: Function, self: unknown, args: unknown[]): R {
  const outer = internal;
  internal = true;
  try {
    return Reflect.apply(method, self, args);
  } finally {
    internal = outer;
  }
}

/** Starts following promises, which slows every one of them a little. */
function install(): void {
  if (installed) return;
  installed = true;
  const [Native, enqueue, born] = [Promise, queueMicrotask, new WeakMap<object, Frame>()];
  const { then } = Native.prototype;
  const { resolve } = Native;

  Object.defineProperty(Native.prototype, "constructor", {
    get(this: object): unknown {
      if (!internal && Object.getPrototypeOf(this) === Native.prototype) {
        const resume = enter.bind(undefined, current);
        quietly(then, this, [resume, resume]);
      }
      return Native;
    },
    set(this: object, value: unknown) {
      Object.defineProperty(this, "constructor", { value, writable: true, configurable: true });
    },
  });
  ops.watch(
    (promise) => void (internal || born.set(promise, current)),
    (promise) => void (born.has(promise) && enqueue(enter.bind(undefined, born.get(promise)))),
  );
  // oxlint-disable-next-line no-thenable
  Native.prototype.then = function <T>(this: unknown, fulfilled?: unknown, rejected?: unknown): T {
    return quietly(then, this, [bind(fulfilled), bind(rejected)]);
  };
  Native.resolve = function <T>(this: unknown, value?: unknown): T {
    return quietly(resolve, this, [value]);
  };
  globalThis.queueMicrotask = (callback) => enqueue(bind(callback));
  host.context.bind = bind;
}

export = { install, enter, within, bind, frame: (): Frame => current };
