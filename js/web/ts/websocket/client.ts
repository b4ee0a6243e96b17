// The `WebSocket` global.
import host = require("plugfold:host");
import events = require("../events");
import secure = require("../net/secure");
import shared = require("../shared");
import channels = require("./channel");
import type { BodyOps } from "../fetch/wire";
import type { Connection, HttpOps, NetOps, TlsOps } from "../net/wire";

/** Bun and Node take these in place of the list of protocols. */
type Options = { protocols?: string | string[]; protocol?: string; headers?: HeadersInit; tls?: object; proxy?: unknown };

const tokens = host.native<BodyOps>("body");
const { CONNECTING, CLOSING } = channels.STATES;

class WebSocket extends events.EventTarget {
  /** As in Bun. Browsers start with `blob`. */
  binaryType = "nodebuffer";
  readonly url: string;
  readonly extensions = "";
  protocol = "";
  #channel = new channels.Channel();
  #attempt = tokens.token();
  #calledOff = Promise.withResolvers<never>();

  constructor(address: string | URL, given?: string | string[] | Options) {
    super();
    const url = URL.parse(address);
    if (url) url.protocol = url.protocol.replace("http", "ws");
    if (!url || !/^wss?:$/.test(url.protocol) || url.hash)
      throw new DOMException(`${address} is not a WebSocket URL`, "SyntaxError");
    const options: Options = typeof given === "string" || Array.isArray(given) ? { protocols: given } : { ...given };
    if (options.proxy) host.unsupported("The WebSocket option proxy")();
    this.url = url.href;
    void Promise.race([this.#connect(url, options), this.#calledOff.promise]).then(
      (connection) => this.#run(connection, url.origin),
      (error) => this.#fail(error),
    );
  }

  get readyState(): number {
    return this.#channel.state;
  }

  get bufferedAmount(): number {
    return this.#channel.buffered;
  }

  send(data: unknown): void {
    if (this.readyState === CONNECTING) throw new DOMException("The WebSocket is not open yet", "InvalidStateError");
    this.#channel.send(data);
  }

  ping(data: unknown = ""): void {
    this.#channel.send(data, "ping");
  }

  pong(data: unknown = ""): void {
    this.#channel.send(data, "pong");
  }

  close(code?: number, reason?: string): void {
    if (this.readyState !== CONNECTING) return this.#channel.close(code, reason);
    this.#channel.state = CLOSING;
    tokens.abort(this.#attempt);
    this.#calledOff.reject(new Error("it was closed before it had opened"));
  }

  terminate(): void {
    if (this.readyState === CONNECTING) this.close();
    else this.#channel.terminate();
  }

  async #connect(url: URL, options: Options): Promise<Connection> {
    const [name, encrypted] = [url.hostname.replace(/^\[|]$/g, ""), url.protocol === "wss:"];
    const port = Number(url.port || (encrypted ? 443 : 80));
    let { connection } = await host.native<NetOps>("net").connect({ host: name, port }, this.#attempt);
    if (encrypted)
      [connection] = await host.native<TlsOps>("tls").connect(connection, name, secure.tlsOptions(options.tls ?? {}));

    const key = crypto.getRandomValues(new Uint8Array(16)).toBase64();
    const offered = [options.protocols ?? options.protocol ?? []].flat();
    const headers = new Headers({ host: url.host });
    if (url.username)
      headers.set("authorization", `Basic ${shared.utf8(decodeURIComponent(`${url.username}:${url.password}`)).toBase64()}`);
    for (const [field, value] of new Headers(options.headers)) headers.set(field, value);
    const upgrade = { connection: "Upgrade", upgrade: "websocket", "sec-websocket-version": "13", "sec-websocket-key": key };
    for (const [field, value] of Object.entries(upgrade)) headers.set(field, value);
    if (offered.length > 0) headers.set("sec-websocket-protocol", offered.join(", "));

    const request = { method: "GET", url: url.pathname + url.search, headers: [...headers], body: null };
    const answer = await host.native<HttpOps>("http").request(connection, request);
    const fields = new Headers(answer.headers);
    this.protocol = fields.get("sec-websocket-protocol") ?? "";
    if (!answer.upgraded) throw new Error(`the server answered ${answer.status}`);
    if (fields.get("sec-websocket-accept") !== channels.acceptOf(key) || (this.protocol && !offered.includes(this.protocol)))
      throw new Error("the server's handshake is wrong");
    return answer.upgraded;
  }

  async #run(connection: Connection, origin: string): Promise<void> {
    const [code, reason] = await this.#channel.run(
      connection,
      false,
      () => this.dispatchEvent(new events.Event("open")),
      (kind, data) => {
        const type = kind === "ping" || kind === "pong" ? kind : "message";
        this.dispatchEvent(new events.MessageEvent(type, { data: channels.shaped(data, this.binaryType), origin }));
      },
    );
    this.dispatchEvent(new events.CloseEvent("close", { code, reason, wasClean: code !== channels.ABNORMAL }));
  }

  #fail(error: Error): void {
    this.#channel.terminate();
    const message = `WebSocket connection to '${this.url}' failed: ${error.message}`;
    this.dispatchEvent(new events.ErrorEvent("error", { message, error }));
    this.dispatchEvent(new events.CloseEvent("close", { code: channels.ABNORMAL }));
  }
}

for (const holder of [WebSocket, WebSocket.prototype]) Object.assign(holder, channels.STATES);
for (const type of ["open", "message", "error", "close"]) events.handlerProperty(WebSocket.prototype, type);
shared.webInterface(WebSocket, ["url", "readyState"]);

export = { WebSocket };
