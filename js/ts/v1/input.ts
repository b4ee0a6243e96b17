// The first argument of a V1 plugin. Whatever needs a module is made on first use.

interface Facts {
  directory: string
  worktree: string
  serverUrl: string
  /** All but its `id`, which takes a process to find. */
  project: object
}

interface Host {
  fetch: typeof fetch
  projectId(): string
  loadSdk(): { createOpencodeClient(config: object): object }
}

type Adapter = Record<string, (...args: unknown[]) => unknown>

function create(facts: Facts, host: Host) {
  const { directory, worktree, serverUrl } = facts
  const adapters = new Map<string, Adapter>()
  const input = {
    client: standIn({}, () => host.loadSdk().createOpencodeClient({ baseUrl: serverUrl, directory, fetch: host.fetch })),
    project: { id: "", ...facts.project },
    directory,
    worktree,
    experimental_workspace: { register: (type: string, adapter: Adapter) => void adapters.set(type, adapter) },
    serverUrl: undefined,
    $: standIn(() => {}, () => (globalThis as unknown as { Bun: { $: object } }).Bun.$),
  }
  defer(input.project, "id", host.projectId)
  defer(input, "serverUrl", () => new URL(serverUrl))

  /** A hook through which a host calls a method of a workspace adapter. */
  async function workspace(call: { type: string; method: string; args?: unknown[] }, output: { result?: unknown }) {
    const adapter = adapters.get(call.type)
    if (adapter) output.result = await adapter[call.method]!(...(call.args ?? []))
  }
  return { input, workspace, workspaceTypes: () => [...adapters.keys()] }
}

/** Turns a property into one that is computed when first read. */
function defer(owner: object, key: string, make: () => unknown): void {
  const set = (value: unknown) => {
    Reflect.defineProperty(owner, key, { value, writable: true })
    return value
  }
  Object.defineProperty(owner, key, { get: () => set(make()), set })
}

/** Acts as the object that `make` gives. Unlike a getter, it survives being destructured by a plugin that never uses it. */
function standIn(blank: object, make: () => object): object {
  let made: object | undefined
  const real = () => (made ??= make())
  return new Proxy(blank, {
    apply: (_, self, args) => Reflect.apply(real() as () => unknown, self, args),
    get: (_, key) => Reflect.get(real(), key),
    set: (_, key, value) => Reflect.set(real(), key, value),
    has: (_, key) => Reflect.has(real(), key),
    deleteProperty: (_, key) => Reflect.deleteProperty(real(), key),
    defineProperty: (_, key, property) => Reflect.defineProperty(real(), key, { configurable: true, ...property }),
    getPrototypeOf: () => Reflect.getPrototypeOf(real()),
    ownKeys: () => Reflect.ownKeys(real()),
    getOwnPropertyDescriptor(_, key) {
      const property = Reflect.getOwnPropertyDescriptor(real(), key)
      return property && { ...property, configurable: true }
    },
  })
}

export = { create, standIn }
