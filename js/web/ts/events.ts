// Event, EventTarget and the plain kinds of event. There is no tree, so nothing bubbles.
import shared = require("./shared");

type Callback = ((event: Event) => unknown) | { handleEvent(event: Event): unknown };
type Options = boolean | { capture?: boolean; once?: boolean; signal?: AbortSignal } | null;
type Listener = { callback: Callback; capture: boolean; once: boolean; removed: boolean };
type Init = { bubbles?: boolean; cancelable?: boolean; composed?: boolean; [field: string]: unknown };

/** Calls each listener for as long as the event has not been stopped. */
let deliver: (event: Event, target: EventTarget, listeners: Iterable<Callback>) => void;

class Event {
  static NONE = 0;
  static CAPTURING_PHASE = 1;
  static AT_TARGET = 2;
  static BUBBLING_PHASE = 3;

  #type: string;
  #init: Init;
  #target: EventTarget | null = null;
  #dispatching = false;
  #prevented = false;
  #stopped = false;
  #halted = false;
  #time = performance.now();

  constructor(type: unknown, init?: Init | null) {
    if (type === undefined) throw shared.coded(TypeError, "ERR_MISSING_ARGS", 'The "type" argument must be specified');
    this.#type = `${type}`;
    this.#init = { ...init };
  }

  get type(): string {
    return this.#type;
  }

  get bubbles(): boolean {
    return Boolean(this.#init.bubbles);
  }

  get cancelable(): boolean {
    return Boolean(this.#init.cancelable);
  }

  get composed(): boolean {
    return Boolean(this.#init.composed);
  }

  get target(): EventTarget | null {
    return this.#target;
  }

  get currentTarget(): EventTarget | null {
    return this.#dispatching ? this.#target : null;
  }

  get eventPhase(): number {
    return this.#dispatching ? Event.AT_TARGET : Event.NONE;
  }

  get defaultPrevented(): boolean {
    return this.#prevented;
  }

  get cancelBubble(): boolean {
    return this.#stopped;
  }

  get isTrusted(): boolean {
    return false;
  }

  get timeStamp(): number {
    return this.#time;
  }

  composedPath(): EventTarget[] {
    return this.currentTarget ? [this.currentTarget] : [];
  }

  preventDefault(): void {
    this.#prevented = this.cancelable;
  }

  stopPropagation(): void {
    this.#stopped = true;
  }

  stopImmediatePropagation(): void {
    this.#stopped = this.#halted = true;
  }

  static {
    deliver = (event, target, listeners) => {
      if (event.#dispatching) throw new DOMException("The event is already being dispatched", "InvalidStateError");
      event.#target = target;
      event.#dispatching = true;
      for (const callback of listeners) {
        try {
          if (typeof callback === "function") callback.call(target, event);
          else callback.handleEvent(event);
        } catch (error) {
          shared.throwLater(error);
        }
        if (event.#halted) break;
      }
      event.#dispatching = event.#stopped = event.#halted = false;
    };
  }
}

const captures = (options?: Options): boolean => Boolean(typeof options === "object" ? options?.capture : options);

class EventTarget {
  /** A list is replaced, never changed, so that a dispatch keeps the one that it began with. */
  #listeners = new Map<string, Listener[]>();

  addEventListener(type: string, callback: Callback | null | undefined, options?: Options): void {
    const { once = false, signal } = (typeof options === "object" && options) || {};
    const capture = captures(options);
    const listeners = this.#listeners.get(type) ?? [];
    if (
      !callback ||
      signal?.aborted ||
      listeners.some((known) => known.callback === callback && known.capture === capture)
    )
      return;
    this.#listeners.set(type, [...listeners, { callback, capture, once, removed: false }]);
    signal?.addEventListener("abort", () => this.removeEventListener(type, callback, capture), { once: true });
  }

  removeEventListener(type: string, callback: Callback | null | undefined, options?: Options): void {
    const listener = this.#listeners
      .get(type)
      ?.find((known) => known.callback === callback && known.capture === captures(options));
    if (listener) this.#remove(type, listener);
  }

  dispatchEvent(event: Event): boolean {
    if (!(event instanceof Event)) throw shared.wrongType("event", "an instance of Event", event);
    deliver(event, this, this.#due(event.type));
    return !event.defaultPrevented;
  }

  #remove(type: string, listener: Listener): void {
    listener.removed = true;
    this.#listeners.set(type, this.#listeners.get(type)?.filter((known) => known !== listener) ?? []);
  }

  *#due(type: string): Generator<Callback> {
    for (const listener of this.#listeners.get(type) ?? []) {
      if (listener.removed) continue;
      if (listener.once) this.#remove(type, listener);
      yield listener.callback;
    }
  }

  /** Serves `getEventListeners` of node:events. */
  [Symbol.for("plugfold.listeners")](type: string): Callback[] {
    return (this.#listeners.get(type) ?? []).map((listener) => listener.callback);
  }
}

/** Defines `on<type>`, a property that holds one listener. */
function handlerProperty(prototype: EventTarget, type: string): void {
  const handlers = new WeakMap<EventTarget, unknown>();
  function relay(this: EventTarget, event: Event): void {
    const handler = handlers.get(this);
    if (typeof handler === "function") handler.call(this, event);
  }
  Object.defineProperty(prototype, `on${type}`, {
    configurable: true,
    get(this: EventTarget): unknown {
      return handlers.get(this) ?? null;
    },
    set(this: EventTarget, handler: unknown): void {
      handlers.set(this, handler);
      this.addEventListener(type, relay);
    },
  });
}

/** A kind of event that only adds fields, given with their defaults. */
function eventKind(name: string, fields: Record<string, unknown>): new (type: string, init?: Init) => Event {
  const kind = class extends Event {
    constructor(type: string, init?: Init) {
      super(type, init);
      for (const field in fields)
        Object.defineProperty(this, field, {
          value: init?.[field] ?? fields[field],
          enumerable: true,
          configurable: true,
        });
    }
  };
  shared.webInterface(Object.defineProperty(kind, "name", { value: name }), ["type", ...Object.keys(fields)]);
  return kind;
}

shared.webInterface(Event, ["type", "defaultPrevented", "cancelable", "timeStamp"]);
shared.webInterface(EventTarget);

export = {
  Event,
  EventTarget,
  CustomEvent: eventKind("CustomEvent", { detail: null }),
  MessageEvent: eventKind("MessageEvent", {
    data: null,
    origin: "",
    lastEventId: "",
    source: null,
    ports: Object.freeze([]),
  }),
  ErrorEvent: eventKind("ErrorEvent", { message: "", filename: "", lineno: 0, colno: 0, error: null }),
  CloseEvent: eventKind("CloseEvent", { wasClean: false, code: 0, reason: "" }),
  handlerProperty,
};
