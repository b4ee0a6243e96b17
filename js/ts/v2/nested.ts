// The two drafts that have a second level: models under providers, and methods under integrations.

import type { Settle } from "./types"

type Operation = (...args: unknown[]) => unknown
type Keyed = Record<"list" | "get" | "update" | "remove", Operation>
type Bind = (operation: string) => Operation
type Provider = { id: string }

interface MethodInput {
  integrationID: string
  method: { id?: string }
  authorize?(inputs: unknown): unknown
  refresh?(credential: unknown): unknown
  label?(credential: unknown): unknown
}

function catalog(providers: Keyed, bind: Bind): object {
  const models = bind("models")
  // A transform that looks only at providers pays nothing for their models.
  const record = (provider: Provider, id = provider.id) => {
    let map: unknown
    return {
      provider,
      get models() {
        return (map ??= models(id, new Map()))
      },
    }
  }
  return {
    provider: {
      ...providers,
      list: () => (providers.list() as Provider[]).map((provider) => record(provider)),
      get(id: string) {
        const provider = providers.get(id) as Provider | undefined
        return provider && record(provider, id)
      },
    },
    model: {
      get: bind("getModel"),
      update: bind("updateModel"),
      remove: bind("removeModel"),
      default: {
        get() {
          const chosen = bind("getDefault")() as { id: string; providerID: string } | undefined
          return chosen && { providerID: chosen.providerID, modelID: chosen.id }
        },
        set: bind("setDefault"),
      },
    },
  }
}

function integration(integrations: Keyed, bind: Bind, settle: Settle = (result) => result): object {
  const update = ({ integrationID, method, authorize, refresh, label }: MethodInput) =>
    bind("updateMethod")(integrationID, method, {
      authorize:
        authorize &&
        (async (inputs: unknown) => {
          const begun = (await settle(authorize(inputs))) as { callback: unknown }
          const { callback } = begun
          return { ...begun, callback: (code?: string) => settle(typeof callback === "function" ? callback(code ?? undefined) : callback) }
        }),
      refresh: refresh && ((credential: unknown) => settle(refresh(credential))),
      label,
    })
  return { ...integrations, method: { list: bind("listMethods"), update, remove: bind("removeMethod") } }
}

export = { catalog, integration }
