// What both ends of a WebSocket share: ordered sending, the reading loop and the closing handshake.
import host = require("plugfold:host");
import shared = require("../shared");
import type { Connection } from "../net/wire";

type Socket = { readonly socket: unique symbol };
type Kind = "text" | "binary" | "ping" | "pong" | "close";
type Data = string | Uint8Array;

interface Ops {
  open(connection: Connection, server: boolean): Socket;
  /** Gives nothing once the connection has ended. */
  read(socket: Socket): Promise<{ kind: Kind; data: Data; code?: number } | undefined>;
  send(socket: Socket, kind: Kind, data: Uint8Array, code: number | undefined): Promise<void>;
  /** Ends the reads and sends in progress. The connection closes when nothing refers to it. */
  drop(socket: Socket): void;
}

const ops = host.native<Ops>("websocket");

const [CONNECTING, OPEN, CLOSING, CLOSED] = [0, 1, 2, 3];
/** The close code of a connection that ended without a close frame. */
const ABNORMAL = 1006;
/** How long the peer has to finish the closing handshake. */
const CLOSE_MILLISECONDS = 5000;

class Channel {
  state = CONNECTING;
  buffered = 0;
  #socket?: Socket;
  #sending: Promise<unknown> = Promise.resolve();
  #timer?: ReturnType<typeof shared.quietTimer>;

  /** Reads until the connection ends, and gives the close code and reason. */
  async run(
    connection: Connection,
    server: boolean,
    opened: () => void,
    received: (kind: Kind, data: Data) => void,
  ): Promise<[code: number, reason: string]> {
    let outcome: [number, string] = [ABNORMAL, ""];
    this.#socket = ops.open(connection, server);
    this.state = OPEN;
    opened();
    for (let message; this.#socket && (message = await ops.read(this.#socket)); ) {
      if (message.kind !== "close") received(message.kind, message.data);
      else {
        outcome = [message.code!, message.data as string];
        this.#closing();
      }
    }
    this.terminate();
    return outcome;
  }

  /** Gives the size of the message, or 0 if it is too late to send it. */
  send(data: unknown, kind?: Kind, code?: number): number {
    if (this.state !== OPEN) return 0;
    const binary = data instanceof Blob || shared.isBinary(data);
    const bytes = data instanceof Blob ? data : binary ? shared.view(data).slice() : shared.utf8(String(data));
    const size = bytes instanceof Blob ? bytes.size : bytes.length;
    this.buffered += size;
    this.#sending = this.#sending
      .then(async () => {
        const payload = bytes instanceof Blob ? await bytes.bytes() : bytes;
        if (this.#socket) await ops.send(this.#socket, kind ?? (binary ? "binary" : "text"), payload, code);
      })
      // The reading loop reports a broken connection.
      .catch(shared.ignore)
      .finally(() => (this.buffered -= size));
    return size;
  }

  close(code = 1000, reason = ""): void {
    this.send(reason, "close", code);
    if (this.state === OPEN) this.#closing();
  }

  terminate(): void {
    if (this.#socket) ops.drop(this.#socket);
    this.#socket = undefined;
    this.#timer?.close();
    this.state = CLOSED;
  }

  #closing(): void {
    this.state = CLOSING;
    this.#timer ??= shared.quietTimer(() => this.terminate(), CLOSE_MILLISECONDS);
  }
}

/** The `Sec-WebSocket-Accept` that answers a key, by RFC 6455. */
function acceptOf(key: string): string {
  const { CryptoHasher }: typeof import("../bun/hashers") = require("../bun/hashers");
  return CryptoHasher.hash("sha1", `${key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`, "base64") as string;
}

/** A message as a `binaryType` asks for it. */
function shaped(data: Data, binaryType: string): unknown {
  if (typeof data === "string" || binaryType === "uint8array") return data;
  if (binaryType === "blob") return new Blob([data as Uint8Array<ArrayBuffer>]);
  return binaryType === "arraybuffer" ? data.buffer : shared.toBuffer(data);
}

export = { Channel, acceptOf, shaped, ABNORMAL, STATES: { CONNECTING, OPEN, CLOSING, CLOSED } };
