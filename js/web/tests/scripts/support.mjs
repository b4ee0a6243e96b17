// What the scripts share. They use only standard APIs, so that `bun FILE` checks their expectations.
import assert from "node:assert/strict";

export async function test(name, run) {
  try {
    await run();
  } catch (error) {
    console.error(
      `FAILED: ${name}
`,
      error,
    );
    throw error;
  }
}

export const same = assert.deepEqual;
export const bytes = (text) => new TextEncoder().encode(text);
export const hex = (data) => Buffer.from(data).toString("hex");
export const event = (emitter, name) => new Promise((resolve) => emitter.once(name, resolve));
export const failure = (promise) =>
  promise.then(
    (value) => assert.fail(`expected a rejection, got ${value}`),
    (error) => error,
  );
export const collect = async (stream) =>
  Buffer.concat((await Array.fromAsync(stream)).map((chunk) => Buffer.from(chunk))).toString();

/** Runs `use` with the address of `server` on loopback, and closes the server afterwards. */
export async function listening(server, use) {
  await event(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  try {
    await use(`http://127.0.0.1:${port}`, port);
  } finally {
    server.close();
    server.closeAllConnections?.();
  }
}
