// The context of a V2 plugin, on promises. `effect.ts` wraps it for Effect.

import host = require("plugfold:host")
import type { Context, ContextOps, Domain, DomainName, DraftOps, Plugin, Registered } from "./types"
import type { Registration, Scope, Session, Settle, Transform } from "./types"

type Operations = DraftOps & Record<string, (session: Session, ...args: unknown[]) => unknown>
type Bind = (operation: string) => (...args: unknown[]) => unknown

const ops = host.native<ContextOps>("v2")

function setup(scope: Scope, plugin: Plugin, options: object): unknown {
  if (typeof plugin.effect !== "function") return plugin.setup?.(context(scope, options))
  const effect: typeof import("./effect") = require("./effect")
  return effect(scope, plugin, (settle) => context(scope, options, settle))
}

function context(scope: Scope, options: object, settle?: Settle): Context {
  const named = (name: DomainName): Domain => domain(scope, name, settle)
  const aisdk = (stage: "sdk" | "language") => async (hook: Transform) => {
    if (typeof hook !== "function") throw new TypeError(`aisdk.${stage} takes a function`)
    return published(ops.aisdk(scope, stage, async (event) => (settle ? settle(hook(event)) : hook(event))))
  }
  return {
    options,
    agent: named("agent"),
    aisdk: { sdk: aisdk("sdk"), language: aisdk("language") },
    catalog: named("catalog"),
    command: named("command"),
    integration: {
      ...named("integration"),
      connection: {
        active: async (id: string) => ops.active(scope, id),
        resolve: async (connection: unknown) => ops.resolve(scope, connection),
      },
    },
    plugin: {
      async add(plugin) {
        if (typeof plugin?.id !== "string" || !plugin.id.trim() || typeof (plugin.effect ?? plugin.setup) !== "function") {
          throw new TypeError("plugin.add takes {id, setup} or {id, effect}")
        }
        await ops.add(scope, plugin.id, plugin)
      },
      remove: async (id) => void (await ops.remove(scope, id)),
    },
    reference: named("reference"),
    skill: named("skill"),
  }
}

function domain(scope: Scope, name: DomainName, settle?: Settle): Domain {
  // One draft serves every run, and most plugins use one domain of the six.
  let open: { session: Session; draft: object } | undefined
  return {
    async transform(transform) {
      if (typeof transform !== "function") throw new TypeError(`${name}.transform takes a function`)
      const own = host.native<Operations>(`v2.${name}`)
      if (!open) {
        const session = own.session()
        open = { session, draft: draft(name, (operation) => own[operation]!.bind(null, session), settle) }
      }
      const run: Transform = settle ? (draft) => settle(transform(draft)) : transform
      return published(own.register(scope, open.session, open.draft, run, transform))
    },
    reload: async () => void (await host.native<DraftOps>(`v2.${name}`).reload(scope)),
  }
}

async function published(registered: Registered): Promise<Registration> {
  await ops.published(registered)
  return { dispose: async () => void (await ops.dispose(registered)) }
}

function draft(name: DomainName, bind: Bind, settle?: Settle): object {
  if (name === "reference") return { add: bind("add"), remove: bind("remove"), list: bind("list") }
  if (name === "skill") return { source: bind("source"), list: bind("list") }
  const keyed = { list: bind("list"), get: bind("get"), update: bind("update"), remove: bind("remove") }
  if (name === "command") return keyed
  if (name === "agent") return { ...keyed, default: (id?: string) => bind("setDefault")(id) }
  const nested: typeof import("./nested") = require("./nested")
  return nested[name](keyed, bind, settle)
}

export = setup
