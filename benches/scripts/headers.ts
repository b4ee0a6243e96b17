export const Headers = async () => ({
  async "chat.headers"(input: { sessionID: string }, output: { headers: Record<string, string> }): Promise<void> {
    output.headers["x-session"] = input.sessionID
  },
})
