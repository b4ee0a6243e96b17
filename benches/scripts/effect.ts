import { define } from "@opencode-ai/plugin/v2/effect"
import { Effect } from "effect"

export default define({
  id: "effect",
  effect: Effect.fn(function* (context) {
    yield* context.command.transform((commands) => commands.update("greet", (command) => (command.template = "Hello")))
  }),
})
