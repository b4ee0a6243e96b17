import host = require("plugfold:host");
import support = require("./support");

type Name = string | symbol;
type Subscriber = (message: any, name: Name) => void;
type Store = { run<T>(value: unknown, work: () => T): T };

class Channel {
  #subscribers: Subscriber[] = [];
  #stores = new Map<Store, (message: unknown) => unknown>();

  constructor(readonly name: Name) {}

  get hasSubscribers(): boolean {
    return this.#subscribers.length + this.#stores.size > 0;
  }

  subscribe(subscriber: Subscriber): void {
    this.#subscribers = [...this.#subscribers, support.needFunction("subscription", subscriber)];
  }

  unsubscribe(subscriber: Subscriber): boolean {
    const index = this.#subscribers.indexOf(subscriber);
    if (index >= 0) this.#subscribers = this.#subscribers.toSpliced(index, 1);
    return index >= 0;
  }

  publish(message: unknown): void {
    for (const subscriber of this.#subscribers) {
      try {
        subscriber(message, this.name);
      } catch (error) {
        host.report(error);
      }
    }
  }

  bindStore(store: Store, transform = (message: unknown) => message): void {
    this.#stores.set(store, transform);
  }

  unbindStore(store: Store): boolean {
    return this.#stores.delete(store);
  }

  runStores(message: unknown, work: Function, self?: unknown, ...args: unknown[]): any {
    const innermost = () => (this.publish(message), work.apply(self, args));
    return [...this.#stores].reduce(
      (inner, [store, transform]) =>
        () =>
          store.run(transform(message), inner),
      innermost,
    )();
  }
}

const channels = new Map<Name, Channel>();
const channel = (name: Name) => channels.get(name) ?? channels.set(name, new Channel(name)).get(name)!;
const STAGES = ["start", "end", "asyncStart", "asyncEnd", "error"] as const;

class TracingChannel {
  declare start: Channel;
  declare end: Channel;
  declare asyncStart: Channel;
  declare asyncEnd: Channel;
  declare error: Channel;

  constructor(given: string | Record<string, Channel>) {
    for (const stage of STAGES)
      this[stage] = typeof given === "string" ? channel(`tracing:${given}:${stage}`) : given[stage];
  }

  get hasSubscribers(): boolean {
    return STAGES.some((stage) => this[stage].hasSubscribers);
  }

  subscribe(subscribers: Record<string, Subscriber | undefined>): void {
    for (const stage of STAGES) if (subscribers[stage]) this[stage].subscribe(subscribers[stage]);
  }

  unsubscribe(subscribers: Record<string, Subscriber | undefined>): boolean {
    return STAGES.map((stage) => !subscribers[stage] || this[stage].unsubscribe(subscribers[stage])).every(Boolean);
  }

  #trace(context: any, work: () => unknown): any {
    return this.start.runStores(context, () => {
      try {
        return work();
      } catch (error) {
        this.error.publish(Object.assign(context, { error }));
        throw error;
      } finally {
        this.end.publish(context);
      }
    });
  }

  #settle(context: object, outcome: object, work?: () => unknown): void {
    Object.assign(context, outcome);
    if ("error" in outcome) this.error.publish(context);
    try {
      this.asyncStart.runStores(context, () => work?.());
    } finally {
      this.asyncEnd.publish(context);
    }
  }

  traceSync(work: Function, context: any = {}, self?: unknown, ...args: unknown[]): unknown {
    return this.#trace(context, () => (context.result = work.apply(self, args)));
  }

  tracePromise(work: Function, context = {}, self?: unknown, ...args: unknown[]): unknown {
    return this.#trace(context, () =>
      Promise.resolve(work.apply(self, args)).then(
        (result) => (this.#settle(context, { result }), result),
        (error) => (this.#settle(context, { error }), Promise.reject(error)),
      ),
    );
  }

  traceCallback(work: Function, position = -1, context = {}, self?: unknown, ...args: any[]): unknown {
    const callback = support.needFunction("callback", args.at(position));
    const traced = (error: unknown, ...results: unknown[]) =>
      this.#settle(context, error ? { error } : { result: results[0] }, () => callback(error, ...results));
    return this.#trace(context, () => work.apply(self, args.with(position, traced)));
  }
}

export = {
  ...support.lacking("diagnostics_channel", "BoundedChannel boundedChannel"),
  Channel,
  channel,
  hasSubscribers: (name: Name) => channels.get(name)?.hasSubscribers ?? false,
  subscribe: (name: Name, subscriber: Subscriber) => channel(name).subscribe(subscriber),
  unsubscribe: (name: Name, subscriber: Subscriber) => channel(name).unsubscribe(subscriber),
  tracingChannel: (name: string | Record<string, Channel>) => new TracingChannel(name),
};
