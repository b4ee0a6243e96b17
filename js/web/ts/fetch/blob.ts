// Blob and File. Every reader goes through `bytes`, so that a subclass can keep its data elsewhere.
import shared = require("../shared");

type Options = { type?: string; lastModified?: number } | null;

function mediaType(type: unknown = ""): string {
  return /[^ -~]/.test(`${type}`) ? "" : `${type}`.toLowerCase();
}

let partsOf: (blob: Blob) => (Uint8Array | Blob)[];

class Blob {
  /** Bytes of our own, and instances of subclasses, which can only be read asynchronously. */
  #parts: (Uint8Array | Blob)[];
  #type: string;

  constructor(parts: Iterable<unknown> = [], options?: Options) {
    if (typeof parts !== "object") throw shared.wrongType("sources", "a sequence", parts);
    this.#parts = [...parts].flatMap((part) => {
      if (part instanceof Blob) return partsOf(part);
      return shared.isBinary(part) ? shared.view(part).slice() : shared.utf8(`${part}`);
    });
    this.#type = mediaType(options?.type);
  }

  get size(): number {
    return this.#parts.reduce((size, part) => size + sizeOf(part), 0);
  }

  get type(): string {
    return this.#type;
  }

  slice(start = 0, end = Infinity, type?: string): Blob {
    const { size } = this;
    const clamp = (index: number): number => (index < 0 ? Math.max(size + index, 0) : Math.min(index, size));
    const [from, to] = [clamp(start), clamp(end)];
    let offset = 0;
    const parts = this.#parts.map((part) => {
      const range = [Math.max(from - offset, 0), Math.max(to - offset, 0)] as const;
      offset += sizeOf(part);
      return part instanceof Blob ? part.slice(...range) : part.subarray(...range);
    });
    return new Blob(parts, { type });
  }

  async bytes(): Promise<Uint8Array<ArrayBuffer>> {
    return shared.concat(await Promise.all(this.#parts.map((part) => (part instanceof Blob ? part.bytes() : part))));
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).buffer;
  }

  async text(): Promise<string> {
    return shared.fromUtf8(await this.bytes());
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }

  stream(): ReadableStream {
    return new ReadableStream({
      type: "bytes",
      pull: async (controller) => {
        const bytes = await this.bytes();
        if (bytes.length) controller.enqueue(bytes);
        controller.close();
      },
    });
  }

  static {
    partsOf = (blob) => (blob.bytes === Blob.prototype.bytes ? blob.#parts : [blob]);
  }
}

const sizeOf = (part: Uint8Array | Blob): number => (part instanceof Blob ? part.size : part.length);

class File extends Blob {
  #name: string;
  #lastModified: number;

  constructor(parts: Iterable<unknown>, name: unknown, options?: Options) {
    if (name === undefined)
      throw shared.coded(TypeError, "ERR_MISSING_ARGS", 'The "fileBits" and "fileName" arguments must be specified');
    super(parts, options);
    this.#name = `${name}`;
    this.#lastModified = Number(options?.lastModified ?? Date.now());
  }

  get name(): string {
    return this.#name;
  }

  get lastModified(): number {
    return this.#lastModified;
  }
}

shared.webInterface(Blob, ["size", "type"]);
shared.webInterface(File, ["size", "type", "name", "lastModified"]);

export = { Blob, File };
