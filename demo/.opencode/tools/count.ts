// A custom tool. Its arguments are plain JSON Schema, so it needs no package.
export default {
  description: "Counts the words in a text",
  args: { text: { type: "string", description: "The text to count" } },
  async execute({ text }: { text: string }) {
    return `${text.split(/\s+/).filter(Boolean).length} words`
  },
}
