// Commands, key bindings and modes. The host reads the keyboard, so keys are only recorded.

import type { Callback, Link, Props } from "./types"
import partial = require("./partial")

type Key = string | { name: string; ctrl?: boolean; meta?: boolean; shift?: boolean; super?: boolean }
type Outcome = { ok: boolean; reason?: string }

interface Binding {
  key: Key
  cmd?: string | Callback
  desc?: string
}

interface Layer {
  commands?: Props[]
  bindings?: Binding[]
  priority?: number
  mode?: string
  enabled?: unknown
}

function create(link: Link, dialog: object) {
  /** This plugin's own commands, which it can run before they are published and without waiting. */
  const own = new Set<{ name: string; run(options?: Props): Outcome & { result?: unknown } }>()

  function runner(layer: Layer, command: Props) {
    return ({ payload }: Props = {}) => {
      if (layer.mode && layer.mode !== mode.current()) return { ok: false, reason: "inactive" }
      if (!isEnabled(layer.enabled) || !isEnabled(command.enabled)) return { ok: false, reason: "disabled" }
      const result = command.run({ keymap, command, input: command.name, payload, focused: null, target: null, data: {} })
      return result === false ? { ok: false, reason: "rejected" } : { ok: true, result }
    }
  }

  function registerLayer(layer: Layer) {
    const commands = [...(layer.commands ?? [])]
    const bindings = (layer.bindings ?? []).filter(({ cmd }) => cmd).map(({ key, cmd, desc }) => {
      const name = typeof cmd === "string" ? cmd : `${link.plugin}:${spell(key)}`
      if (typeof cmd === "function") commands.push({ name, title: desc, hidden: true, run: cmd })
      return { key: spell(key), command: name, mode: layer.mode }
    })
    const invalid = commands.find((command) => typeof command?.name !== "string" || typeof command.run !== "function")
    if (invalid) throw new TypeError(`the command ${JSON.stringify(invalid.name ?? invalid.title)} needs a name and a run function`)

    const entries = commands.map((command) => ({ name: command.name, run: runner(layer, command) }))
    const undo = link.register("layer", (keep) => ({
      bindings,
      commands: entries.map(({ run }, index) => ({
        ...describe(commands[index]!),
        priority: layer.priority,
        callback: keep(async (payload) => {
          const { result, reason } = run({ payload })
          return (await result) === false ? "rejected" : reason
        }),
      })),
    }))
    entries.forEach((entry) => own.add(entry))
    return () => {
      entries.forEach((entry) => own.delete(entry))
      undo()
    }
  }

  function dispatchCommand(name: string, options?: Props): Outcome {
    if (link.send<boolean>("dispatch", { name, payload: options?.payload })) return { ok: true }
    const entry = [...own].findLast((entry) => entry.name === name)
    const { result: _, ...outcome } = entry?.run(options) ?? { ok: false, reason: "not-found" }
    return outcome
  }

  function getCommands(query?: { namespace?: string | string[] }) {
    const namespaces = query?.namespace === undefined ? undefined : [query.namespace].flat()
    const found = link.send<Props[]>("commands").filter((command) => namespaces?.includes(command.namespace) ?? true)
    return found.map((command) => Object.assign(command, { run: () => dispatchCommand(command.name) }))
  }

  const keymap = partial({ registerLayer, dispatchCommand, runCommand: dispatchCommand, getCommands }, "api.keymap")
  const mode = {
    current: () => link.send<string>("mode"),
    push: (mode: string) => link.register("pushMode", () => ({ mode })),
  }
  const command = {
    register(list: () => Props[]) {
      const legacy = list()
      return registerLayer({
        commands: legacy.map((it) => ({ ...it, name: it.value, namespace: "palette", run: () => it.onSelect?.(dialog) })),
        bindings: legacy.filter((it) => it.keybind).map((it) => ({ key: it.keybind, cmd: it.value })),
      })
    },
    trigger: (name: string) => void dispatchCommand(name),
    show: () => void dispatchCommand("command.palette.show"),
  }
  const formatSequence = (parts: Props[] = []) => parts.map((part) => part.display ?? spell(part.stroke)).join(" ")
  const formatBindings = (bindings: Props[] = []) =>
    bindings.map((binding) => (binding.sequence ? formatSequence(binding.sequence) : spell(binding.key))).join(", ") || undefined
  return { keymap, mode, command, keys: { formatSequence, formatBindings } }
}

/** The fields that a palette shows, each of which may be given as a function. */
function describe(command: Props) {
  const read = (value: unknown) => (typeof value === "function" ? value() : value)
  return {
    name: command.name,
    title: read(command.title),
    description: read(command.description ?? command.desc),
    category: read(command.category),
    namespace: command.namespace,
    slash: command.slashName ?? command.slash?.name,
    aliases: command.slashAliases ?? command.slash?.aliases,
    hidden: Boolean(read(command.hidden)),
  }
}

function isEnabled(enabled: any): boolean {
  if (typeof enabled === "function") return Boolean(enabled())
  return Boolean(typeof enabled?.get === "function" ? enabled.get() : (enabled ?? true))
}

function spell(key: Key): string {
  if (typeof key === "string") return key
  return [...(["ctrl", "meta", "shift", "super"] as const).filter((modifier) => key[modifier]), key.name].join("+")
}

/** `tuiConfig.keybinds`: the bindings that `tui.json` gives, by command. */
function lookup(config: Props) {
  const binding = (cmd: string, value: any): Binding => ({ ...(value.key ? value : { key: value }), cmd })
  const bindings = Object.entries(config).flatMap(([cmd, values]) =>
    [values].flat().filter((value) => value && value !== "none").map((value) => binding(cmd, value)),
  )
  const groups = new Map<string, Binding[]>()
  const get = (command: string) => bindings.filter(({ cmd }) => cmd === command)
  const among = (name: string, commands: string[], wanted: boolean) =>
    (groups.get(name) ?? []).filter(({ cmd }) => commands.includes(cmd as string) === wanted)
  return {
    bindings,
    get,
    has: (command: string) => get(command).length > 0,
    gather: (name: string, commands: string[]) => groups.set(name, groups.get(name) ?? commands.flatMap(get)).get(name),
    pick: (name: string, commands: string[]) => among(name, commands, true),
    omit: (name: string, commands: string[]) => among(name, commands, false),
  }
}

export = { create, lookup }
