// One child process, under `child_process`, `Bun.spawn` and `Bun.$` alike.
import host = require("plugfold:host");
import buffers = require("../buffer/class");
import Hold = require("../hold");
import support = require("../support");
import system = require("../system");
import type { Bounds, Channel, Exit, Finished, Request } from "./types";

interface Ops {
  spawn(request: object): [id: number, pid: number];
  run(
    request: object,
    input: Uint8Array,
    bounds: object,
  ): { pid: number; status?: number; signal?: number; errno?: number; stdout: Uint8Array; stderr: Uint8Array };
  exited(id: number): Promise<[code?: number, signal?: number]>;
  read(id: number, fd: number): Promise<Uint8Array | undefined>;
  write(id: number, data: Uint8Array): Promise<void>;
  close(id: number, fd: number): void;
  kill(id: number, signal: number): boolean;
  release(id: number): void;
  which(name: string, search: string, cwd: string): string | undefined;
}

const ops = host.native<Ops>("child");
const { print } = host.native<{ print(fd: number, data: Uint8Array): void }>("process");
const exit = (code?: number, signal?: number): Exit => ({
  code: code ?? null,
  signal: signal ? system.signalName(signal) : null,
});

/** Which of the plugin's own streams a channel leads to, if any. */
function sinkOf(channel: Channel, fd: number): number | undefined {
  return channel === "inherit" ? fd : typeof channel === "number" && channel <= 2 ? channel : undefined;
}

function text(value: unknown): string {
  if (String(value).includes("\0"))
    throw support.coded(
      TypeError,
      "ERR_INVALID_ARG_VALUE",
      "The arguments of a process must be strings without null bytes",
    );
  return String(value);
}

function encode({ file, args, stdio, argv0, cwd, env, detached, uid, gid }: Request): object {
  const variables: Record<string, string> = {};
  for (const name in env) if (env[name] !== undefined) variables[name] = text(env[name]);
  return {
    argv0,
    uid,
    gid,
    file: text(file),
    args: args.map(text),
    cwd: cwd ? require<typeof import("../fs/arguments")>("../fs/arguments").path(cwd) : undefined,
    env: env ? variables : undefined,
    detached: Boolean(detached),
    stdio: stdio.map((channel, fd) => (sinkOf(channel, fd) === undefined ? channel : fd === 0 ? "ignore" : "pipe")),
  };
}

class Child {
  readonly pid: number;
  readonly exited: Promise<Exit>;
  readonly hold = new Hold();
  #id: number;
  /** The descriptors of open pipes, and -1 while the process runs. */
  #open = new Set([-1]);

  /** Throws an error with `errno` if the process cannot start. */
  constructor(request: Request) {
    [this.#id, this.pid] = ops.spawn(encode(request));
    for (const [fd, channel] of request.stdio.entries()) {
      const sink = fd === 0 ? undefined : sinkOf(channel, fd);
      if (fd > 0 && (channel === "pipe" || sink !== undefined)) this.#open.add(fd);
      if (sink !== undefined) void this.drain(fd, (chunk) => print(sink, chunk));
    }
    this.exited = this.hold.on(ops.exited(this.#id)).then(([code, signal]) => {
      this.close(0);
      this.#forget(-1);
      return exit(code, signal);
    });
  }

  #forget(fd: number): void {
    this.#open.delete(fd);
    if (this.#open.size === 0) ops.release(this.#id);
  }

  /** The next chunk, or null at the end. */
  async read(fd: number): Promise<Buffer | null> {
    const chunk = this.#open.has(fd) && (await this.hold.on(ops.read(this.#id, fd)));
    if (!chunk) this.#forget(fd);
    return chunk ? buffers.wrap(chunk) : null;
  }

  async drain(fd: number, take: (chunk: Buffer) => unknown): Promise<void> {
    for (let chunk; (chunk = await this.read(fd));) take(chunk);
  }

  write(data: Uint8Array): Promise<void> {
    return ops.write(this.#id, data).catch((error) => Promise.reject(system.explain(error, "write")));
  }

  close(fd: number): void {
    ops.close(this.#id, fd);
    this.#forget(fd);
  }

  kill(signal?: string | number): boolean {
    return ops.kill(this.#id, system.signalNumber(signal ?? "SIGTERM")) && this.#open.has(-1);
  }

  /** Blocks until the process has ended. */
  static run(request: Request, input: Uint8Array, { timeout, maxBuffer, killSignal }: Bounds): Finished {
    const bounds = {
      timeout: timeout || undefined,
      maxBuffer,
      killSignal: system.signalNumber(killSignal ?? "SIGTERM"),
    };
    const { pid, status, signal, errno, stdout, stderr } = ops.run(encode(request), input, bounds);
    const output = [stdout, stderr].map((bytes, index) => {
      const sink = sinkOf(request.stdio[index + 1], index + 1);
      if (sink !== undefined && bytes.length > 0) print(sink, bytes);
      return request.stdio[index + 1] === "pipe" ? buffers.wrap(bytes) : null;
    });
    return { pid, errno, output, ...exit(status, signal) };
  }

  /** Node's error for a process that could not start, or was cut short. */
  static failure(verb: string, errno: number, { file, args }: Request): Error {
    const [code] = system.describe(Math.abs(errno));
    return Object.assign(new Error(`${verb} ${file} ${code}`), {
      errno: -Math.abs(errno),
      code,
      syscall: `${verb} ${file}`,
      path: file,
      spawnargs: args,
    });
  }

  static which(name: string, search = process.env.PATH ?? "", cwd = "."): string | null {
    return ops.which(name, search, cwd) ?? null;
  }
}

export = Child;
