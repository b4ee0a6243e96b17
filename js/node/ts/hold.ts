import host = require("plugfold:host");

/** The `ref` and `unref` state of something that waits on native promises. */
class Hold {
  #held = true;
  #waiting = new Set<Promise<unknown>>();

  async on<T>(promise: Promise<T>): Promise<T> {
    host.hold(promise, this.#held);
    this.#waiting.add(promise);
    try {
      return await promise;
    } finally {
      this.#waiting.delete(promise);
    }
  }

  set(held: boolean): void {
    this.#held = held;
    for (const promise of this.#waiting) host.hold(promise, held);
  }
}

export = Hold;
