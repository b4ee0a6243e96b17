// MessageChannel and BroadcastChannel, within one sandbox.
import clone = require("./clone");
import events = require("./events");
import shared = require("./shared");

type WebEvent = InstanceType<typeof events.Event>;
type Listener = (data: unknown) => void;
type Subscription = Parameters<InstanceType<typeof events.EventTarget>["addEventListener"]>;

let entangle: (a: MessagePort, b: MessagePort) => void;

class MessagePort extends events.EventTarget {
  #peer?: MessagePort;
  /** Messages that arrived before anybody listened. */
  #waiting?: WebEvent[] = [];
  #relays = new WeakMap<Listener, (event: WebEvent) => void>();

  postMessage(message: unknown, options: object[] | { transfer?: object[] } = []): void {
    const transfer = Array.isArray(options) ? options : (options.transfer ?? []);
    const data = clone.structuredClone(message, { transfer });
    const event = new events.MessageEvent("message", {
      data,
      ports: transfer.filter((item) => item instanceof MessagePort),
    });
    if (this.#peer) this.#peer.#receive(event);
  }

  start(): void {
    const waiting = this.#waiting ?? [];
    this.#waiting = undefined;
    for (const event of waiting) this.#receive(event);
  }

  close(): void {
    for (const port of this.#peer ? [this, this.#peer] : []) {
      port.#peer = undefined;
      setImmediate(() => port.dispatchEvent(new events.Event("close")));
    }
  }

  override addEventListener(...subscription: Subscription): void {
    super.addEventListener(...subscription);
    if (subscription[0] === "message") this.start();
  }

  on(type: string, listener: Listener, options?: { once: boolean }): this {
    const relay = (event: WebEvent): void => listener.call(this, Reflect.get(event, "data"));
    this.#relays.set(listener, relay);
    this.addEventListener(type, relay, options);
    return this;
  }

  once(type: string, listener: Listener): this {
    return this.on(type, listener, { once: true });
  }

  off(type: string, listener: Listener): this {
    this.removeEventListener(type, this.#relays.get(listener));
    return this;
  }

  // An open port never keeps a sandbox busy, so there is nothing to count.
  ref(): void {}
  unref(): void {}

  #receive(event: WebEvent): void {
    if (this.#waiting) this.#waiting.push(event);
    else setImmediate(() => this.dispatchEvent(event));
  }

  static {
    entangle = (a, b) => {
      a.#peer = b;
      b.#peer = a;
    };
  }
}

class MessageChannel {
  readonly port1 = new MessagePort();
  readonly port2 = new MessagePort();

  constructor() {
    entangle(this.port1, this.port2);
  }
}

const open = new Set<BroadcastChannel>();

class BroadcastChannel extends events.EventTarget {
  readonly name: string;

  constructor(name: unknown) {
    super();
    this.name = `${name}`;
    open.add(this);
  }

  postMessage(message: unknown): void {
    if (!open.has(this)) throw new DOMException("The channel is closed", "InvalidStateError");
    for (const channel of open) {
      if (channel === this || channel.name !== this.name) continue;
      const event = new events.MessageEvent("message", { data: clone.structuredClone(message) });
      setImmediate(() => open.has(channel) && channel.dispatchEvent(event));
    }
  }

  close(): void {
    open.delete(this);
  }

  ref(): void {}
  unref(): void {}
}

for (const type of [MessagePort, BroadcastChannel]) {
  events.handlerProperty(type.prototype, "message");
  shared.webInterface<object>(type);
}
shared.webInterface(MessageChannel);

export = { MessageChannel, MessagePort, BroadcastChannel };
