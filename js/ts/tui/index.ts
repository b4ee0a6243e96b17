// The `api` of a TUI plugin. All state that plugins share is the host's; this half holds only functions.

import type { Callback, Link, Props } from "./types"
import keymap = require("./keymap")
import theme = require("./theme")
import ui = require("./ui")
import partial = require("./partial")
import input = require("../v1/input")

interface Host {
  send(request: object): any
  serverUrl: string
  fetch: typeof fetch
  loadSdk(): { createOpencodeClient(config: object): object }
}

interface Start {
  version: string
  meta: { id: string }
  config: Props
  path: Record<string, string>
}

/** Makes one activation: `start` runs the plugin, and `invoke` calls a function that it has handed over. */
function create() {
  const callbacks = new Map<number, Callback>()
  let last = 0

  function connect(host: Host, plugin: string): Link {
    const link: Link = {
      plugin,
      send: (op, fields) => host.send({ ...fields, op }),
      keep: (callback) => (callbacks.set(++last, callback), last),
      release: (id) => void callbacks.delete(id),
      register(op, describe) {
        const [id, kept] = [++last, [] as number[]]
        const keep = (callback: Callback) => kept[kept.push(link.keep(callback)) - 1]!
        link.send(op, { ...describe(keep), id })
        return () => {
          link.send("release", { id })
          kept.forEach(link.release)
        }
      },
    }
    return link
  }

  async function start(host: Host, module: { tui: Callback }, options: unknown) {
    const facts: Start = host.send({ op: "start" })
    await module.tui(api(connect(host, facts.meta.id), host, facts), options, facts.meta)
  }

  return { start, invoke: (id: number, argument: unknown) => callbacks.get(id)?.(argument) }
}

function api(link: Link, host: Host, facts: Start) {
  const [themeApi, uiApi] = [theme.create(link), ui.create(link)]
  return {
    ...keymap.create(link, uiApi.dialog),
    app: { version: facts.version },
    tuiConfig: freeze({ ...facts.config, keybinds: keymap.lookup(facts.config.keybinds ?? {}) }),
    lifecycle: lifecycle(link),
    client: input.standIn({}, () => host.loadSdk().createOpencodeClient({ baseUrl: host.serverUrl, directory: facts.path.directory, fetch: host.fetch })),
    event: events(link),
    state: state(link, facts),
    theme: themeApi,
    ui: uiApi,
    route: ui.routes(link),
    slots: ui.slots(link, { theme: themeApi }),
    renderer: partial({ requestRender: () => void link.send("redraw") }, "api.renderer"),
    kv: {
      ready: true,
      get: (key: string, fallback?: unknown) => link.send<unknown>("kvGet", { key }) ?? fallback,
      set: (key: string, value: unknown) => void link.send("kvSet", { key, value }),
    },
    plugins: {
      list: () => link.send("plugins"),
      activate: async (id: string) => link.send("enable", { id, enabled: true }),
      deactivate: async (id: string) => link.send("enable", { id, enabled: false }),
      add: async (spec: string) => link.send("add", { spec }),
      install: async (spec: string, options?: { global?: boolean }) => link.send("install", { spec, ...options }),
    },
    attention: {
      async notify({ title, message }: { title?: string; message: string }) {
        const ok = Boolean(message?.trim()) && link.send<boolean>("notify", { title, message })
        const skipped = message?.trim() ? "attention_disabled" : "empty_message"
        return { ok, notification: ok, sound: false, ...(ok ? {} : { skipped }) }
      },
      soundboard: partial({}, "api.attention.soundboard"),
    },
  }
}

function lifecycle(link: Link) {
  const controller = new AbortController()
  function onDispose(cleanup: Callback) {
    // Whichever cleanup runs first aborts the signal, so that all of them find it aborted.
    const callback = link.keep(async () => {
      controller.abort()
      await cleanup()
    })
    link.send("cleanup", { callback })
    return () => link.release(callback)
  }
  onDispose(() => {})
  return { signal: controller.signal, onDispose }
}

function events(link: Link) {
  const handlers = new Set<{ type: string; handler: Callback }>()
  let listening = false
  function deliver(event: { type: string }) {
    // Each in a job of its own, so that one that throws is reported and the others still run.
    for (const { type, handler } of handlers) if (type === event.type) void Promise.resolve(event).then(handler)
  }
  function on(type: string, handler: Callback) {
    if (!listening) link.send("listen", { callback: link.keep(deliver) })
    listening = true
    const entry = { type, handler }
    handlers.add(entry)
    return () => void handlers.delete(entry)
  }
  return { on }
}

/** Sessions belong to the embedder. Where it supplies none, there are none. */
function state(link: Link, { path }: Start) {
  const query = (what: string, none?: unknown) => (id?: string) => link.send<unknown>("state", { what, id }) ?? structuredClone(none)
  const lists = ["diff", "todo", "messages", "permission", "question"].map((name) => [name, query(`session.${name}`, [])])
  return {
    ready: true,
    path,
    get config() {
      return query("config")()
    },
    get provider() {
      return query("provider")()
    },
    get vcs() {
      return query("vcs")()
    },
    session: {
      ...Object.fromEntries(lists),
      count: query("session.count", 0),
      get: query("session.get"),
      status: query("session.status"),
    },
    part: query("part", []),
    lsp: query("lsp", []),
    mcp: query("mcp", []),
  }
}

function freeze<T>(value: T): T {
  if (typeof value === "object" && value) Object.values(Object.freeze(value)).forEach(freeze)
  return value
}

export = { create }
