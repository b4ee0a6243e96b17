import { writeFileSync } from "node:fs"
import { Client } from "@modelcontextprotocol/sdk/client/index.js"
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js"
import { ElicitRequestSchema, ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js"

async function execute({ server, newTool }) {
  const seen = { stderr: "", asked: [], calls: [] }
  const transport = new StdioClientTransport({ ...server, stderr: "pipe" })
  const aborted = new Promise((done) => {
    transport.stderr.on("data", (chunk) => (seen.stderr += chunk).includes("aborted") && done())
  })
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } })
  Object.assign(client, { onerror: (error) => (seen.protocolError = String(error)) })
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
    seen.asked.push(params.message)
    return params.message.includes("live") ? { action: "decline" } : { action: "accept", content: { always: true } }
  })
  const noticed = new Promise((done) => client.setNotificationHandler(ToolListChangedNotificationSchema, done))
  await client.connect(transport)

  async function call(name, args, options) {
    const result = await client.callTool({ name, arguments: args }, undefined, options)
    return (result.isError ? "error: " : "") + result.content[0].text
  }
  seen.tools = (await client.listTools()).tools.map((tool) => tool.name)
  seen.calls.push(await call("echo", { text: "hé" }), await call("fail"))
  seen.calls.push(await call("ship", { to: "live" }), await call("ship", { to: "staging" }), await call("ship", { to: "eu" }))
  seen.unknown = await call("absent").catch((error) => error.code)

  seen.prompts = (await client.listPrompts()).prompts.map((prompt) => prompt.name)
  const prompt = await client.getPrompt({ name: "fix", arguments: { arguments: "the build" } })
  seen.prompt = prompt.messages.map((message) => message.content.text)
  const { uri } = (await client.listResources()).resources.find((resource) => resource.name === "house style")
  seen.skill = [uri, (await client.readResource({ uri })).contents[0].text]

  const cancel = new AbortController()
  const onprogress = ({ message }) => {
    seen.progress = message
    cancel.abort()
  }
  await Promise.all([call("wait", {}, { signal: cancel.signal, onprogress }).catch(() => {}), aborted])

  writeFileSync(`${server.cwd}/.opencode/tools/new.ts`, newTool)
  await noticed
  seen.afterNotice = await call("new")
  await client.close()
  return JSON.stringify(seen)
}

export default { description: "Drives an MCP server", args: { server: { type: "object" }, newTool: { type: "string" } }, execute }
