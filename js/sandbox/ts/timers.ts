// node:timers, and the timer globals.

import host = require("./host");

type Callback = (...args: unknown[]) => void;

const ops = host.native<{
  start(milliseconds: number, callback: () => void, held: boolean): number;
  stop(id: number): void;
  hold(id: number, held: boolean): void;
}>("timers");

const MAX_DELAY = 2 ** 31 - 1;
/** Timers that have been turned into numbers, which is the only way to clear one by number. */
const numbered = new Map<number, Timer>();
let lastNumber = 0;

abstract class Timer {
  _destroyed = false;
  readonly #fire: () => void;
  readonly #delay: number;
  #id = 0;
  #number = 0;
  #held = true;
  #cleared = false;

  constructor(callback: unknown, delay: number, args: unknown[], repeat: boolean) {
    if (typeof callback !== "function") {
      const error = new TypeError(`The "callback" argument must be of type function. Received ${typeof callback}`);
      throw Object.assign(error, { code: "ERR_INVALID_ARG_TYPE" });
    }
    this.#delay = delay;
    this.#fire = host.context.bind(() => {
      if (repeat) this.refresh();
      else this.#finish();
      callback.apply(this, args);
    });
    this.refresh();
  }

  refresh(): this {
    if (this.#cleared) return this;
    if (this.#id) ops.stop(this.#id);
    this.#id = ops.start(this.#delay, this.#fire, this.#held);
    this._destroyed = false;
    if (this.#number) numbered.set(this.#number, this);
    return this;
  }

  close(): this {
    ops.stop(this.#id);
    this.#cleared = true;
    this.#finish();
    return this;
  }

  ref(): this {
    ops.hold(this.#id, (this.#held = true));
    return this;
  }

  unref(): this {
    ops.hold(this.#id, (this.#held = false));
    return this;
  }

  hasRef(): boolean {
    return this.#held;
  }

  [Symbol.toPrimitive](): number {
    this.#number ||= ++lastNumber;
    if (!this._destroyed) numbered.set(this.#number, this);
    return this.#number;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #finish(): void {
    this._destroyed = true;
    this.#id = 0;
    numbered.delete(this.#number);
  }
}

class Timeout extends Timer {}
class Immediate extends Timer {}

function milliseconds(delay: unknown): number {
  const number = Number(delay);
  return number >= 1 && number <= MAX_DELAY ? Math.trunc(number) : 1;
}

function setTimeout(callback: Callback, delay?: number, ...args: unknown[]): Timeout {
  return new Timeout(callback, milliseconds(delay), args, false);
}

function setInterval(callback: Callback, delay?: number, ...args: unknown[]): Timeout {
  return new Timeout(callback, milliseconds(delay), args, true);
}

function setImmediate(callback: Callback, ...args: unknown[]): Immediate {
  return new Immediate(callback, 0, args, false);
}

function clearTimeout(timer: unknown): void {
  if (timer instanceof Timer) timer.close();
  else if (typeof timer === "number" || typeof timer === "string") numbered.get(Number(timer))?.close();
}

const promises = (): Record<string, unknown> => require("./timers-promises");

for (const start of [setTimeout, setImmediate]) {
  Object.defineProperty(start, Symbol.for("nodejs.util.promisify.custom"), { get: () => promises()[start.name] });
}

export = {
  setTimeout,
  setInterval,
  setImmediate,
  clearTimeout,
  clearInterval: clearTimeout,
  clearImmediate: clearTimeout,
  active: host.unsupported("timers.active"),
  enroll: host.unsupported("timers.enroll"),
  unenroll: host.unsupported("timers.unenroll"),
  get promises(): Record<string, unknown> {
    return promises();
  },
};
