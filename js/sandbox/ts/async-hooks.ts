// node:async_hooks.

import context = require("./async-context");
import host = require("./host");

type Callable<R = unknown> = (...args: never[]) => R;

class AsyncLocalStorage<T> {
  readonly name: string;
  readonly #fallback: T | undefined;
  /** Replaced to disown every store at once. */
  #key = {};

  constructor({ defaultValue, name = "" }: { defaultValue?: T; name?: string } = {}) {
    context.install();
    this.name = name;
    this.#fallback = defaultValue;
  }

  static bind<F extends Callable>(callback: F): F {
    return context.bind(callback);
  }

  static snapshot(): (callback: Callable, ...args: unknown[]) => unknown {
    const frame = context.frame();
    return (callback, ...args) => context.within(frame, callback, undefined, args);
  }

  getStore(): T | undefined {
    const frame = context.frame();
    return frame?.has(this.#key) ? (frame.get(this.#key) as T) : this.#fallback;
  }

  run<R>(store: T | undefined, callback: Callable<R>, ...args: unknown[]): R {
    return context.within(new Map(context.frame()).set(this.#key, store), callback, undefined, args);
  }

  exit<R>(callback: Callable<R>, ...args: unknown[]): R {
    return this.run(undefined, callback, ...args);
  }

  enterWith(store: T): void {
    context.enter(new Map(context.frame()).set(this.#key, store));
  }

  disable(): void {
    this.#key = {};
  }
}

let lastId = 0;

class AsyncResource {
  readonly #frame = context.frame();
  readonly #id = ++lastId;

  static bind(callback: Callable, _type?: string, self?: unknown): Callable {
    return new AsyncResource().bind(callback, self);
  }

  runInAsyncScope<R>(callback: Callable<R>, self?: unknown, ...args: unknown[]): R {
    return context.within(this.#frame, callback, self, args);
  }

  bind(callback: Callable, self?: unknown): Callable {
    const frame = this.#frame;
    return function (this: unknown, ...args: unknown[]) {
      return context.within(frame, callback, self ?? this, args);
    };
  }

  asyncId(): number {
    return this.#id;
  }

  /** No hook can be listening, since `createHook` is not supported. */
  emitDestroy(): this {
    return this;
  }
}

export = {
  AsyncLocalStorage,
  AsyncResource,
  asyncWrapProviders: {},
  createHook: host.unsupported("async_hooks.createHook"),
  executionAsyncId: host.unsupported("async_hooks.executionAsyncId"),
  executionAsyncResource: host.unsupported("async_hooks.executionAsyncResource"),
  triggerAsyncId: host.unsupported("async_hooks.triggerAsyncId"),
};
