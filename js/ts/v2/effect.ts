// Runs an Effect plugin on the `effect` package that the plugin itself imports.

import host = require("plugfold:host")
import type { Context, ContextOps, Domain, Plugin, Registration, Scope, Settle, Transform } from "./types"

type Effect = { readonly effect: unique symbol }
type EffectScope = { readonly scope: unique symbol }
type Exit = { _tag: "Success"; value: unknown } | { _tag: "Failure"; cause: unknown }

/** The few parts of the package that are used here. */
interface Modules {
  Effect: {
    acquireRelease(acquire: Effect, release: (registration: Registration) => Effect): Effect
    isEffect(value: unknown): value is Effect
    map(effect: Effect, change: (registration: Registration) => unknown): Effect
    promise(start: () => Promise<unknown>): Effect
    tryPromise(options: { try(): Promise<unknown>; catch(error: unknown): unknown }): Effect
    runFork(effect: Effect): { addObserver(observer: (exit: Exit) => void): void; interruptUnsafe(): void }
    suspend(make: () => unknown): Effect
  }
  Scope: {
    makeUnsafe(): EffectScope
    provide(effect: Effect, scope: EffectScope): Effect
    close(scope: EffectScope, exit: Exit): Effect
  }
  Cause: { squash(cause: unknown): unknown }
}

const ops = host.native<ContextOps>("v2")

async function setup(scope: Scope, plugin: Plugin, promised: (settle: Settle) => Context): Promise<void> {
  const Effect = await ops.import<Modules["Effect"]>(scope, "effect/Effect")
  const Scope = await ops.import<Modules["Scope"]>(scope, "effect/Scope")
  const Cause = await ops.import<Modules["Cause"]>(scope, "effect/Cause")
  const own = Scope.makeUnsafe()
  const fork = (effect: Effect) => {
    const fiber = Effect.runFork(Scope.provide(effect, own))
    return { fiber, exit: new Promise<Exit>((resolve) => fiber.addObserver(resolve)) }
  }
  const unwrap = (exit: Exit): unknown => (exit._tag === "Success" ? exit.value : Promise.reject(Cause.squash(exit.cause)))
  const settle: Settle = (result) => (Effect.isEffect(result) ? fork(result).exit.then(unwrap) : result)

  const context = lift(Effect, promised(settle))
  const { fiber, exit } = fork(Effect.suspend(() => plugin.effect?.(context)))
  ops.onClose(scope, async () => {
    fiber.interruptUnsafe()
    await settle(Scope.close(own, await exit))
  })
  await unwrap(await exit)
}

/** The same context, with effects in place of promises. */
function lift(Effect: Modules["Effect"], base: Context): object {
  const lifted =
    <Argument>(call: (argument: Argument) => Promise<unknown>) =>
    (argument: Argument): Effect =>
      Effect.promise(() => call(argument))
  // A registration belongs to the scope that it is made in, which may be narrower than the plugin's.
  const scoped = (register: (callback: Transform) => Promise<Registration>) => (callback: Transform) => {
    const dispose = lifted((registration: Registration) => registration.dispose())
    const held = Effect.acquireRelease(lifted(register)(callback), dispose)
    return Effect.map(held, (registration) => ({ dispose: dispose(registration) }))
  }
  const domain = ({ transform, reload }: Domain) => ({ transform: scoped(transform), reload: lifted(reload) })
  const { active, resolve } = base.integration.connection
  return {
    options: base.options,
    agent: domain(base.agent),
    aisdk: { sdk: scoped(base.aisdk.sdk), language: scoped(base.aisdk.language) },
    catalog: domain(base.catalog),
    command: domain(base.command),
    integration: {
      ...domain(base.integration),
      connection: {
        active: lifted(active),
        resolve: (connection: never) => Effect.tryPromise({ try: () => resolve(connection), catch: (error) => error }),
      },
    },
    plugin: { add: lifted(base.plugin.add), remove: lifted(base.plugin.remove) },
    reference: domain(base.reference),
    skill: domain(base.skill),
  }
}

export = setup
