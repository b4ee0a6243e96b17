// What node:http and node:https have in common. Plugins import these far more often than they call them.
import shared = require("../shared");

type Request = { end(): Request };

const agents = (): typeof import("./agent") => require("./agent");
const client = (): typeof import("./client") => require("./client");
const server = (): typeof import("./server") => require("./server");

function httpModule(secure: boolean): { Agent: object; Server: object; globalAgent: object } {
  const Agent = shared.deferredClass(() => agents()[secure ? "SecureAgent" : "Agent"]);
  const Server = shared.deferredClass(() => server()[secure ? "SecureServer" : "Server"]);
  let agent: object | undefined;
  const real = (): object => (agent ??= Reflect.construct(Agent as ObjectConstructor, []));
  const request = (...args: unknown[]): Request =>
    new (client().ClientRequest)(...args, { fallback: exported.globalAgent });
  const exported = {
    Agent,
    Server,
    globalAgent: new Proxy(
      {},
      {
        get: (_stub, key) => Reflect.get(real(), key),
        set: (_stub, key, value) => Reflect.set(real(), key, value),
        getPrototypeOf: () => Object.getPrototypeOf(real()),
      },
    ),
    request,
    get: (...args: unknown[]) => request(...args).end(),
    createServer: (...args: unknown[]): object => Reflect.construct(Server as ObjectConstructor, args),
  };
  return exported;
}

export = { httpModule, client, server };
