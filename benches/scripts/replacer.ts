// Replaces one child again and again, then publishes the median time in milliseconds as a command.

type Draft = { update(key: string, edit: (entry: { steps?: number; template?: string }) => void): void }
type Domain = { transform(transform: (draft: Draft) => void): Promise<unknown> }
type Context = { agent: Domain; command: Domain; plugin: { add(plugin: object): Promise<void> } }

const child = (steps: number) => ({
  id: "child",
  setup: (own: Context) => own.agent.transform((agents) => agents.update("child", (agent) => (agent.steps = steps))),
})

async function measure(context: Context): Promise<void> {
  // A call made while loading goes on would be staged, and resolve before it was published.
  while (!process.env.START) await new Promise((resolve) => setTimeout(resolve, 50))
  const times: number[] = []
  for (let round = 0; round < 400; round++) {
    const start = performance.now()
    await context.plugin.add(child(round + 2))
    times.push(performance.now() - start)
  }
  const median = times.slice(100).sort((a, b) => a - b)[150]
  await context.command.transform((commands) => commands.update("median", (command) => (command.template = `${median}`)))
}

export default {
  id: "replacer",
  async setup(context: Context): Promise<void> {
    await context.plugin.add(child(1))
    void measure(context)
  },
}
