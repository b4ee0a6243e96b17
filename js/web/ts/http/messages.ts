// IncomingMessage and OutgoingMessage, which the client and the server of node:http share.
import stream = require("node:stream");
import host = require("plugfold:host");
import shared = require("../shared");
import checks = require("./headers");
import type { BodyOps, Pair, Payload, Reader, Writer } from "../fetch/wire";

type Socket = InstanceType<typeof import("../net/socket").Socket>;
type Done = (error?: Error | null) => void;
type Value = string | number | string[];

const bodies = host.native<BodyOps>("body");

/** Of a repeated header with one of these names, the first counts. */
const SINGLE =
  /^(age|authorization|content-(length|type)|etag|expires|from|host|if-(un)?modified-since|last-modified|location|max-forwards|proxy-authorization|referer|retry-after|server|user-agent)$/;

const reset = (message: string): Error => shared.coded(Error, "ECONNRESET", message);

class IncomingMessage extends stream.Readable {
  socket: Socket;
  headers: Record<string, string | string[]> = {};
  rawHeaders: string[] = [];
  trailers = {};
  rawTrailers = [];
  httpVersion = "1.1";
  httpVersionMajor = 1;
  httpVersionMinor = 1;
  method: string | null = null;
  url = "";
  statusCode: number | null = null;
  statusMessage: string | null = null;
  complete = false;
  aborted = false;
  #body?: Reader;

  declare readonly readableFlowing: boolean | null;

  constructor(socket: Socket, head?: { version: string; headers: Pair[]; body: Reader }) {
    super();
    this.socket = socket;
    if (!head) return;
    this.#body = head.body;
    this.httpVersion = head.version;
    this.httpVersionMinor = Number(head.version.at(-1));
    this.rawHeaders = head.headers.flat();
    for (const [name, values] of Object.entries(this.headersDistinct)) {
      this.headers[name] =
        name === "set-cookie"
          ? values
          : values.slice(0, SINGLE.test(name) ? 1 : undefined).join(name === "cookie" ? "; " : ", ");
    }
  }

  get connection(): Socket {
    return this.socket;
  }

  get headersDistinct(): Record<string, string[]> {
    const all: Record<string, string[]> = Object.create(null);
    for (let index = 0; index < this.rawHeaders.length; index += 2)
      (all[this.rawHeaders[index] as string] ??= []).push(this.rawHeaders[index + 1] as string);
    return all;
  }

  setTimeout(milliseconds: number, listener?: () => void): this {
    if (listener) this.on("timeout", listener);
    this.socket.setTimeout(milliseconds);
    return this;
  }

  override _read(): void {
    const received = (chunk?: Uint8Array): void => {
      this.complete = !chunk;
      this.push(chunk ? shared.toBuffer(chunk) : null);
    };
    if (this.#body) bodies.read(this.#body).then(received, () => this.destroy(reset("aborted")));
  }

  override _destroy(error: Error | null, done: Done): void {
    if (this.#body) bodies.cancel(this.#body);
    if (!this.complete) {
      this.aborted = true;
      this.emit("aborted");
      // A server may still answer a request that it has stopped reading.
      if (error || this.statusCode) this.socket?.destroy();
    }
    // Node reports a broken message only to those who listen.
    done(this.listenerCount("error") ? error : null);
  }
}

abstract class OutgoingMessage extends stream.Writable {
  socket: Socket | null = null;
  headersSent = false;
  #headers = new Map<string, [name: string, value: Value]>();
  #started = false;
  #writer?: Writer;
  /** Whether the first chunk is also the last, so that its length can be sent. */
  #whole = false;

  declare readonly writableEnded: boolean;
  declare readonly writableFinished: boolean;
  declare readonly writableLength: number;

  /** Sends the head, with all of the body or a stream of it. */
  protected abstract start(headers: Pair[], body: Payload): void;

  /** Fixes the head, if the caller has not. */
  _implicitHeader(): void {
    this.headersSent = true;
  }

  get connection(): Socket | null {
    return this.socket;
  }

  get finished(): boolean {
    return this.writableEnded;
  }

  setHeader(name: string, value: Value): this {
    this.checkUnsent("set");
    checks.validateHeaderName(name);
    checks.validateHeaderValue(name, value);
    this.#headers.set(name.toLowerCase(), [name, value]);
    return this;
  }

  appendHeader(name: string, value: Value): this {
    const earlier = this.getHeader(name);
    return this.setHeader(name, earlier === undefined ? value : [earlier, value].flat().map(String));
  }

  /** Takes a record, a Map, Headers, a list of pairs, or names and values in one flat list. */
  setHeaders(headers: object): this {
    const flat =
      Array.isArray(headers) && !Array.isArray(headers[0])
        ? headers.flatMap((name, index) => (index % 2 ? [] : [[name, headers[index + 1]]]))
        : headers;
    const pairs = (Symbol.iterator in flat ? [...(flat as Iterable<unknown>)] : Object.entries(flat)) as [
      string,
      Value,
    ][];
    for (const [name] of pairs) this.removeHeader(name);
    for (const [name, value] of pairs) this.appendHeader(name, value);
    return this;
  }

  getHeader(name: string): Value | undefined {
    return this.#headers.get(name.toLowerCase())?.[1];
  }

  getHeaders(): Record<string, Value> {
    return Object.setPrototypeOf(
      Object.fromEntries(this.#headers.entries().map(([key, [, value]]) => [key, value])),
      null,
    );
  }

  getHeaderNames(): string[] {
    return [...this.#headers.keys()];
  }

  getRawHeaderNames(): string[] {
    return [...this.#headers.values()].map(([name]) => name);
  }

  hasHeader(name: string): boolean {
    return this.#headers.has(name.toLowerCase());
  }

  removeHeader(name: string): void {
    this.checkUnsent("remove");
    this.#headers.delete(name.toLowerCase());
  }

  flushHeaders(): void {
    if (this.#started) return;
    const [writer, body] = bodies.channel();
    this.#writer = writer;
    this.#start(body);
  }

  setTimeout(milliseconds: number, listener?: () => void): this {
    if (listener) this.once("timeout", listener);
    if (this.socket) this.socket.setTimeout(milliseconds);
    else this.once("socket", (socket: Socket) => socket.setTimeout(milliseconds));
    return this;
  }

  override end(...args: unknown[]): this {
    if (this.writableEnded) return super.end(args.find((arg) => typeof arg === "function") as () => void);
    this.#whole = !this.#started && !this.writableLength;
    return super.end(...(args as []));
  }

  override _write(chunk: Buffer, _encoding: string, done: Done): void {
    if (this.#whole) this.#start(chunk);
    else this.flushHeaders();
    if (this.#writer) bodies.write(this.#writer, chunk).then(() => done());
    else done();
  }

  override _final(done: Done): void {
    if (!this.#started) this.#start(null);
    if (this.#writer) bodies.end(this.#writer, undefined);
    done();
  }

  override _destroy(error: Error | null, done: Done): void {
    if (this.#writer) bodies.end(this.#writer, "the message was destroyed");
    done(error);
  }

  protected checkUnsent(verb: string): void {
    if (this.headersSent)
      throw shared.coded(Error, "ERR_HTTP_HEADERS_SENT", `Cannot ${verb} headers after they are sent to the client`);
  }

  #start(body: Payload): void {
    if (!this.headersSent) this._implicitHeader();
    this.#started = true;
    const values = (key: string, value: Value): Value[] =>
      key === "cookie" ? [[value].flat().join("; ")] : [value].flat();
    this.start(
      [...this.#headers].flatMap(([key, [name, value]]) => values(key, value).map((item): Pair => [name, `${item}`])),
      body,
    );
  }
}

Object.assign(OutgoingMessage.prototype, shared.lacking("http.OutgoingMessage", "addTrailers"));

export = { IncomingMessage, OutgoingMessage, reset };
