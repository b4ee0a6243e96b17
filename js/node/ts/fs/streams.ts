import Readable = require("../stream/readable");
import Writable = require("../stream/writable");
import support = require("../support");
import args = require("./arguments");
import fs = require("./promises");
import type { Options } from "./types";

type Done = (error?: Error | null) => void;

/** The file under either kind of stream. */
interface Opened {
  path: unknown;
  fd: number | null;
  /** Where the next read or write goes, or undefined for the file's own position. */
  pos: number | undefined;
  _file: {
    flags: string;
    mode?: number;
    flush?: boolean;
    handle?: { close(): Promise<void> };
    busy?: Promise<unknown>;
  };
  emit(name: string | symbol, ...values: unknown[]): boolean;
}

type OverFile<T extends new () => object> = Pick<T, keyof T> & (new (options: Options) => InstanceType<T> & Opened);

function attach(stream: Opened, path: unknown, options: Options, flags: string): void {
  const { fd, mode, flush, start } = options;
  stream.fd = fd?.fd ?? fd ?? null;
  stream.path = stream.fd === null ? args.path(path) : undefined;
  stream.pos = start;
  stream._file = { flags: options.flags ?? flags, mode, flush, handle: typeof fd === "object" ? fd : undefined };
}

function finish<T>(stream: Opened, work: Promise<T>, done: Done, then: (value: T) => void = () => done()): void {
  stream._file.busy = work.then(
    (value) => support.nextTick(then, value),
    (error) => support.nextTick(done, error),
  );
}

const shared = {
  _construct(this: Opened, done: Done): void {
    if (this.fd !== null) return done();
    finish(this, fs.open(this.path as string, this._file.flags, this._file.mode), done, (handle) => {
      this.fd = handle.fd;
      done();
      this.emit("open", this.fd);
      this.emit("ready");
    });
  },
  _destroy(this: Opened, error: Error | null, done: Done): void {
    const {
      fd,
      _file: { busy, flush, handle },
    } = this;
    if (fd === null) return done(error);
    this.fd = null;
    const close = async () => {
      await busy;
      if (flush) await fs.fsync(fd);
      await (handle?.close() ?? fs.close(fd));
    };
    finish(this, close(), (failure) => done(error ?? failure));
  },
  get pending(): boolean {
    return (this as unknown as Opened).fd === null;
  },
};

function streamOptions(given?: string | Options): Options {
  const options = typeof given === "string" ? { encoding: given } : given;
  return { ...options, autoDestroy: options?.autoClose !== false, defaultEncoding: options?.encoding ?? undefined };
}

class ReadStream extends (Readable as unknown as OverFile<typeof Readable>) {
  declare bytesRead: number;
  /** How much of the requested range is still to come. */
  declare remaining: number;

  constructor(path: unknown, options?: string | Options) {
    super(streamOptions(options));
    initRead(this, path, streamOptions(options));
  }

  _read(size: number): void {
    const chunk = Buffer.alloc(Math.min(size, this.remaining));
    finish(
      this,
      fs.read(this.fd!, chunk, { position: this.pos }),
      (error) => this.destroy(error),
      (count) => {
        if (this.pos !== undefined) this.pos += count;
        this.bytesRead += count;
        this.remaining -= count;
        this.push(count > 0 ? chunk.subarray(0, count) : null);
      },
    );
  }

  close(callback?: () => void): void {
    this.destroy(null, callback);
  }
}

function initRead(stream: ReadStream, path: unknown, options: Options): void {
  attach(stream, path, options, "r");
  stream.bytesRead = 0;
  stream.remaining = (options.end ?? Infinity) + 1 - (options.start ?? 0);
  if (!(stream.remaining > 0)) throw support.outOfRange("start", `<= "end" (here: ${options.end})`, options.start);
}

class WriteStream extends (Writable as unknown as OverFile<typeof Writable>) {
  declare bytesWritten: number;

  constructor(path: unknown, options?: string | Options) {
    super(streamOptions(options));
    initWrite(this, path, streamOptions(options));
  }

  _writev(writes: { chunk: Uint8Array }[], done: Done): void {
    finish(
      this,
      fs.writev(
        this.fd!,
        writes.map(({ chunk }) => chunk),
        this.pos,
      ),
      done,
      (count) => {
        if (this.pos !== undefined) this.pos += count;
        this.bytesWritten += count;
        done();
      },
    );
  }

  close(callback?: () => void): void {
    if (callback) void (this.closed ? support.nextTick(callback) : this.once("close", callback));
    this.once("finish", () => this.destroy()).end();
  }

  destroySoon(): void {
    this.close();
  }
}

function initWrite(stream: WriteStream, path: unknown, options: Options): void {
  attach(stream, path, options, "w");
  stream.bytesWritten = 0;
}

function complete<T extends new (...args: any[]) => object>(Class: T, Base: Function, init: Function): T {
  Object.defineProperties(Class.prototype, Object.getOwnPropertyDescriptors(shared));
  return support.callable(Class, (self, path, options) => {
    Base.call(self, streamOptions(options));
    init(self, path, streamOptions(options));
  });
}

export = {
  ReadStream: complete(ReadStream, Readable, initRead),
  WriteStream: complete(WriteStream, Writable, initWrite),
};
