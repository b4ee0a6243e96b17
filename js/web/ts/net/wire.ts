// The Rust side of sockets and of HTTP over them.
import type { Caller, Reader, TlsOptions, Token, WireRequest, WireResponse } from "../fetch/wire";

/** A two-way byte stream: TCP, a Unix socket, TLS, or one end of a pipe in memory. */
export type Connection = { readonly connection: unique symbol };
export type Listener = { readonly listener: unique symbol };
/** The requests that arrive on one connection. */
export type Session = { readonly session: unique symbol };
/** Takes the answer to one request. */
export type Reply = { readonly reply: unique symbol };
export type Acceptor = { readonly acceptor: unique symbol };

export type Address = { address: string; family: string; port: number };
export type Opened = { connection: Connection; local?: Address; remote?: Address };
export type Place = { host?: string; port?: number; path?: string };

export interface NetOps {
  connect(place: Place, token: Token): Promise<Opened>;
  listen(place: Place): { listener: Listener; local?: Address };
  /** Gives nothing once the listener is closed. */
  accept(listener: Listener): Promise<Opened | undefined>;
  unlisten(listener: Listener): void;
  pipe(): [Connection, Connection];
  /** Gives nothing at the end. */
  read(connection: Connection): Promise<Uint8Array | undefined>;
  /** Gives nothing if all of it could be written at once. */
  write(connection: Connection, data: Uint8Array): Promise<void> | undefined;
  shutdown(connection: Connection): Promise<void>;
  close(connection: Connection): void;
  lookup(host: string): Promise<{ address: string; family: number }[]>;
  ipVersion(text: string): number;
  /** An address as 32 hexadecimal digits, with IPv4 mapped into IPv6. */
  ipDigits(text: string): string | undefined;
}

/** Each of the handshakes takes its connection over. */
export interface TlsOps {
  connect(connection: Connection, name: string, options: TlsOptions): Promise<[Connection, alpn: string | undefined]>;
  acceptor(options: TlsOptions): Acceptor;
  accept(connection: Connection, acceptor: Acceptor): Promise<[Connection, alpn: string | undefined]>;
}

export interface HttpOps {
  /** Takes the connection over. `upgraded` is what remains of it after a 101, or a CONNECT that succeeded. */
  request(
    connection: Connection,
    request: WireRequest,
  ): Promise<WireResponse<Reader> & { version: string; upgraded?: Connection }>;
  serve(connection: Connection): Session;
  /** Gives nothing once the connection has ended. */
  next(
    session: Session,
  ): Promise<(WireRequest<Reader> & { version: string; reply: Reply; caller: Caller }) | undefined>;
  respond(reply: Reply, response: WireResponse): void;
  /** Ends HTTP on the connection without answering, and gives what remains of the connection. */
  hijack(session: Session): Promise<Connection>;
  /** Without `force`, a request in flight is answered first. */
  close(session: Session, force: boolean): void;
  reasons(): Record<string, string>;
}
