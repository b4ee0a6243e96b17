// node:timers/promises.

import timers = require("./timers");

interface Signal {
  aborted: boolean;
  reason: unknown;
  addEventListener(type: "abort", listener: () => void): void;
  removeEventListener(type: "abort", listener: () => void): void;
}

interface Options {
  signal?: Signal;
  ref?: boolean;
}

type Timer = ReturnType<typeof timers.setTimeout>;

function aborted(signal: Signal): Error {
  const error = new Error("The operation was aborted", { cause: signal.reason });
  return Object.assign(error, { name: "AbortError", code: "ABORT_ERR" });
}

function wait<T>(start: (done: () => void) => Timer, value: T, { signal, ref }: Options = {}): Promise<T> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw aborted(signal);
    const timer = start(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    });
    function abort(): void {
      timer.close();
      reject(aborted(signal as Signal));
    }
    if (ref === false) timer.unref();
    signal?.addEventListener("abort", abort);
  });
}

function setTimeout<T>(delay?: number, value?: T, options?: Options): Promise<T | undefined> {
  return wait((done) => timers.setTimeout(done, delay), value, options);
}

function setImmediate<T>(value?: T, options?: Options): Promise<T | undefined> {
  return wait(timers.setImmediate, value, options);
}

async function* setInterval<T>(delay = 1, value?: T, options?: Options): AsyncGenerator<T | undefined> {
  for (let due = performance.now() + delay; ; due += delay) {
    // oxlint-disable-next-line no-await-in-loop
    yield await setTimeout(Math.ceil(due - performance.now()), value, options);
  }
}

const scheduler = {
  wait: (delay: number, options?: Options): Promise<undefined> => setTimeout(delay, undefined, options),
  yield: (): Promise<undefined> => setImmediate(),
};

export = { setTimeout, setImmediate, setInterval, scheduler };
