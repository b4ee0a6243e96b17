// `Bun.file` and `Bun.write`.
import host = require("plugfold:host");
import encodings = require("../buffer/encodings");
import fs = require("../fs");
import args = require("../fs/arguments");
import paths = require("../path");

const CHUNK = 1 << 16;
const withoutMark = (text: string) => (text[0] === "\ufeff" ? text.slice(1) : text);

class BunFile {
  #file: string | number;
  #type: string | undefined;
  #start = 0;
  #end = Infinity;

  constructor(file: unknown, options?: { type?: string }) {
    this.#file = args.file(file);
    this.#type = options?.type;
  }

  get name(): string | undefined {
    return typeof this.#file === "string" ? this.#file : undefined;
  }

  get type(): string {
    const guess = host.native<{ mediaType(path: string): string }>("formats").mediaType(this.name ?? "");
    return this.#type ?? (/^text\/|^application\/json$/.test(guess) ? `${guess};charset=utf-8` : guess);
  }

  get size(): number {
    return Math.max(0, Math.min(this.#look()?.size ?? 0, this.#end) - this.#start);
  }

  get lastModified(): number {
    return Math.floor(this.#look()?.mtimeMs ?? 0);
  }

  #look(): ReturnType<typeof fs.statSync> | undefined {
    return typeof this.#file === "number"
      ? fs.fstatSync(this.#file)
      : fs.statSync(this.#file, { throwIfNoEntry: false });
  }

  get #whole(): boolean {
    return this.#start === 0 && this.#end === Infinity;
  }

  async *#chunks(): AsyncGenerator<Uint8Array> {
    const fd = typeof this.#file === "number" ? this.#file : fs.openSync(this.#file);
    try {
      for (let at = this.#start; at < this.#end;) {
        const chunk = new Uint8Array(Math.min(CHUNK, this.#end - at));
        const count = await fs.promises.read(fd, chunk, { position: this.#whole ? null : at });
        if (count === 0) return;
        at += count;
        yield chunk.subarray(0, count);
      }
    } finally {
      if (fd !== this.#file) fs.closeSync(fd);
    }
  }

  exists(): Promise<boolean> {
    return this.stat().then(
      (stats) => !stats.isDirectory(),
      () => false,
    );
  }

  stat(): ReturnType<typeof fs.promises.stat> {
    return typeof this.#file === "number" ? fs.promises.fstat(this.#file) : fs.promises.stat(this.#file);
  }

  async bytes(): Promise<Uint8Array> {
    return new Uint8Array(await this.arrayBuffer());
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (this.#whole ? await fs.promises.readFile(this.#file) : Buffer.concat(await Array.fromAsync(this.#chunks())))
      .buffer;
  }

  async text(): Promise<string> {
    return withoutMark(
      this.#whole ? await fs.promises.readFile(this.#file, "utf8") : encodings.decode(await this.bytes()),
    );
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }

  stream(): ReadableStream<Uint8Array> {
    const chunks = this.#chunks();
    return new ReadableStream({
      async pull(controller) {
        const { value, done } = await chunks.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: async () => void (await chunks.return(undefined)),
    });
  }

  slice(start = 0, end = Infinity, type = this.#type): BunFile {
    const place = (offset: number) =>
      Math.min(this.#start + (offset < 0 ? Math.max(0, this.size + offset) : offset), this.#end);
    const part = new BunFile(this.#file, { type });
    [part.#start, part.#end] = [place(start), place(end)];
    return part;
  }

  write(data: unknown): Promise<number> {
    return write(this, data);
  }

  writer(): unknown {
    const fd = typeof this.#file === "number" ? this.#file : fs.openSync(this.#file, "w");
    return new (require<typeof import("./sink")>("./sink"))(
      (bytes) => fs.writeSync(fd, bytes),
      () => fd === this.#file || fs.closeSync(fd),
    );
  }

  delete(): Promise<void> {
    return fs.promises.unlink(this.name!);
  }

  unlink(): Promise<void> {
    return this.delete();
  }

  get [Symbol.toStringTag](): string {
    return "Blob";
  }

  /** The path or descriptor of a Bun file, and undefined for any other value. */
  static target(value: unknown): string | number | undefined {
    return value instanceof BunFile ? value.#file : undefined;
  }
}
// A Blob by inheritance only: no member of Blob's own, which would need its constructor, is left uncovered.
Object.setPrototypeOf(BunFile.prototype, Blob.prototype);

/** The bytes of anything that Bun accepts as a body. */
async function collect(data: any): Promise<Uint8Array> {
  if (typeof data?.arrayBuffer === "function") return new Uint8Array(await data.arrayBuffer());
  if (Array.isArray(data) || data?.[Symbol.asyncIterator]) return Buffer.concat(await Array.fromAsync(data, collect));
  return encodings.toBytes(typeof data === "number" || typeof data === "boolean" ? String(data) : data);
}

async function write(
  destination: unknown,
  data: unknown,
  { createPath = true, mode }: { createPath?: boolean; mode?: number } = {},
): Promise<number> {
  const target = BunFile.target(destination) ?? args.file(destination);
  const bytes = typeof data === "string" ? encodings.encode(data) : await collect(data);
  if (createPath && typeof target === "string") fs.mkdirSync(paths.dirname(target), { recursive: true });
  // Bun writes small files at once, and scripts that leave out the `await` rely on it.
  if (bytes.length < 4 * CHUNK) fs.writeFileSync(target, bytes, { mode });
  else await fs.promises.writeFile(target, bytes, { mode });
  return bytes.length;
}

export = { BunFile, collect, write };
