export default {
  description: "Gives the text back",
  args: { text: { type: "string" } },
  execute: async ({ text }: { text: string }): Promise<string> => text,
}
