// The WebSockets of one `Bun.serve`.
import host = require("plugfold:host");
import shared = require("../shared");
import channels = require("./channel");
import type { HttpOps, NetOps, Session } from "../net/wire";

type Handlers = Partial<Record<"open" | "message" | "ping" | "pong" | "close", (...args: unknown[]) => unknown>>;
type Upgrade = { data?: unknown; headers?: HeadersInit };

class ServerWebSocket {
  binaryType = "nodebuffer";
  #hub: Hub;
  #channel: InstanceType<typeof channels.Channel>;

  constructor(
    hub: Hub,
    channel: InstanceType<typeof channels.Channel>,
    public data: unknown,
    readonly remoteAddress?: string,
  ) {
    this.#hub = hub;
    this.#channel = channel;
  }

  get readyState(): number {
    return this.#channel.state;
  }

  get subscriptions(): string[] {
    return [...this.#hub.topics.keys()].filter((topic) => this.isSubscribed(topic));
  }

  getBufferedAmount(): number {
    return this.#channel.buffered;
  }

  send(data: unknown): number {
    return this.#channel.send(data);
  }

  ping(data: unknown = ""): number {
    return this.#channel.send(data, "ping");
  }

  pong(data: unknown = ""): number {
    return this.#channel.send(data, "pong");
  }

  close(code?: number, reason?: string): void {
    this.#channel.close(code, reason);
  }

  terminate(): void {
    this.#channel.terminate();
  }

  cork<R>(callback: (socket: this) => R): R {
    return callback(this);
  }

  subscribe(topic: string): void {
    if (this.#hub.sockets.has(this)) this.#hub.topics.set(topic, (this.#hub.topics.get(topic) ?? new Set()).add(this));
  }

  unsubscribe(topic: string): void {
    const members = this.#hub.topics.get(topic);
    if (members?.delete(this) && members.size === 0) this.#hub.topics.delete(topic);
  }

  isSubscribed(topic: string): boolean {
    return this.#hub.topics.get(topic)?.has(this) ?? false;
  }

  publish(topic: string, data: unknown): number {
    return this.#hub.publish(topic, data, this);
  }
}

const { send, publish } = ServerWebSocket.prototype;
Object.assign(ServerWebSocket.prototype, { sendText: send, sendBinary: send, publishText: publish, publishBinary: publish });

class Hub {
  readonly sockets = new Set<ServerWebSocket>();
  readonly topics = new Map<string, Set<ServerWebSocket>>();

  constructor(readonly handlers: () => Handlers & { publishToSelf?: boolean }) {}

  /** Gives the size of the message, or 0 if nobody got it. */
  publish(topic: string, data: unknown, sender?: ServerWebSocket): number {
    let size = 0;
    for (const socket of this.topics.get(topic) ?? [])
      if (socket !== sender || this.handlers().publishToSelf) size = socket.send(data) || size;
    return size;
  }

  /** Takes over the connection of a request, if it asks for a WebSocket. */
  upgrade(request: Request, session: Session, address: string | undefined, options: Upgrade): boolean {
    const key = request.headers.get("sec-websocket-key");
    if (!key || request.headers.get("upgrade")?.toLowerCase() !== "websocket") return false;
    const headers = new Headers(options.headers);
    const protocol = request.headers.get("sec-websocket-protocol")?.split(",")[0]?.trim();
    if (protocol && !headers.has("sec-websocket-protocol")) headers.set("sec-websocket-protocol", protocol);
    const fields = [["Connection", "Upgrade"], ["Upgrade", "websocket"], ["Sec-WebSocket-Accept", channels.acceptOf(key)], ...headers];
    const head = `HTTP/1.1 101 Switching Protocols\r\n${fields.map((pair) => `${pair.join(": ")}\r\n`).join("")}\r\n`;
    // A connection that breaks concerns only its client.
    this.#serve(session, head, options.data, address).catch(shared.ignore);
    return true;
  }

  async #serve(session: Session, head: string, data: unknown, address?: string): Promise<void> {
    const connection = await host.native<HttpOps>("http").hijack(session);
    await host.native<NetOps>("net").write(connection, shared.bytesOf(head, "latin1"));
    const channel = new channels.Channel();
    const socket = new ServerWebSocket(this, channel, data, address);
    const tell = (name: keyof Handlers, ...args: unknown[]): void => {
      try {
        this.handlers()[name]?.(socket, ...args);
      } catch (error) {
        shared.throwLater(error);
      }
    };
    this.sockets.add(socket);
    const outcome = await channel.run(
      connection,
      true,
      () => tell("open"),
      (kind, message) => tell(kind === "ping" || kind === "pong" ? kind : "message", channels.shaped(message, socket.binaryType)),
    );
    this.sockets.delete(socket);
    for (const topic of socket.subscriptions) socket.unsubscribe(topic);
    tell("close", ...outcome);
  }
}

export = { Hub };
