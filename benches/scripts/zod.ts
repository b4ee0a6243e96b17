import { tool } from "@opencode-ai/plugin"

export default tool({
  description: "Counts words",
  args: { text: tool.schema.string().describe("The text"), least: tool.schema.number().default(1) },
  execute: async ({ text, least }: { text: string; least: number }): Promise<string> =>
    `${text.split(" ").filter((word) => word.length >= least).length}`,
})
