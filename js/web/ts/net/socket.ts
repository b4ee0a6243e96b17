// net.Socket.
import stream = require("node:stream");
import host = require("plugfold:host");
import shared = require("../shared");
import type { BodyOps, Token } from "../fetch/wire";
import type { Address, Connection, NetOps, Opened, Place } from "./wire";

type Done = (error?: Error | null) => void;
type Options = Omit<Place, "port"> & {
  port?: number | string;
  allowHalfOpen?: boolean;
  timeout?: number;
  signal?: AbortSignal;
  fd?: number;
};

const ops = host.native<NetOps>("net");
const tokens = host.native<BodyOps>("body");

/** Reads `(options)`, `(path)` or `(port, host)`, each with an optional callback. */
function normalise(args: unknown[]): [Options, (() => void) | undefined] {
  const [first, second] = args;
  const callback = args.findLast((arg) => typeof arg === "function") as (() => void) | undefined;
  if (typeof first === "object" && first) return [first, callback];
  if (typeof first === "string" && Number.isNaN(Number(first))) return [{ path: first }, callback];
  return [
    { port: first === callback ? undefined : (first as number), host: typeof second === "string" ? second : undefined },
    callback,
  ];
}

function placeOf({ host: name, port, path }: Options): Place {
  const number = Number(port ?? 0);
  if (!Number.isInteger(number) || number < 0 || number > 65535)
    throw shared.coded(RangeError, "ERR_SOCKET_BAD_PORT", `Port should be >= 0 and < 65536. Received ${port}.`);
  return { host: name || undefined, port: number, path: path || undefined };
}

class Socket extends stream.Duplex {
  connecting = false;
  bytesRead = 0;
  bytesWritten = 0;
  timeout?: number;
  #opened?: Opened;
  #ready = Promise.withResolvers<Connection>();
  #attempt?: Token;
  #timer?: ReturnType<typeof shared.quietTimer>;
  #reading?: Promise<unknown>;
  #referenced = true;

  constructor(options: Options = {}) {
    super({ allowHalfOpen: options.allowHalfOpen ?? false, emitClose: false, signal: options.signal });
    if (options.fd !== undefined) host.unsupported("net.Socket on a file descriptor")();
    this.#ready.promise.catch(shared.ignore);
  }

  connect(...args: unknown[]): this {
    const [options, connected] = normalise(args);
    if (connected) this.once("connect", connected);
    if (options.timeout) this.setTimeout(options.timeout);
    return this.open(this.dial(options), "connect", "ready");
  }

  /** Opens a plain connection, which `destroy` can call off. */
  dial(options: Options): Promise<Opened> {
    return ops.connect(placeOf(options), (this.#attempt = tokens.token()));
  }

  /** Takes the connection once it is there, and then emits `events`. */
  open(opening: Promise<Opened>, ...events: string[]): this {
    this.connecting = true;
    const opened = (result: Opened): void => {
      if (this.destroyed) return ops.close(result.connection);
      this.adopt(result);
      for (const event of events) this.emit(event);
    };
    opening.then(opened, (error) => this.destroy(error));
    return this;
  }

  adopt(opened: Opened): this {
    this.connecting = false;
    this.#opened = opened;
    this.#ready.resolve(opened.connection);
    // Starts reading, so that the peer's close is noticed with no listener for data.
    this.read(0);
    return this;
  }

  get pending(): boolean {
    return !this.#opened || this.destroyed;
  }

  get readyState(): string {
    if (this.connecting) return "opening";
    if (this.readable) return this.writable ? "open" : "readOnly";
    return this.writable ? "writeOnly" : "closed";
  }

  get remoteAddress(): string | undefined {
    return this.#opened?.remote?.address;
  }

  get remotePort(): number | undefined {
    return this.#opened?.remote?.port;
  }

  get remoteFamily(): string | undefined {
    return this.#opened?.remote?.family;
  }

  get localAddress(): string | undefined {
    return this.#opened?.local?.address;
  }

  get localPort(): number | undefined {
    return this.#opened?.local?.port;
  }

  address(): Partial<Address> {
    return { ...this.#opened?.local };
  }

  setTimeout(milliseconds: number, listener?: () => void): this {
    this.timeout = milliseconds;
    this.#timer?.close();
    this.#timer =
      milliseconds > 0 && !this.destroyed ? shared.quietTimer(() => this.emit("timeout"), milliseconds) : undefined;
    if (listener) this[milliseconds > 0 ? "once" : "removeListener"]("timeout", listener);
    return this;
  }

  // Every socket sends without delay, and keep-alive probes are left to the system.
  setNoDelay(): this {
    return this;
  }

  setKeepAlive(): this {
    return this;
  }

  ref(): this {
    return this.#reference(true);
  }

  unref(): this {
    return this.#reference(false);
  }

  destroySoon(): void {
    this.end(() => this.destroy());
  }

  resetAndDestroy(): this {
    return this.destroy();
  }

  override _read(): void {
    const received = (chunk?: Uint8Array): void => {
      if (this.destroyed) return;
      this.#timer?.refresh();
      this.bytesRead += chunk?.length ?? 0;
      this.push(chunk ? shared.toBuffer(chunk) : null);
      if (!chunk) this.read(0);
    };
    this.#ready.promise.then((connection) => {
      const reading = (this.#reading = ops.read(connection));
      this.#reference(this.#referenced);
      reading.then(received, (error) => this.destroy(error));
    }, shared.ignore);
  }

  override _write(chunk: Buffer, _encoding: string, done: Done): void {
    this.bytesWritten += chunk.length;
    this.#timer?.refresh();
    const write = (connection: Connection): Promise<void> | undefined => ops.write(connection, chunk);
    const pending = this.#opened ? write(this.#opened.connection) : this.#ready.promise.then(write);
    if (pending) pending.then(() => done(), done);
    else done();
  }

  override _final(done: Done): void {
    this.#ready.promise.then(ops.shutdown).then(() => done(), done);
  }

  override _destroy(error: Error | null, done: Done): void {
    this.connecting = false;
    this.#timer?.close();
    if (this.#attempt) tokens.abort(this.#attempt);
    if (this.#opened) ops.close(this.#opened.connection);
    this.#ready.reject(error ?? shared.coded(Error, "ERR_SOCKET_CLOSED", "Socket is closed"));
    done(error);
    setImmediate(() => this.emit("close", Boolean(error)));
  }

  #reference(referenced: boolean): this {
    this.#referenced = referenced;
    if (this.#reading) host.hold(this.#reading, referenced);
    return this;
  }
}

/**
 * Gives Rust a connection that runs through any duplex stream, so that HTTP and TLS work on
 * whatever socket an agent or a proxy supplies.
 */
function tunnel(socket: InstanceType<typeof stream.Duplex>): Connection {
  const [near, far] = ops.pipe();
  const end = new Socket({ allowHalfOpen: true }).adopt({ connection: near });
  end.on("error", () => socket.destroy());
  end.on("end", () => socket.end(() => socket.destroy()));
  // What has already arrived must still reach Rust.
  socket.on("close", () => end.resume().end(() => end.destroy()));
  socket.pipe(end);
  end.on("data", (chunk) => socket.writable && !socket.write(chunk) && end.pause());
  socket.on("drain", () => end.resume());
  return far;
}

export = { Socket, normalise, placeOf, tunnel };
