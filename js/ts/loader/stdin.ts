// Gives `process.stdin` the user's lines, for plugins that ask questions of their own during a login.
import stream = require("node:stream")
import process = require("node:process")
import timers = require("node:timers/promises")

let attached = false

/** Each script of the sandbox calls this before its import. */
function attach(nextLine: () => Promise<string | undefined>): void {
  if (attached) return
  attached = true
  // The host reads the same lines, so none may be taken ahead. A reader that has its answer pauses within this tick.
  async function fill() {
    await timers.setImmediate()
    if (stdin.isPaused()) return void stdin.once("resume", fill)
    const line = await nextLine()
    stdin.push(typeof line === "string" ? `${line}\n` : null)
  }
  const stdin = new stream.Readable({ highWaterMark: 0, read: () => void fill().catch((error) => stdin.destroy(error)) })
  const value = Object.assign(stdin, { fd: 0, ref: () => stdin, unref: () => stdin })
  Object.defineProperty(process, "stdin", { value, enumerable: true, configurable: true })
}

export = attach
