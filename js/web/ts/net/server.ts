// net.Server.
import EventEmitter = require("node:events");
import host = require("plugfold:host");
import shared = require("../shared");
import sockets = require("./socket");
import type { Address, Listener, NetOps, Opened } from "./wire";

type Socket = InstanceType<typeof sockets.Socket>;
type Options = { allowHalfOpen?: boolean; pauseOnConnect?: boolean };

const ops = host.native<NetOps>("net");

class Server extends EventEmitter {
  maxConnections?: number;
  #options: Options;
  #listener?: Listener;
  #address: Address | string | null = null;
  #connections = new Set<Socket>();
  #closing = false;
  #accepting?: Promise<unknown>;
  #referenced = true;

  constructor(options?: Options | ((socket: Socket) => void), connected?: (socket: Socket) => void) {
    super();
    this.#options = (typeof options === "object" && options) || {};
    const listener = typeof options === "function" ? options : connected;
    if (listener) this.on("connection", listener);
  }

  get listening(): boolean {
    return this.#listener !== undefined;
  }

  listen(...args: unknown[]): this {
    if (this.#listener)
      throw shared.coded(
        Error,
        "ERR_SERVER_ALREADY_LISTEN",
        "Listen method has been called more than once without closing.",
      );
    const [options, listening] = sockets.normalise(args);
    const place = sockets.placeOf(options);
    if (listening) this.once("listening", listening);
    options.signal?.addEventListener("abort", () => this.close(), { once: true });
    try {
      const { listener, local } = ops.listen(place);
      this.#listener = listener;
      this.#address = local ?? place.path ?? null;
      this.#accept(listener);
      process.nextTick(() => this.#listener === listener && this.emit("listening"));
    } catch (error) {
      process.nextTick(() => this.emit("error", error));
    }
    return this;
  }

  address(): Address | string | null {
    return this.#address;
  }

  close(closed?: (error?: Error) => void): this {
    const error = this.#listener ? undefined : shared.coded(Error, "ERR_SERVER_NOT_RUNNING", "Server is not running.");
    if (closed) this.once("close", () => closed(error));
    if (this.#listener) ops.unlisten(this.#listener);
    this.#listener = undefined;
    this.#address = null;
    this.#closing = true;
    this.#closeIfDrained();
    return this;
  }

  getConnections(callback: (error: null, count: number) => void): this {
    process.nextTick(callback, null, this.#connections.size);
    return this;
  }

  ref(): this {
    return this.#reference(true);
  }

  unref(): this {
    return this.#reference(false);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return new Promise((resolve) => this.close(() => resolve()));
  }

  /** Announces a new connection. A TLS server does so after its handshake. */
  admit(opened: Opened): void {
    this.emit("connection", this.track(new sockets.Socket(this.#options).adopt(opened)));
  }

  track(socket: Socket): Socket {
    if (this.#options.pauseOnConnect) socket.pause();
    this.#connections.add(socket);
    socket.once("close", () => {
      this.#connections.delete(socket);
      this.#closeIfDrained();
    });
    return Object.assign(socket, { server: this });
  }

  #accept(listener: Listener): void {
    const accepted = (opened?: Opened): void => {
      if (!opened) return;
      this.#accept(listener);
      if (this.#connections.size >= (this.maxConnections ?? Infinity)) ops.close(opened.connection);
      else this.admit(opened);
    };
    const accepting = (this.#accepting = ops.accept(listener));
    this.#reference(this.#referenced);
    accepting.then(accepted, (error) => this.emit("error", error));
  }

  #closeIfDrained(): void {
    if (!this.#closing || this.#connections.size) return;
    this.#closing = false;
    process.nextTick(() => this.emit("close"));
  }

  #reference(referenced: boolean): this {
    this.#referenced = referenced;
    if (this.#accepting) host.hold(this.#accepting, referenced);
    return this;
  }
}

export = { Server };
