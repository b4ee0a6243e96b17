// The `fetch` global. Plugins often keep a reference to it as they load, so the work waits in ./client.
function fetch(input: unknown, init?: object): Promise<unknown> {
  const client: typeof import("./client") = require("./client");
  return client.fetch(undefined, input, init);
}

export = { fetch };
