type Message = { parts: { text: string }[] }

export const Messages = async () => ({
  async "experimental.chat.messages.transform"(_input: object, output: { messages: Message[] }): Promise<void> {
    for (const part of output.messages.flatMap((message) => message.parts)) part.text = part.text.trim()
  },
})
