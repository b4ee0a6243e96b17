// Runs the definitions that tool files export and that V1 plugins return.
import schema = require("./schema")

type Json = Record<string, unknown>

interface Definition {
  description: unknown
  args: unknown
  execute(args: Json, context: object): unknown
}

interface Result {
  output: string
  title?: string
  metadata?: unknown
  attachments?: unknown
}

/** The host's side of one call. */
interface Caller {
  ask(request: unknown): Promise<void>
  metadata(progress: unknown): void
}

/** Reads a definition. `running` has a function for each call under way that fires its `abort` signal. */
function prepare(definition: Definition, loadZod: Parameters<typeof schema.compile>[1]) {
  if (typeof definition?.execute !== "function") throw new TypeError("it has no execute function")
  const { parameters, parse, caveat } = schema.compile(definition.args, loadZod)
  const running = new Map<number, () => void>()

  async function run(call: number, args: Json, facts: Json, caller: Caller) {
    // Most tools never look at the signal, and making one loads a part of the web layer.
    let controller: AbortController | undefined
    const signal = () => (controller ??= new AbortController())
    running.set(call, () => signal().abort())
    const context = {
      ...facts,
      ...caller,
      messages: [],
      extra: {},
      get abort() {
        return signal().signal
      },
      set abort(value: AbortSignal) {
        Object.defineProperty(this, "abort", { value, writable: true })
      },
    }
    try {
      const returned = definition.execute(await parse(args ?? {}), context)
      const value = await returned
      const portable = typeof (returned as Promise<unknown>)?.then === "function" && isPortable(value)
      return { portable, result: result(value) }
    } finally {
      running.delete(call)
    }
  }

  const abort = (call: number) => running.get(call)?.()
  return { facts: { description: String(definition.description ?? ""), parameters, caveat }, run, abort }
}

const isPortable = (value: unknown) => typeof value === "string" || typeof (value as Result)?.output === "string"

function result(value: unknown): Result {
  if (typeof value !== "object" || value === null || !("output" in value)) return { output: text(value) }
  const { output, title, metadata, attachments } = value as Json
  // The tool has done its work, so a field of the wrong type must not fail the call.
  const details = metadata === undefined ? null : JSON.parse(json(metadata) ?? "null")
  const isRecord = typeof details === "object" && !Array.isArray(details)
  return {
    output: text(output),
    title: text(title),
    metadata: isRecord ? (details ?? {}) : { value: details },
    attachments: attachments ?? [],
  }
}

function text(value: unknown): string {
  if (value === undefined || value === null) return ""
  if (typeof value !== "object" || value instanceof Error) return String(value)
  if (value instanceof Uint8Array) return new TextDecoder().decode(value)
  const written = json(value, 2) ?? ""
  // A date or a URL is one string, which needs no quotes.
  return written.startsWith('"') ? JSON.parse(written) : written
}

/** JSON, with stand-ins for the values that it would lose or refuse. */
function json(root: unknown, indent?: number): string | undefined {
  const parents: { value: unknown; standIn: unknown }[] = []
  function replace(this: unknown, _key: string, value: unknown): unknown {
    if (typeof value !== "object" || value === null) return typeof value === "bigint" ? String(value) : value
    while (parents.length > 0 && parents.at(-1)!.standIn !== this) parents.pop()
    if (parents.some((parent) => parent.value === value)) return "[Circular]"
    const standIn = value instanceof Map ? Object.fromEntries(value) : value instanceof Set ? [...value] : value
    parents.push({ value, standIn })
    return standIn
  }
  return JSON.stringify(root, replace, indent)
}

export = { prepare }
