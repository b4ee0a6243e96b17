import EventEmitter = require("../events");
import fs = require("./promises");
import type { Options } from "./types";

const streams = () => require<typeof import("./streams")>("./streams");

class FileHandle extends EventEmitter {
  fd: number;

  constructor(fd: number) {
    super();
    this.fd = fd;
  }

  async read(first: any = {}, ...rest: unknown[]): Promise<{ bytesRead: number; buffer: ArrayBufferView }> {
    if (!ArrayBuffer.isView(first)) return this.read(first.buffer ?? Buffer.alloc(16384), first);
    return { bytesRead: await fs.read(this.fd, first, ...rest), buffer: first };
  }

  async write(buffer: string | ArrayBufferView, ...rest: unknown[]): Promise<object> {
    return { bytesWritten: await fs.write(this.fd, buffer, ...rest), buffer };
  }

  async readv(buffers: ArrayBufferView[], position?: number): Promise<object> {
    return { bytesRead: await fs.readv(this.fd, buffers, position), buffers };
  }

  async writev(buffers: ArrayBufferView[], position?: number): Promise<object> {
    return { bytesWritten: await fs.writev(this.fd, buffers, position), buffers };
  }

  async close(): Promise<void> {
    const { fd } = this;
    if (fd < 0) return;
    this.fd = -1;
    await fs.close(fd);
    this.emit("close");
  }

  createReadStream(options?: Options): any {
    return new (streams().ReadStream)(undefined, { ...options, fd: this });
  }

  createWriteStream(options?: Options): unknown {
    return new (streams().WriteStream)(undefined, { ...options, fd: this });
  }

  readLines(options?: Options): unknown {
    return require<typeof import("../readline")>("../readline").createInterface({
      input: this.createReadStream(options),
    });
  }

  readableWebStream(): ReadableStream {
    return streams().ReadStream.toWeb(this.createReadStream({ autoClose: false }));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

const FORWARDED = {
  appendFile: fs.appendFile,
  chmod: fs.fchmod,
  chown: fs.fchown,
  datasync: fs.fdatasync,
  readFile: fs.readFile,
  stat: fs.fstat,
  sync: fs.fsync,
  truncate: fs.ftruncate,
  utimes: fs.futimes,
  writeFile: fs.writeFile,
};
for (const [name, operation] of Object.entries<Function>(FORWARDED)) {
  Reflect.set(FileHandle.prototype, name, function (this: FileHandle, ...args: unknown[]) {
    return operation(this.fd, ...args);
  });
}

export = FileHandle;
