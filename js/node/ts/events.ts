import support = require("./support");

type Name = string | symbol;
type Listener = ((...args: any[]) => unknown) & { listener?: Listener };
type Source = EventEmitter | EventTarget;

const errorMonitor = Symbol("events.errorMonitor");
const captureRejectionSymbol = Symbol.for("nodejs.rejection");
const capturing = Symbol("capturing");

// Methods assume nothing about construction: libraries copy them onto other objects, or skip the constructor.
class EventEmitter {
  declare _events: Record<Name, Listener | Listener[] | undefined> | undefined;
  declare _maxListeners: number | undefined;
  declare [capturing]?: boolean;

  constructor(options?: { captureRejections?: boolean }) {
    init(this, options);
  }

  on(name: Name, listener: Listener): this {
    return add(this, name, listener, false);
  }

  prependListener(name: Name, listener: Listener): this {
    return add(this, name, listener, true);
  }

  once(name: Name, listener: Listener): this {
    return this.on(name, oneShot(this, name, listener));
  }

  prependOnceListener(name: Name, listener: Listener): this {
    return this.prependListener(name, oneShot(this, name, listener));
  }

  removeListener(name: Name, listener: Listener): this {
    support.needFunction("listener", listener);
    const list = listOf(this, name);
    const index = list.findLastIndex((each) => each === listener || each.listener === listener);
    if (index < 0) return this;
    store(this, name, list.toSpliced(index, 1));
    if (this._events!.removeListener) this.emit("removeListener", name, list[index].listener ?? listener);
    return this;
  }

  removeAllListeners(name?: Name): this {
    const names =
      name === undefined
        ? [...this.eventNames().filter((each) => each !== "removeListener"), "removeListener"]
        : [name];
    for (const each of names)
      for (const listener of listOf(this, each).toReversed()) this.removeListener(each, listener);
    return this;
  }

  emit(name: Name, ...args: unknown[]): boolean {
    if (name === "error" && this._events?.[errorMonitor]) this.emit(errorMonitor, ...args);
    const list = listOf(this, name);
    if (list.length === 0 && name === "error") throw unhandled(args[0]);
    for (const listener of list) {
      const result = listener.apply(this, args);
      if (this[capturing] && result instanceof Promise)
        result.catch((error) => support.nextTick(rejected, this, error, name, args));
    }
    return list.length > 0;
  }

  listeners(name: Name): Listener[] {
    return listOf(this, name).map((each) => each.listener ?? each);
  }

  rawListeners(name: Name): Listener[] {
    return [...listOf(this, name)];
  }

  listenerCount(name: Name, listener?: Listener): number {
    return (listener ? this.listeners(name).filter((each) => each === listener) : listOf(this, name)).length;
  }

  eventNames(): Name[] {
    return Reflect.ownKeys(this._events ?? {});
  }

  setMaxListeners(count: number): this {
    if (typeof count !== "number" || !(count >= 0)) throw support.outOfRange("setMaxListeners", ">= 0", count);
    this._maxListeners = count;
    return this;
  }

  getMaxListeners(): number {
    return this._maxListeners ?? statics.defaultMaxListeners;
  }

  declare addListener: this["on"];
  declare off: this["removeListener"];
}

const { prototype } = EventEmitter;
Object.assign(prototype, { addListener: prototype.on, off: prototype.removeListener });
// Mixins copy the methods with `for...in` or `Object.assign`.
for (const key of Object.getOwnPropertyNames(prototype))
  Object.defineProperty(prototype, key, { enumerable: key !== "constructor" });

function init(self: EventEmitter, options?: { captureRejections?: boolean }): void {
  if (!Object.hasOwn(self, "_events")) self._events = Object.create(null);
  if (options?.captureRejections ?? statics.captureRejections) self[capturing] = true;
}

/** Stored lists are never changed in place, so `emit` needs no copy. */
function listOf(emitter: EventEmitter, name: Name): Listener[] {
  const stored = emitter._events?.[name];
  return typeof stored === "function" ? [stored] : (stored ?? []);
}

function store(emitter: EventEmitter, name: Name, list: Listener[]): void {
  const events = (emitter._events ??= Object.create(null));
  if (list.length === 0) delete events[name];
  else events[name] = list.length === 1 ? list[0] : list;
}

function add<T extends EventEmitter>(emitter: T, name: Name, listener: Listener, first: boolean): T {
  support.needFunction("listener", listener);
  if (emitter._events?.newListener) emitter.emit("newListener", name, listener.listener ?? listener);
  const list = listOf(emitter, name);
  store(emitter, name, first ? [listener, ...list] : [...list, listener]);
  return emitter;
}

function oneShot(emitter: EventEmitter, name: Name, listener: Listener): Listener {
  let fired = false;
  const wrapper = (...args: unknown[]) => {
    if (fired) return undefined;
    fired = true;
    emitter.removeListener(name, wrapper);
    return listener.apply(emitter, args);
  };
  return Object.assign(wrapper, { listener: support.needFunction("listener", listener) });
}

function unhandled(value: unknown): Error {
  if (value instanceof Error) return value;
  const shown = require<typeof import("./util/inspect")>("./util/inspect")(value);
  return Object.assign(support.coded(Error, "ERR_UNHANDLED_ERROR", `Unhandled error. (${shown})`), { context: value });
}

function rejected(emitter: EventEmitter, error: unknown, name: Name, args: unknown[]): void {
  const handler = Reflect.get(emitter, captureRejectionSymbol);
  if (handler) handler.call(emitter, error, name, ...args);
  else if (name === "error") throw error;
  else emitter.emit("error", error);
}

/** Listens on either kind of source. The result stops listening. */
function listen(source: Source, name: Name, listener: Listener): () => void {
  if ("on" in source) {
    source.on(name, listener);
    return () => source.removeListener(name, listener);
  }
  source.addEventListener(name as string, listener);
  return () => source.removeEventListener(name as string, listener);
}

function on(source: Source, name: Name, { signal, close = [] }: { signal?: AbortSignal; close?: Name[] } = {}) {
  if (signal?.aborted) throw support.abortError(signal);
  const events: unknown[][] = [];
  const readers: PromiseWithResolvers<IteratorResult<any[]>>[] = [];
  let ending: { error?: unknown } | undefined;
  const pump = () => {
    while (readers.length > 0 && (events.length > 0 || ending)) {
      const reader = readers.shift()!;
      if (events.length > 0) reader.resolve({ value: events.shift()!, done: false });
      else if (!("error" in ending!)) reader.resolve({ value: undefined, done: true });
      else {
        reader.reject(ending.error);
        ending = {};
      }
    }
  };
  const end = (how: { error?: unknown }) => {
    ending = how;
    for (const stop of stops) stop();
    pump();
  };
  const stops: (() => void)[] = [
    listen(source, name, (...args) => (events.push(args), pump())),
    support.onAbort(signal, () => end({ error: support.abortError(signal) })),
    ...close.map((each) => listen(source, each, () => end({}))),
  ];
  if (name !== "error" && "on" in source) stops.push(listen(source, "error", (error) => end({ error })));
  return {
    next(): Promise<IteratorResult<any[]>> {
      const reader = Promise.withResolvers<IteratorResult<any[]>>();
      readers.push(reader);
      pump();
      return reader.promise;
    },
    async return(): Promise<IteratorResult<any[]>> {
      end({});
      return { value: undefined, done: true };
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

function once(source: Source, name: Name, { signal }: { signal?: AbortSignal } = {}): Promise<any[]> {
  const stops: (() => void)[] = [];
  return new Promise((resolve, reject) => {
    const settle = <T>(how: (value: T) => void, value: T) => {
      for (const stop of stops) stop();
      how(value);
    };
    stops.push(listen(source, name, (...args) => settle(resolve, args)));
    if (name !== "error" && "on" in source) stops.push(listen(source, "error", (error) => settle(reject, error)));
    stops.push(support.onAbort(signal, () => settle(reject, support.abortError(signal))));
  });
}

const Emitter = support.callable(EventEmitter, init);
const statics = Object.assign(Emitter, {
  EventEmitter: Emitter,
  captureRejectionSymbol,
  errorMonitor,
  on,
  once,
  captureRejections: false,
  defaultMaxListeners: 10,
  usingDomains: false,
  init(this: EventEmitter, options?: object): void {
    init(this, options);
  },
  addAbortListener: (signal: AbortSignal, listener: () => void) => ({
    [Symbol.dispose]: support.onAbort(signal, listener),
  }),
  getEventListeners: (source: Source, name: Name): Listener[] =>
    "on" in source ? source.listeners(name) : Reflect.get(source, Symbol.for("plugfold.listeners")).call(source, name),
  getMaxListeners: (source: Source): number =>
    "on" in source ? source.getMaxListeners() : statics.defaultMaxListeners,
  listenerCount: (emitter: EventEmitter, name: Name): number => listOf(emitter, name).length,
  setMaxListeners(count: number, ...sources: Source[]): void {
    if (sources.length === 0) statics.defaultMaxListeners = count;
    for (const source of sources) if ("on" in source) source.setMaxListeners(count);
  },
});
Object.assign(statics, support.lacking("events", "EventEmitterAsyncResource"));

export = statics;
