// The content of a request or response. It becomes a ReadableStream only if somebody asks for one.
import host = require("plugfold:host");
import shared = require("../shared");
import type { BodyOps, Payload, Reader } from "./wire";

const ops = host.native<BodyOps>("body");
const forms = (): typeof import("./form-data") => require("./form-data");

/** A body that Rust streams, tied to the signal of its request until it has been read. */
class Remote {
  readonly reader: Reader;
  #signal?: AbortSignal;
  #aborted: () => void;

  constructor(reader: Reader, signal?: AbortSignal) {
    this.reader = reader;
    this.#signal = signal;
    // With no cycle through `this`, a response that nobody reads frees its connection as soon as it is dropped.
    this.#aborted = ops.cancel.bind(undefined, reader);
    signal?.addEventListener("abort", this.#aborted);
  }

  cancel(): void {
    ops.cancel(this.reader);
    this.#signal?.removeEventListener("abort", this.#aborted);
  }

  async read(whole: boolean): Promise<Uint8Array | undefined> {
    try {
      const chunk = await (whole ? ops.readAll(this.reader) : ops.read(this.reader));
      if (whole || !chunk) this.cancel();
      return chunk;
    } catch (error) {
      this.cancel();
      throw this.#signal?.aborted ? this.#signal.reason : error;
    }
  }

  stream(): ReadableStream {
    return new ReadableStream({
      type: "bytes",
      pull: async (controller) => {
        const chunk = await this.read(false);
        if (chunk) controller.enqueue(chunk as Uint8Array<ArrayBuffer>);
        else controller.close();
      },
      cancel: () => this.cancel(),
    });
  }
}

class Content {
  /** The content type that follows from the kind of body. */
  type?: string;
  #data?: Uint8Array | Blob | Remote;
  #stream?: ReadableStream;
  #taken = false;

  constructor(init: unknown) {
    const tag = typeof init === "object" ? Reflect.get(init as object, Symbol.toStringTag) : undefined;
    if (init instanceof Remote) this.#data = init;
    else if (shared.isBinary(init)) this.#data = shared.view(init).slice();
    else if (tag === "URLSearchParams")
      [this.#data, this.type] = [shared.utf8(`${init}`), "application/x-www-form-urlencoded;charset=UTF-8"];
    else if (tag === "FormData") [this.#data, this.type] = forms().encode(init as never);
    else if (tag === "ReadableStream") this.#stream = init as ReadableStream;
    else if (typeof init === "object" && init && "stream" in init && "size" in init)
      [this.#data, this.type] = [init as Blob, (init as Blob).type];
    else if (typeof init === "object" && init && Symbol.asyncIterator in init)
      this.#stream = Reflect.get(ReadableStream, "from")(init);
    else [this.#data, this.type] = [shared.utf8(`${init}`), "text/plain;charset=UTF-8"];
    if (this.#stream) this.#checkUsable();
  }

  get used(): boolean {
    return this.#taken || Boolean(this.#stream && Reflect.get(this.#stream, Symbol.for("nodejs.stream.disturbed")));
  }

  /** Whether a copy costs nothing, so that a redirect can send it again. */
  get repeatable(): boolean {
    return !this.#stream && !(this.#data instanceof Remote);
  }

  get stream(): ReadableStream {
    if (this.#stream) return this.#stream;
    const data = this.#data;
    this.#stream = (
      data instanceof Uint8Array || !data ? new Blob(data ? [data as Uint8Array<ArrayBuffer>] : []) : data
    ).stream();
    if (this.#taken) this.#stream.getReader();
    return this.#stream;
  }

  clone(): Content {
    this.#checkUsable();
    if (this.repeatable) return new Content(this.#data);
    const [mine, theirs] = this.stream.tee();
    this.#stream = mine;
    return new Content(theirs);
  }

  /** Moves the data to a new owner. */
  transfer(): Content {
    return new Content(this.#take());
  }

  /** All of the data, in an array that owns its buffer. */
  async bytes(): Promise<Uint8Array> {
    const data = this.#take();
    if (data instanceof Uint8Array) return data;
    if (data instanceof Remote) return (await data.read(true)) as Uint8Array;
    if ("size" in data) return new Uint8Array(await data.arrayBuffer());
    const chunks: Uint8Array[] = [];
    const reader = data.getReader();
    for (let next = await reader.read(); !next.done; next = await reader.read())
      chunks.push(shared.bytesOf(next.value, null, "chunk"));
    return shared.concat(chunks);
  }

  /** Hands the data to Rust. */
  async payload(): Promise<Payload> {
    if (this.repeatable) return this.bytes();
    const data = this.#take();
    return data instanceof Remote ? data.reader : pump(data as ReadableStream);
  }

  #take(): Uint8Array | Blob | Remote | ReadableStream {
    this.#checkUsable();
    const data = this.#stream ?? this.#data;
    this.#taken = true;
    this.#data = undefined;
    return data as NonNullable<typeof data>;
  }

  #checkUsable(): void {
    if (this.used || this.#stream?.locked) throw shared.coded(TypeError, "ERR_BODY_ALREADY_USED", "Body already used");
  }
}

/** Feeds a stream to Rust as fast as Rust reads, and cancels it if Rust stops reading. */
function pump(stream: ReadableStream): Reader {
  const [writer, body] = ops.channel();
  const reader = stream.getReader();
  const copy = async (): Promise<void> => {
    let next = await reader.read();
    while (!next.done && (await ops.write(writer, shared.bytesOf(next.value, null, "chunk"))))
      next = await reader.read();
  };
  copy().then(
    () => ops.end(writer, undefined),
    (error) => ops.end(writer, String(error?.message ?? error)),
  );
  ops.closed(writer).then(() => reader.cancel().catch(shared.ignore));
  return body;
}

/** Where a message keeps its content, for the other files of fetch. */
const contents = new WeakMap<object, Content>();

/** What Request and Response have in common. */
abstract class Body {
  abstract readonly headers: { get(name: string): string | null };

  get body(): ReadableStream | null {
    return contents.get(this)?.stream ?? null;
  }

  get bodyUsed(): boolean {
    return contents.get(this)?.used ?? false;
  }

  bytes(): Promise<Uint8Array> {
    return read(this);
  }

  async arrayBuffer(): Promise<ArrayBufferLike> {
    return (await read(this)).buffer;
  }

  async text(): Promise<string> {
    return shared.fromUtf8(await read(this));
  }

  async json(): Promise<unknown> {
    return JSON.parse(shared.fromUtf8(await read(this)));
  }

  async blob(): Promise<Blob> {
    return new Blob([(await read(this)) as Uint8Array<ArrayBuffer>], { type: this.headers.get("content-type") ?? "" });
  }

  async formData(): Promise<unknown> {
    return forms().decode(await read(this), this.headers.get("content-type") ?? "");
  }
}

const read = (message: Body): Promise<Uint8Array> =>
  contents.get(message)?.bytes() ?? Promise.resolve(new Uint8Array());

shared.webInterface(Body);

export = { Body, Content, Remote, contents };
