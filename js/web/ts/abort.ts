// AbortController and AbortSignal.
import events = require("./events");
import shared = require("./shared");

const INTERNAL = Symbol("internal");

let abort: (signal: AbortSignal, reason: unknown) => void;

class AbortSignal extends events.EventTarget {
  #aborted = false;
  #reason: unknown;

  constructor(key?: symbol) {
    if (key !== INTERNAL) throw shared.coded(TypeError, "ERR_ILLEGAL_CONSTRUCTOR", "Illegal constructor");
    super();
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal(INTERNAL);
    abort(signal, reason);
    return signal;
  }

  static timeout(milliseconds: number): AbortSignal {
    if (!(milliseconds >= 0)) throw shared.wrongType("delay", "a number that is not negative", milliseconds);
    const signal = new AbortSignal(INTERNAL);
    shared.quietTimer(() => abort(signal, new DOMException("The operation timed out.", "TimeoutError")), milliseconds);
    return signal;
  }

  static any(signals: Iterable<AbortSignal>): AbortSignal {
    const sources = [...signals];
    const done = sources.find((source) => source.aborted);
    if (done) return AbortSignal.abort(done.reason);
    const signal = new AbortSignal(INTERNAL);
    function follow(this: AbortSignal): void {
      for (const source of sources) source.removeEventListener("abort", follow);
      abort(signal, this.reason);
    }
    for (const source of sources) source.addEventListener("abort", follow);
    return signal;
  }

  get aborted(): boolean {
    return this.#aborted;
  }

  get reason(): unknown {
    return this.#reason;
  }

  throwIfAborted(): void {
    if (this.#aborted) throw this.#reason;
  }

  static {
    abort = (signal, reason = new DOMException("The operation was aborted.", "AbortError")) => {
      if (signal.#aborted) return;
      signal.#aborted = true;
      signal.#reason = reason;
      signal.dispatchEvent(new events.Event("abort"));
    };
  }
}

class AbortController {
  #signal = new AbortSignal(INTERNAL);

  get signal(): AbortSignal {
    return this.#signal;
  }

  abort(reason?: unknown): void {
    abort(this.#signal, reason);
  }
}

events.handlerProperty(AbortSignal.prototype, "abort");
shared.webInterface(AbortSignal, ["aborted"]);
shared.webInterface(AbortController, ["signal"]);

export = { AbortController, AbortSignal };
