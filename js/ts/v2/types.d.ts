export type Transform = (draft: unknown) => unknown

/** Values that only native code looks into. */
export type Scope = { readonly scope: unique symbol }
export type Session = { readonly session: unique symbol }
export type Registered = { readonly registered: unique symbol }

export interface Plugin {
  id: string
  setup?(context: unknown): unknown
  effect?(context: unknown): unknown
}

export interface Registration {
  dispose(): Promise<void>
}

export interface Domain {
  transform(transform: Transform): Promise<Registration>
  reload(): Promise<void>
}

export type DomainName = "agent" | "catalog" | "command" | "integration" | "reference" | "skill"

export interface Context extends Record<DomainName, Domain> {
  options: object
  integration: Domain & { connection: Record<"active" | "resolve", (argument: never) => Promise<unknown>> }
  aisdk: Record<"sdk" | "language", (hook: Transform) => Promise<Registration>>
  plugin: { add(plugin: Plugin): Promise<void>; remove(id: string): Promise<void> }
}

/** Turns what a plugin's function returned into something that can be awaited. */
export type Settle = (result: unknown) => unknown

/** An answer that has already come is no promise. */
type Answer = Promise<void> | undefined

export interface ContextOps {
  published(registered: Registered): Answer
  dispose(registered: Registered): Answer
  aisdk(scope: Scope, stage: "sdk" | "language", hook: Transform): Registered
  add(scope: Scope, id: string, plugin: Plugin): Answer
  remove(scope: Scope, id: string): Answer
  onClose(scope: Scope, cleanup: () => unknown): void
  import<Module>(scope: Scope, name: string): Promise<Module>
  active(scope: Scope, integrationID: string): Promise<unknown>
  resolve(scope: Scope, connection: unknown): Promise<unknown>
}

/** Each domain has these, and some of its own, which all take the session first. */
export interface DraftOps {
  session(): Session
  register(scope: Scope, session: Session, draft: object, run: Transform, written: Transform): Registered
  reload(scope: Scope): Answer
}
