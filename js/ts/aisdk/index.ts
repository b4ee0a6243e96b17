// The steps of resolving a model through the `aisdk` hooks, and the calls that a host makes on it.
import membrane = require("./membrane")

type Message = ReturnType<typeof membrane.pack>
type Json = Record<string, any>

interface Resolution {
  model: Json
  package: string
  options: Json
  sdk?: any
  language?: any
}

function pack({ sdk, language, ...rest }: Resolution): Message {
  return membrane.pack({ ...rest, sdk: new membrane.Live(sdk), language: new membrane.Live(language) })
}

/** Makes a step of a function that edits the resolution. It also tells the host whether there is an SDK yet. */
function step<T>(edit: (resolution: Resolution, given: T) => unknown) {
  return async (message: Message, given: T) => {
    const resolution: Resolution = membrane.unpack(message)
    await edit(resolution, given)
    return [pack(resolution), resolution.sdk !== undefined && resolution.sdk !== null]
  }
}

const sdkHook = step(async (resolution, hook: (event: Json) => unknown) => {
  const { language: _, ...event } = resolution
  await hook(event)
  Object.assign(resolution, { options: event.options, sdk: event.sdk })
})

const languageHook = step(async (resolution, hook: (event: Json) => unknown) => {
  const { package: _, ...event } = resolution
  await hook(event)
  Object.assign(resolution, { options: event.options, language: event.language })
})

/** Every provider package of the AI SDK exports one function whose name starts with `create`. */
const fromPackage = step((resolution, exports: Json) => {
  const name = Object.keys(exports).find((name) => name.startsWith("create") && typeof exports[name] === "function")
  if (!name) throw new TypeError(`${resolution.package} exports no function whose name starts with "create"`)
  resolution.sdk = exports[name](resolution.options)
})

/** Ends a resolution. Each call that the result starts has `result`, and `abort` for a host that gives up. */
function open(message: Message) {
  const { model, sdk, language: chosen }: Resolution = membrane.unpack(message)
  const language = chosen ?? sdk.languageModel(model.api.id)

  function start(run: (options: Json) => Promise<unknown>, options: Json) {
    const controller = new AbortController()
    return { result: () => outcome(run({ ...options, abortSignal: controller.signal })), abort: () => controller.abort() }
  }
  const generate = (options: Json) => start(async (options) => language.doGenerate(options), options)

  function stream(options: Json) {
    let reader: ReadableStreamDefaultReader | undefined
    const call = start(async (options) => void (reader = (await language.doStream(options)).stream.getReader()), options)
    return {
      result: call.result,
      next: () => outcome(reader!.read()),
      abort: () => (call.abort(), reader?.cancel().catch(() => {})),
    }
  }
  return { generate, stream }
}

/** What a model throws is its answer, not a fault of the code. */
const outcome = (call: Promise<unknown>) =>
  call.then(
    (value) => ({ value: plain(value) }),
    (thrown) => ({ thrown: plain(thrown instanceof Error ? thrown : new Error(String(thrown))) }),
  )

/** Gives bytes as base64 and errors by their fields, which JSON would mangle. */
function plain(value: any): unknown {
  if (value instanceof Error) {
    const { name, message, statusCode, isRetryable, responseHeaders, responseBody } = value as Error & Json
    return { name, message, statusCode, isRetryable, responseHeaders, responseBody }
  }
  if (Object(value) !== value || typeof value.toJSON === "function") return value
  if (Array.isArray(value)) return value.map(plain)
  if (value instanceof Uint8Array) return btoa(Array.from(value, (byte) => String.fromCharCode(byte)).join(""))
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, plain(field)]))
}

export = { sdkHook, languageHook, fromPackage, open }
