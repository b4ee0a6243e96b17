type Agents = { update(id: string, edit: (agent: { steps?: number }) => void): void }
type Context = { agent: { transform(transform: (agents: Agents) => void): Promise<unknown> } }

const STEPS = 1

export default {
  id: "NAME",
  setup: (context: Context) => context.agent.transform((agents) => agents.update("NAME", (agent) => (agent.steps = STEPS))),
}
