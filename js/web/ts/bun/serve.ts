// Bun.serve.
import host = require("plugfold:host");
import bridge = require("../fetch/bridge");
import shared = require("../shared");
import type { Acceptor, Address, HttpOps, Listener, NetOps, Opened, Session, TlsOps } from "../net/wire";

type Handler = (request: Request, server: Server) => Response | Promise<Response>;
type Route = Response | Handler | Record<string, Response | Handler> | false;
type Exchange = NonNullable<Awaited<ReturnType<HttpOps["next"]>>>;
type Hub = InstanceType<typeof import("../websocket/server").Hub>;
type Options = {
  port?: number | string;
  hostname?: string;
  unix?: string;
  tls?: object;
  development?: boolean;
  routes?: Record<string, Route>;
  fetch?: Handler;
  websocket?: ReturnType<Hub["handlers"]>;
  error?(error: unknown): Response | undefined | Promise<Response | undefined>;
};

const net = host.native<NetOps>("net");
const http = host.native<HttpOps>("http");
const tls = (): TlsOps => host.native("tls");

class Server {
  readonly hostname?: string;
  readonly port?: number;
  readonly address?: Address | string;
  readonly protocol: string;
  readonly url: URL;
  pendingRequests = 0;
  #options: Options;
  #listener: Listener;
  #acceptor?: Acceptor;
  #sessions = new Map<Session, Promise<void>>();
  /** Where each request came from. It has no session once it has become a WebSocket. */
  #origins = new WeakMap<Request, { peer?: Address; session?: Session }>();
  #hub?: Hub;
  #accepting?: Promise<unknown>;
  #referenced = true;

  constructor(options: Options) {
    if (!options?.fetch && !options?.routes)
      throw shared.coded(TypeError, "ERR_INVALID_ARG_TYPE", "Bun.serve() needs a `fetch` handler or `routes`");
    const { env } = process;
    const port = Number(options.port ?? env.BUN_PORT ?? env.PORT ?? env.NODE_PORT ?? 3000);
    this.#options = options;
    this.#acceptor =
      options.tls &&
      tls().acceptor((require("../net/secure") as typeof import("../net/secure")).tlsOptions(options.tls));
    const { listener, local } = net.listen({ host: options.hostname, port, path: options.unix });
    this.#listener = listener;
    this.address = local ?? options.unix;
    this.hostname = local && (options.hostname ?? "localhost");
    this.port = local?.port;
    this.protocol = this.#acceptor ? "https" : "http";
    this.url = new URL(
      local
        ? `${this.protocol}://${this.hostname?.replace(/^[^[].*:.*$|^::.*$/, "[$&]")}:${this.port}`
        : `unix://${options.unix}`,
    );
    this.#accept();
  }

  async stop(force = false): Promise<void> {
    net.unlisten(this.#listener);
    for (const session of this.#sessions.keys()) http.close(session, force);
    if (force) for (const socket of this.#hub?.sockets ?? []) socket.terminate();
    await Promise.all(this.#sessions.values());
  }

  reload(options: Options): void {
    this.#options = { ...this.#options, ...options };
  }

  fetch(input: Request | string): Promise<Response> {
    return this.#answer(typeof input === "string" ? new Request(new URL(input, this.url)) : input);
  }

  requestIP(request: Request): Address | null {
    return this.#origins.get(request)?.peer ?? null;
  }

  upgrade(request: Request, options: Parameters<Hub["upgrade"]>[3] = {}): boolean {
    if (!this.#options.websocket) throw new TypeError("server.upgrade() needs the `websocket` option of Bun.serve()");
    const { peer, session } = this.#origins.get(request) ?? {};
    const { Hub }: typeof import("../websocket/server") = require("../websocket/server");
    this.#hub ??= new Hub(() => this.#options.websocket ?? {});
    if (!session || !this.#hub.upgrade(request, session, peer?.address, options)) return false;
    this.#origins.set(request, { peer });
    return true;
  }

  publish(topic: string, data: unknown): number {
    return this.#hub?.publish(topic, data) ?? 0;
  }

  subscriberCount(topic: string): number {
    return this.#hub?.topics.get(topic)?.size ?? 0;
  }

  get pendingWebSockets(): number {
    return this.#hub?.sockets.size ?? 0;
  }

  /** No request ever times out, so there is no limit to raise. */
  timeout(): void {}

  ref(): void {
    this.#reference(true);
  }

  unref(): void {
    this.#reference(false);
  }

  [Symbol.dispose](): void {
    void this.stop(true);
  }

  #reference(referenced: boolean): void {
    this.#referenced = referenced;
    if (this.#accepting) host.hold(this.#accepting, referenced);
  }

  #accept(): void {
    const accepting = (this.#accepting = net.accept(this.#listener));
    this.#reference(this.#referenced);
    void accepting.then((opened) => {
      if (!opened) return;
      this.#accept();
      // A connection that breaks concerns only its client.
      this.#connect(opened).catch(shared.ignore);
    });
  }

  async #connect({ connection, remote }: Opened): Promise<void> {
    const session = http.serve(this.#acceptor ? (await tls().accept(connection, this.#acceptor))[0] : connection);
    const serve = async (): Promise<void> => {
      for (;;) {
        const next = http.next(session);
        host.hold(next, this.#referenced);
        const exchange = await next;
        if (!exchange) return;
        void this.#handle(exchange, session, remote);
      }
    };
    this.#sessions.set(
      session,
      serve()
        .catch(shared.ignore)
        .finally(() => this.#sessions.delete(session)),
    );
  }

  async #handle(exchange: Exchange, session: Session, peer?: Address): Promise<void> {
    const respond = async (response: Response): Promise<void> =>
      http.respond(exchange.reply, await bridge.toWire(response));
    this.pendingRequests++;
    try {
      const authority = exchange.headers.find(([name]) => name === "host")?.[1] ?? "localhost";
      const url = exchange.url.startsWith("/") ? `${this.protocol}://${authority}${exchange.url}` : exchange.url;
      if (!URL.canParse(url)) return await respond(new Response(null, { status: 400 }));
      const request = new Request(url, bridge.initOf(exchange, exchange.caller));
      this.#origins.set(request, { peer, session });
      const response = await this.#answer(request);
      if (this.#origins.get(request)?.session) await respond(response);
    } catch (error) {
      shared.throwLater(error);
      await respond(new Response("Something went wrong!", { status: 500 }));
    } finally {
      this.pendingRequests--;
    }
  }

  async #answer(request: Request): Promise<Response> {
    const options = this.#options;
    try {
      const handler = match(options.routes ?? {}, request) ?? options.fetch ?? new Response(null, { status: 404 });
      return typeof handler === "function" ? await handler.call(this, request, this) : (handler.clone() as Response);
    } catch (error) {
      const response = await options.error?.(error);
      if (!response) throw error;
      return response;
    }
  }
}

/** The most specific route for a request: by segment, text beats a parameter, which beats a wildcard. It sets `request.params`. */
function match(routes: Record<string, Route>, request: Request): Response | Handler | undefined {
  const rank = (pattern: string): string =>
    pattern.replace(/\/[^/]*/g, (segment) => ({ "*": "2", ":": "1" })[segment.charAt(1)] ?? "0");
  const path = new URL(request.url).pathname.split("/");
  for (const [pattern, route] of Object.entries(routes).toSorted(([a], [b]) =>
    rank(a) < rank(b) ? -1 : Number(rank(a) > rank(b)),
  )) {
    const segments = pattern.split("/");
    const long = segments.at(-1) === "*" ? path.length >= segments.length : path.length === segments.length;
    if (
      !long ||
      !segments.every(
        (segment, index) => segment === "*" || (segment.startsWith(":") ? path[index] : segment === path[index]),
      )
    )
      continue;
    if (!route) return undefined;
    const handler = typeof route === "function" || route instanceof Response ? route : route[request.method];
    if (!handler) continue;
    const { unescape }: typeof import("../url/querystring") = require("../url/querystring");
    const params = segments.flatMap((segment, index) =>
      segment.startsWith(":") ? [[segment.slice(1), unescape(path[index] ?? "")]] : [],
    );
    Object.assign(request, { params: Object.fromEntries(params) });
    return handler as Response | Handler;
  }
}

export = { Server };
