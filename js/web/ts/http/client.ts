// http.ClientRequest.
import host = require("plugfold:host");
import sockets = require("../net/socket");
import shared = require("../shared");
import agents = require("./agent");
import checks = require("./headers");
import messages = require("./messages");
import type { Pair, Payload } from "../fetch/wire";
import type { HttpOps } from "../net/wire";

type Socket = InstanceType<typeof sockets.Socket>;
type Agent = InstanceType<typeof agents.Agent>;
type IncomingMessage = InstanceType<typeof messages.IncomingMessage>;
type Options = Partial<Record<"protocol" | "host" | "hostname" | "method" | "path" | "auth" | "socketPath", string>> & {
  port?: number | string;
  defaultPort?: number;
  headers?: object;
  setHost?: boolean;
  timeout?: number;
  signal?: AbortSignal;
  agent?: Agent | false;
  createConnection?: Agent["createConnection"];
};

const ops = host.native<HttpOps>("http");

class ClientRequest extends messages.OutgoingMessage {
  readonly agent: Agent;
  readonly protocol: string;
  readonly host: string;
  method: string;
  path: string;
  aborted = false;
  reusedSocket = false;
  res: IncomingMessage | null = null;
  #socket = Promise.withResolvers<Socket>();

  constructor(...args: unknown[]) {
    super({ autoDestroy: false });
    const { fallback = new agents.Agent(), ...options } = merge(args);
    const responded = args.find((arg) => typeof arg === "function") as (() => void) | undefined;
    this.agent = options.agent || fallback;
    // A proxy agent may serve both schemes, so the module that was called decides.
    this.protocol = fallback.protocol;
    if (options.protocol && options.protocol !== this.protocol && options.protocol !== this.agent.protocol) {
      throw shared.coded(
        TypeError,
        "ERR_INVALID_PROTOCOL",
        `Protocol "${options.protocol}" not supported. Expected "${this.protocol}"`,
      );
    }
    this.host = options.hostname || options.host || "localhost";
    this.method = (options.method ?? "GET").toUpperCase();
    this.path = options.path || "/";
    checks.validateHeaderName(this.method, "Method");
    if (/[^!-\xff]/.test(this.path))
      throw shared.coded(TypeError, "ERR_UNESCAPED_CHARACTERS", "Request path contains unescaped characters");

    const secureEndpoint = (options.protocol ?? this.protocol) === "https:";
    const usualPort = options.defaultPort ?? (secureEndpoint ? 443 : 80);
    const port = Number(options.port || usualPort);
    this.setHeaders(options.headers ?? {});
    if (options.setHost !== false && !this.hasHeader("host"))
      this.setHeader(
        "Host",
        (this.host.includes(":") ? `[${this.host}]` : this.host) + (port === usualPort ? "" : `:${port}`),
      );
    if (options.auth && !this.hasHeader("authorization"))
      this.setHeader("Authorization", `Basic ${shared.utf8(options.auth).toBase64()}`);
    if (responded) this.once("response", responded);
    if (options.timeout) this.setTimeout(options.timeout);
    if (options.signal) this.#follow(options.signal);

    const place = { ...options, host: this.host, port, secureEndpoint, signal: undefined };
    const own = !options.agent && options.createConnection;
    const agent = own ? Object.assign(new agents.Agent(), { createConnection: own }) : this.agent;
    if (!this.destroyed) agent.addRequest(this, place);
  }

  /** The agent calls this with the socket that it has opened. */
  onSocket(given?: object, error?: Error | null): void {
    const socket = given as Socket | undefined;
    if (!socket) return void this.destroy(error ?? undefined);
    socket.on("error", (cause) => this.#fail(cause));
    socket.on("timeout", () => [this, this.res].map((target) => target?.emit("timeout")));
    process.nextTick(() => {
      if (this.destroyed) return void socket.destroy();
      this.socket = socket;
      this.emit("socket", socket);
      this.#socket.resolve(socket);
    });
  }

  abort(): void {
    if (!this.aborted) process.nextTick(() => this.emit("abort"));
    this.aborted = true;
    this.destroy();
  }

  setNoDelay(): void {}
  setSocketKeepAlive(): void {}

  override _destroy(error: Error | null, done: (error?: Error | null) => void): void {
    const hungUp = this.socket && !this.res ? messages.reset("socket hang up") : null;
    if (this.res && !this.res.complete) this.res.destroy(error ?? messages.reset("aborted"));
    if (!this.res?.complete) this.socket?.destroy();
    super._destroy(error ?? hungUp, done);
  }

  protected override start(headers: Pair[], body: Payload): void {
    if (!this.hasHeader("connection") && this.method !== "CONNECT") headers.push(["Connection", "close"]);
    const exchange = async (): Promise<void> => {
      const socket = await this.#socket.promise;
      const answer = await ops.request(sockets.tunnel(socket), { method: this.method, url: this.path, headers, body });
      if (this.destroyed) return;
      const response = (this.res = Object.assign(new messages.IncomingMessage(socket, answer), {
        statusCode: answer.status,
        statusMessage: answer.statusText,
        req: this,
      }));
      // Listeners run outside this promise, so that what they throw is uncaught, as in Node.
      process.nextTick(() =>
        answer.upgraded
          ? this.#upgrade(response, new sockets.Socket().adopt({ connection: answer.upgraded }))
          : this.#respond(response),
      );
    };
    exchange().catch((error) => this.#fail(error));
  }

  #respond(response: IncomingMessage): void {
    response.once("close", () => this.destroy());
    if (!this.emit("response", response)) response.resume();
  }

  #upgrade(response: IncomingMessage, socket: Socket): void {
    response.complete = true;
    if (!this.emit(this.method === "CONNECT" ? "connect" : "upgrade", response, socket, Buffer.alloc(0)))
      socket.destroy();
    this.destroy();
  }

  /** Once there is a response, its body reports the rest. */
  #fail(error: Error): void {
    if (!this.res) this.destroy(error);
  }

  #follow(signal: AbortSignal): void {
    const abort = (): void =>
      void this.destroy(
        Object.assign(new Error("The operation was aborted", { cause: signal.reason }), {
          name: "AbortError",
          code: "ABORT_ERR",
        }),
      );
    if (signal.aborted) return abort();
    signal.addEventListener("abort", abort);
    this.once("close", () => signal.removeEventListener("abort", abort));
  }
}

/** Merges a URL and any options, later over earlier. `fallback` is the calling module's global agent. */
function merge(args: unknown[]): Options & { fallback?: Agent } {
  const { urlToHttpOptions } = require("node:url");
  const parts = args.map((arg) =>
    typeof arg === "string" || arg instanceof URL ? urlToHttpOptions(new URL(arg)) : typeof arg === "object" && arg,
  );
  return Object.assign({}, ...parts);
}

export = { ClientRequest };
