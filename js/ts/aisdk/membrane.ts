// Passes values between sandboxes. Data is copied. Functions and instances stay where they were made and are
// reached through proxies. Promises, streams and signals get a local twin that follows the original.
import host = require("plugfold:host")

/** JSON, and the values that it refers to by index: bytes, this sandbox's own objects, and tokens for those of others. */
type Message = [data: unknown, things: unknown[]]
type Wire = { $wire: string; [field: string]: any }
type Token = object

const ops = host.native<{
  isToken(value: unknown): boolean
  /** Has the token's own sandbox `serve` a request, within this turn. */
  now(token: Token, request: Message): Message
  /** The same in a turn of its own, awaiting the answer. */
  later(token: Token, request: Message): Promise<Message>
}>("membrane")

const proxies = new WeakMap<object, { token: Token; kind: string }>()
const controllers = new WeakMap<AbortSignal, AbortController>()
const unwatched = new FinalizationRegistry((token: Token) => later(token, "call").catch(() => {}))

/** Marks an object to be passed by reference although it is plain. */
class Live {
  constructor(readonly value: unknown) {}
}

function pack(root: unknown): Message {
  const things: unknown[] = []
  const parents = new Set<object>()
  const thing = (value: unknown) => things.push(value) - 1

  function reference(value: object): Wire {
    const { token, kind } = proxies.get(value) ?? { token: value, kind: kindOf(value) }
    return { $wire: "reference", at: thing(token), kind }
  }

  function wire(value: any): unknown {
    if (value === undefined) return { $wire: "undefined" }
    if (typeof value === "bigint") return { $wire: "bigint", text: String(value) }
    if (Object(value) !== value) return value
    if (proxies.has(value) || typeof value === "function" || parents.has(value)) return reference(value)
    if (value instanceof Live) return Object(value.value) === value.value ? reference(value.value as object) : wire(value.value)
    parents.add(value)
    const copy = copied(value) ?? reference(value)
    parents.delete(value)
    return copy
  }

  function copied(value: any): unknown {
    if (Array.isArray(value)) return value.map(wire)
    if ([null, Object.prototype].includes(Object.getPrototypeOf(value))) {
      const entries = Object.entries(value).map(([key, field]) => [key, wire(field)])
      return "$wire" in value ? { $wire: "entries", entries } : Object.fromEntries(entries)
    }
    if (value instanceof Promise) return { $wire: "promise", at: thing(() => value) }
    if (value instanceof Uint8Array) return { $wire: "bytes", at: thing(value) }
    if (value instanceof ArrayBuffer) return { $wire: "bytes", at: thing(new Uint8Array(value)), buffer: true }
    if (value instanceof Date) return { $wire: "date", time: value.getTime() }
    if (value instanceof RegExp) return { $wire: "regexp", source: value.source, flags: value.flags }
    if (value instanceof Error) return { $wire: "error", fields: wire({ ...value, name: value.name, message: value.message }) }
    if (value instanceof URL) return { $wire: "url", text: value.href }
    if (value instanceof Headers) return { $wire: "headers", entries: [...value] }
    if (value instanceof ReadableStream) return { $wire: "stream", at: thing(reading(value)) }
    if (value instanceof AbortSignal) return signal(value)
    if (value instanceof Response) {
      const { status, statusText, headers, body } = value
      return { $wire: "response", init: wire({ status, statusText, headers }), body: wire(body) }
    }
    if (value instanceof Request) {
      const { method, headers, body, signal } = value
      return { $wire: "request", url: value.url, init: wire({ method, headers, body, signal, duplex: "half" }) }
    }
    return undefined
  }

  function signal(value: AbortSignal): Wire {
    if (value.aborted) return { $wire: "aborted", reason: wire(value.reason) }
    const { promise, resolve } = Promise.withResolvers<unknown>()
    const listener = () => resolve(value.reason)
    value.addEventListener("abort", listener)
    const forget = () => (value.removeEventListener("abort", listener), resolve(undefined))
    return { $wire: "signal", at: thing(() => promise), forget: thing(forget) }
  }

  return [wire(root), things]
}

function kindOf(value: object): string {
  if (typeof value !== "function") return "object"
  return value.constructor?.name === "AsyncFunction" ? "async" : "function"
}

/** The stream is locked only once the other side reads it. */
function reading(stream: ReadableStream) {
  let reader: ReadableStreamDefaultReader | undefined
  return (cancel?: { reason: unknown }) => {
    reader ??= stream.getReader()
    return cancel ? reader.cancel(cancel.reason) : reader.read()
  }
}

function unpack([root, things]: Message): any {
  // A twin may be made of what this very sandbox sent, as when a hook's options come back to it.
  const invoke = async (thing: any, ...args: unknown[]) => (ops.isToken(thing) ? later(thing, "call", undefined, args) : thing(...args))

  function value(data: any): any {
    if (Object(data) !== data) return data
    if (Array.isArray(data)) return data.map(value)
    const fields = (entries: [string, unknown][]) => Object.fromEntries(entries.map(([key, field]) => [key, value(field)]))
    const thing = things[data.at] as any
    switch (data.$wire) {
      case undefined:
        return fields(Object.entries(data))
      case "entries":
        return fields(data.entries)
      case "reference":
        return ops.isToken(thing) ? proxy(thing, data.kind) : thing
      case "fetch":
        return (...args: Parameters<typeof fetch>) => fetch(...args)
      case "promise":
        return invoke(thing)
      case "bytes":
        return data.buffer ? thing.buffer : thing
      case "bigint":
        return BigInt(data.text)
      case "date":
        return new Date(data.time)
      case "regexp":
        return new RegExp(data.source, data.flags)
      case "error":
        return Object.assign(new Error(), value(data.fields))
      case "url":
        return new URL(data.text)
      case "headers":
        return new Headers(data.entries)
      case "response":
        return new Response(value(data.body), value(data.init))
      case "request":
        return new Request(data.url, value(data.init))
      case "aborted":
        return AbortSignal.abort(value(data.reason))
      case "signal":
        return follow(invoke(thing), things[data.forget] as Token)
      case "stream":
        return stream((cancel) => invoke(thing, cancel))
      default:
        return undefined
    }
  }
  return value(root)
}

function stream(read: (cancel?: { reason: unknown }) => Promise<ReadableStreamReadResult<unknown>>): ReadableStream {
  const source: UnderlyingDefaultSource = {
    async pull(controller) {
      const { done, value } = await read()
      if (done) controller.close()
      else controller.enqueue(value)
    },
    cancel: async (reason) => void (await read({ reason })),
  }
  return new ReadableStream(source, { highWaterMark: 0 })
}

/** Most signals never fire, so the wait for one ends when nothing here holds its twin any more. */
function follow(fired: Promise<unknown>, forget: Token): AbortSignal {
  const controller = new AbortController()
  controllers.set(controller.signal, controller)
  if (ops.isToken(forget)) unwatched.register(controller.signal, forget)
  abortWhen(fired, new WeakRef(controller))
  return controller.signal
}

function abortWhen(fired: Promise<unknown>, controller: WeakRef<AbortController>): void {
  const abort = (reason: unknown) => controller.deref()?.abort(reason)
  fired.then(abort, abort)
}

function proxy(token: Token, kind: string): object {
  // An async function is called in a turn of its own, so that it can call back into this sandbox.
  const handler: ProxyHandler<object> = {
    apply: (_, self, args) => (kind === "async" ? later : now)(token, "call", new Live(self), args),
    get: (_, key) => (typeof key === "symbol" ? undefined : now(token, "get", key)),
    set: (_, key, field) => typeof key === "string" && now(token, "set", key, field),
    has: (_, key) => typeof key === "string" && now(token, "has", key),
    ownKeys: () => now(token, "keys"),
    getOwnPropertyDescriptor: (_, key) =>
      now(token, "keys").includes(key)
        ? { value: now(token, "get", key), enumerable: true, writable: true, configurable: true }
        : undefined,
  }
  const made = new Proxy(kind === "object" ? {} : () => {}, handler)
  proxies.set(made, { token, kind })
  return made
}

function settle(answer: Message): any {
  const outcome = unpack(answer)
  if ("thrown" in outcome) throw outcome.thrown
  return outcome.value
}

const now = (token: Token, ...request: unknown[]) => settle(ops.now(token, pack(request)))
const later = async (token: Token, ...request: unknown[]) => settle(await ops.later(token, pack(request)))

const operations: Record<string, (target: any, ...args: any[]) => unknown> = {
  call: (target, self, args = []) => Reflect.apply(target, self, args),
  get: (target, key) => target[key],
  set: (target, key, value) => Reflect.set(target, key, value),
  has: (target, key) => key in target,
  keys: (target) => Object.keys(target),
}

function perform(target: object, request: Message): unknown {
  const [operation, ...args] = unpack(request)
  return operations[operation]!(target, ...args)
}

function serveNow(target: object, request: Message): Message {
  try {
    return pack({ value: perform(target, request) })
  } catch (thrown) {
    return pack({ thrown })
  }
}

async function serveLater(target: object, request: Message): Promise<Message> {
  try {
    return pack({ value: await perform(target, request) })
  } catch (thrown) {
    return pack({ thrown })
  }
}

export = { Live, pack, unpack, serveNow, serveLater }
