// http.Server and https.Server.
import host = require("plugfold:host");
import servers = require("../net/server");
import sockets = require("../net/socket");
import shared = require("../shared");
import messages = require("./messages");
import type { Pair, Payload } from "../fetch/wire";
import type { Acceptor, HttpOps, Opened, Reply, Session } from "../net/wire";

type Socket = InstanceType<typeof sockets.Socket>;
type IncomingMessage = InstanceType<typeof messages.IncomingMessage>;
type Listener = (request: IncomingMessage, response: ServerResponse) => void;
type Exchange = NonNullable<Awaited<ReturnType<HttpOps["next"]>>>;

const ops = host.native<HttpOps>("http");
const tls = (): typeof import("../net/tls-socket") => require("../net/tls-socket");

const DRAIN_MILLISECONDS = 1000;

class ServerResponse extends messages.OutgoingMessage {
  statusCode = 200;
  statusMessage?: string;
  sendDate = true;
  readonly req: IncomingMessage;
  #reply?: Reply;
  #status = 200;

  constructor(request: IncomingMessage, reply?: Reply) {
    super();
    this.req = request;
    this.socket = request.socket;
    this.#reply = reply;
  }

  writeHead(status: number, reason?: string | object, headers?: object): this {
    this.checkUnsent("write");
    if (!(status >= 100 && status <= 999))
      throw shared.coded(RangeError, "ERR_HTTP_INVALID_STATUS_CODE", `Invalid status code: ${status}`);
    if (typeof reason === "string") this.statusMessage = reason;
    this.setHeaders((typeof reason === "object" && reason) || headers || {});
    this.statusCode = this.#status = Math.trunc(status);
    this.headersSent = true;
    return this;
  }

  /** `100 Continue` goes out by itself when the request's body is first read. */
  writeContinue(): void {
    this.req.read(0);
  }

  override _implicitHeader(): void {
    this.writeHead(this.statusCode);
  }

  override _destroy(error: Error | null, done: (error?: Error | null) => void): void {
    if (!this.writableFinished) this.socket?.destroy();
    super._destroy(this.listenerCount("error") ? error : null, done);
  }

  protected override start(headers: Pair[], body: Payload): void {
    if (this.#reply)
      ops.respond(this.#reply, { status: this.#status, statusText: this.statusMessage ?? "", headers, body });
  }
}

class Server extends servers.Server {
  timeout = 0;
  keepAliveTimeout = 5000;
  #sessions = new Map<Socket, Session>();

  constructor(options?: object | Listener, listener?: Listener) {
    super({ allowHalfOpen: true });
    for (const given of [options, listener]) if (typeof given === "function") this.on("request", given as Listener);
    for (const event of ["connection", "secureConnection"]) this.on(event, (socket: Socket) => this.#serve(socket));
  }

  setTimeout(milliseconds: number, listener?: () => void): this {
    this.timeout = milliseconds;
    return listener ? this.on("timeout", listener) : this;
  }

  override close(closed?: (error?: Error) => void): this {
    this.closeIdleConnections();
    return super.close(closed);
  }

  closeIdleConnections(): void {
    for (const session of this.#sessions.values()) ops.close(session, false);
  }

  closeAllConnections(): void {
    for (const socket of this.#sessions.keys()) socket.destroy();
  }

  #serve(socket: Socket): void {
    const session = ops.serve(sockets.tunnel(socket));
    const failed = (error: Error): boolean => this.emit("clientError", error, socket);
    let current: ServerResponse | undefined;
    this.#sessions.set(socket, session);
    if (this.timeout) socket.setTimeout(this.timeout);
    socket.on("error", failed);
    // In Node a response is with the kernel when `end` returns, so servers destroy the socket right
    // after. Here it is still on its way.
    const destroy = socket.destroy.bind(socket);
    socket.destroy = (error?: Error) => {
      if (error || !socket.writable || !current?.writableEnded) return destroy(error);
      ops.close(session, false);
      shared.quietTimer(destroy, DRAIN_MILLISECONDS);
      return socket;
    };
    socket.on(
      "timeout",
      () =>
        [current?.req, current, this].filter((target) => target?.emit("timeout", socket)).length || socket.destroy(),
    );
    socket.on("close", () => {
      this.#sessions.delete(socket);
      ops.close(session, true);
      if (!current || current.writableEnded) return;
      current.req.destroy(current.req.complete ? undefined : messages.reset("aborted"));
      current.destroy();
    });
    const received = (exchange?: Exchange): void => {
      if (!exchange) return;
      const request = Object.assign(new messages.IncomingMessage(socket, exchange), {
        method: exchange.method,
        url: exchange.url,
      });
      const takeover = exchange.method === "CONNECT" ? "connect" : request.headers.upgrade && "upgrade";
      if (takeover && this.listenerCount(takeover)) {
        this.#sessions.delete(socket);
        ops
          .hijack(session)
          .then(
            (connection) => this.emit(takeover, request, new sockets.Socket().adopt({ connection }), Buffer.alloc(0)),
            failed,
          );
        return;
      }
      ops.next(session).then(received, failed);
      current = new ServerResponse(request, exchange.reply);
      // A body that nobody reads would hold up the next request.
      current.once("finish", () => request.readableFlowing === null && request.resume());
      this.emit("request", request, current);
    };
    ops.next(session).then(received, failed);
  }
}

class SecureServer extends Server {
  #acceptor: Acceptor;

  constructor(options: object, listener?: Listener) {
    super(listener);
    this.#acceptor = tls().acceptorOf(options);
  }

  override admit(opened: Opened): void {
    tls().admit(this, this.#acceptor, opened);
  }
}

export = { Server, SecureServer, ServerResponse };
