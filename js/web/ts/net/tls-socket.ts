// tls.TLSSocket and tls.Server.
import host = require("plugfold:host");
import shared = require("../shared");
import secure = require("./secure");
import servers = require("./server");
import sockets = require("./socket");
import type { Acceptor, Opened, TlsOps } from "./wire";

type Socket = InstanceType<typeof sockets.Socket>;
type Duplex = Parameters<typeof sockets.tunnel>[0];
type Secure = Parameters<typeof secure.tlsOptions>[0];
type Options = NonNullable<ConstructorParameters<typeof sockets.Socket>[0]> &
  Secure & { servername?: string; socket?: Duplex };

const ops = host.native<TlsOps>("tls");

class TLSSocket extends sockets.Socket {
  readonly encrypted = true;
  authorized = false;
  alpnProtocol: string | false = false;
  servername?: string;
  /** HTTP/2 libraries look here, as they load, for the class that carries TLS over a stream. */
  _handle?: { _parentWrap: Duplex };
  #unstarted?: Options;

  constructor(socket?: Duplex, options?: Options & { isServer?: boolean }) {
    super(options);
    if (!socket) return;
    if (options?.isServer) host.unsupported("The TLS option isServer")();
    this._handle = { _parentWrap: socket };
    this.#unstarted = { ...options, socket };
  }

  override _write(...args: Parameters<Socket["_write"]>): void {
    if (this.#unstarted) this.connect(this.#unstarted);
    super._write(...args);
  }

  override connect(...args: unknown[]): this {
    const [place, connected] = sockets.normalise(args);
    const options: Options = { ...place, ...args.slice(1).find((arg): arg is object => typeof arg === "object") };
    const { socket } = options;
    this.#unstarted = undefined;
    const settings = secure.tlsOptions(options);
    const name = (this.servername = options.servername || options.host || "localhost");
    if (connected) this.once("secureConnect", connected);
    if (options.timeout) this.setTimeout(options.timeout);
    socket?.on("error", (error) => this.destroy(error));
    const handshake = async (): Promise<Opened> => {
      const opened = socket ? { connection: sockets.tunnel(socket) } : await this.dial(options);
      const [connection, alpn] = await ops.connect(opened.connection, name, settings);
      this.alpnProtocol = alpn ?? false;
      this.authorized = settings.rejectUnauthorized !== false;
      return { ...opened, connection };
    };
    return this.open(handshake(), "connect", "ready", "secureConnect");
  }
}

Object.assign(
  TLSSocket.prototype,
  shared.lacking(
    "tls.TLSSocket",
    "getPeerCertificate getPeerX509Certificate getCertificate getCipher getProtocol getSession renegotiate",
  ),
);

/** Completes the handshake of a connection that `server` accepted, and announces it. */
function admit(server: InstanceType<typeof servers.Server>, acceptor: Acceptor, opened: Opened): void {
  ops.accept(opened.connection, acceptor).then(
    ([connection, alpn]) => {
      const socket = new TLSSocket().adopt({ ...opened, connection });
      socket.alpnProtocol = alpn ?? false;
      server.emit("secureConnection", server.track(socket));
    },
    (error) => server.emit("tlsClientError", error),
  );
}

function acceptorOf(options: Secure & { requestCert?: boolean }): Acceptor {
  if (options.requestCert) host.unsupported("The TLS option requestCert")();
  return ops.acceptor(secure.tlsOptions(options));
}

class Server extends servers.Server {
  #acceptor: Acceptor;

  constructor(options: Secure, connected?: (socket: Socket) => void) {
    super();
    this.#acceptor = acceptorOf(options);
    if (connected) this.on("secureConnection", connected);
  }

  override admit(opened: Opened): void {
    admit(this, this.#acceptor, opened);
  }
}

export = { TLSSocket, Server, admit, acceptorOf };
