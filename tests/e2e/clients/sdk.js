import { createOpencodeClient as createV1 } from "@opencode-ai/sdk/client"
import { createOpencodeClient as createV2 } from "@opencode-ai/sdk/v2/client"

async function execute({ url, password }) {
  const options = { baseUrl: url, headers: { authorization: `Basic ${btoa(`opencode:${password}`)}` } }
  const [v1, { v2 }] = [createV1(options), createV2(options)]
  const agents = (await v2.agent.list()).data

  const { stream } = await v1.event.subscribe()
  const events = [(await stream.next()).value.type]
  await v1.tui.showToast({ body: { message: "hello", variant: "info" } })
  events.push((await stream.next()).value.type)

  return JSON.stringify({
    username: (await v1.config.get()).data.username,
    v1Model: (await v1.app.agents()).data.find((agent) => agent.name === "scout").model,
    defaults: (await v1.config.providers()).data.default,
    v2Model: agents.data.find((agent) => agent.id === "scout").model,
    directory: agents.location.directory,
    models: (await v2.model.list()).data.data.map((model) => model.id),
    session: (await v1.session.list()).error.name,
    events,
  })
}

export default { description: "Reads from an OpenCode server", args: { url: { type: "string" }, password: { type: "string" } }, execute }
