// `api.theme`.

import type { Link, Props } from "./types"
import opentui = require("./opentui")

function create(link: Link) {
  const selected = () => link.send<string>("selectedTheme")
  const content = (name: string) => link.send<Props | null>("theme", { name })
  const has = (name: string) => content(name) !== null
  const mode = () => link.send<"dark" | "light">("colorMode")

  /** Follows names through `defs` and the theme itself. A colour that it does not give is transparent. */
  function color(key: string) {
    const { defs = {}, theme = {} } = content(selected()) ?? {}
    if (key === "thinkingOpacity") return theme[key] ?? 1
    const seen = new Set<unknown>()
    let value = theme[key]
    while (value && !seen.has(value) && !String(value).startsWith("#")) {
      seen.add(value)
      value = typeof value === "object" ? value[mode()] : (defs[value] ?? theme[value])
    }
    return String(value).startsWith("#") ? opentui.RGBA.fromHex(value) : new opentui.RGBA()
  }

  return {
    ready: true,
    current: new Proxy({}, { get: (_, key) => (typeof key === "string" ? color(key) : undefined) }),
    get selected() {
      return selected()
    },
    has,
    mode,
    set(name: string) {
      if (has(name)) link.send("kvSet", { key: "theme", value: name })
      return has(name)
    },
    install: async (path: string) => void (await link.send("installTheme", { path: String(path) })),
  }
}

export = { create }
