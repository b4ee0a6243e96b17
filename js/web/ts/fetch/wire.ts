// HTTP messages as they cross between Rust and JavaScript.
export type Pair = [name: string, value: string];

/** A body that Rust streams. */
export type Reader = { readonly reader: unique symbol };
/** The writing end of a `Reader`. */
export type Writer = { readonly writer: unique symbol };
/** Cancels the work that it was passed to. */
export type Token = { readonly token: unique symbol };
/** Whoever waits in Rust for the answer to a request. */
export type Caller = { readonly caller: unique symbol };
/** Answers requests inside this process. */
export type Handler = { readonly handler: unique symbol };

export type Payload = Uint8Array | Reader | null | undefined;

export type WireRequest<Body = Payload> = { method: string; url: string; headers: Pair[]; body: Body };
export type WireResponse<Body = Payload> = { status: number; statusText: string; headers: Pair[]; body: Body };

export type TlsOptions = { rejectUnauthorized?: boolean; ca?: string; cert?: string; key?: string; alpn?: string[] };
export type Transport = { proxy?: string; unix?: string; tls?: TlsOptions };

export interface BodyOps {
  /** Gives nothing at the end. */
  read(body: Reader): Promise<Uint8Array | undefined>;
  readAll(body: Reader): Promise<Uint8Array>;
  cancel(body: Reader): void;
  channel(): [Writer, Reader];
  /** Resolves once there is room for more, to false if the reader has gone. */
  write(body: Writer, chunk: Uint8Array): Promise<boolean>;
  /** Without an error, the body is complete. */
  end(body: Writer, error: string | undefined): void;
  /** Resolves when the reader has gone or the body has ended. */
  closed(body: Writer): Promise<void>;
  token(): Token;
  abort(token: Token): void;
  /** Resolves to true if the caller leaves early, and to false once it has the whole answer. */
  abandoned(caller: Caller): Promise<boolean>;
}

export interface FetchOps {
  send(request: WireRequest, token: Token, transport: Transport): Promise<WireResponse<Reader>>;
  handle(request: WireRequest, token: Token, handler: Handler): Promise<WireResponse<Reader>>;
  route(origin: string): Handler | undefined;
}
