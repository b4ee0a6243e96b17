// A V2 plugin: its transform is replayed whenever the agents are rebuilt.
import { define } from "@opencode-ai/plugin/v2/promise"

const MOST_STEPS: number = 12

export default define({
  id: "thrift",
  async setup(ctx) {
    await ctx.agent.transform((agents) => {
      agents.update("reviewer", (agent) => {
        agent.steps = Math.min(agent.steps ?? MOST_STEPS, MOST_STEPS)
      })
    })
  },
})
