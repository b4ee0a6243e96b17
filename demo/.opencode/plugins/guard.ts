// A V1 plugin: its hook sees every tool call, and a throw stops the call.
import type { Plugin } from "@opencode-ai/plugin"

export const Guard: Plugin = async () => ({
  "tool.execute.before": async (call, { args }) => {
    if (JSON.stringify(args).includes(".env")) throw new Error(`${call.tool} may not touch .env files`)
  },
})
