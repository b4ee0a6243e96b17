// `Bun.spawn` and `Bun.spawnSync`.
import host = require("plugfold:host");
import encodings = require("../buffer/encodings");
import Child = require("../child/native");
import support = require("../support");
import system = require("../system");
import type { Channel, Request } from "../child/types";

type Options = Record<string, any>;

const files = () => require<typeof import("./file")>("./file");
const fs = () => require<typeof import("../fs")>("../fs");

/** Calls `start` with the request, and with any data that the child is to read. */
function launch<T>(
  first: string[] | Options,
  second: Options | undefined,
  stderr: Channel,
  start: (request: Request, options: Options, input: unknown) => T,
): T {
  const options: Options = Array.isArray(first) ? { ...second, cmd: first } : first;
  if (!Array.isArray(options.cmd) || options.cmd.length === 0)
    throw support.wrongType("cmd", "a non-empty array", options.cmd);
  for (const name of ["ipc", "terminal"]) if (options[name]) host.unsupported(`Bun.spawn with ${name}`)();
  const opened: number[] = [];
  let input: unknown;
  const channel = (usual: Channel, fd: number): Channel => {
    const given = options.stdio ? options.stdio[fd] : options[["stdin", "stdout", "stderr"][fd]];
    if (typeof given !== "object" || given === null) return given === undefined ? usual : (given ?? "ignore");
    const target = files().BunFile.target(given);
    if (typeof target === "string") return opened[opened.push(fs().openSync(target, fd === 0 ? "r" : "w")) - 1];
    if (target === undefined && fd > 0) host.unsupported("Bun.spawn with a buffer for output")();
    if (target === undefined) input = given;
    return target ?? "pipe";
  };
  const [file, ...args] = options.cmd;
  try {
    const stdio = (["ignore", "pipe", stderr] as Channel[]).map(channel);
    return start({ ...options, file, args, stdio }, options, input);
  } catch (error: any) {
    if (error?.code !== "ENOENT" || error.syscall || file.includes("/") || Child.which(file))
      throw error?.syscall ? error : system.explain(error, "posix_spawn", file);
    throw Object.assign(new Error(`Executable not found in $PATH: "${file}"`), {
      code: "ENOENT",
      path: file,
      errno: error.errno,
    });
  } finally {
    for (const fd of opened) fs().closeSync(fd);
  }
}

/** Reads ahead without bound, as Bun does, so that waiting for the exit first cannot deadlock. */
function output(child: Child, fd: number, watch: (size: number) => void): ReadableStream {
  let [cancelled, size] = [false, 0];
  const stream = new ReadableStream({
    start(controller) {
      const take = (chunk: Buffer) =>
        cancelled || (controller.enqueue(new Uint8Array(chunk.buffer)), watch((size += chunk.length)));
      child.drain(fd, take).then(
        () => cancelled || controller.close(),
        (error) => controller.error(error),
      );
    },
    cancel() {
      cancelled = true;
      child.close(fd);
    },
  });
  for (const name of ["text", "json", "bytes", "blob"] as const)
    Reflect.set(stream, name, () => new Response(stream)[name]());
  return stream;
}

async function feed(child: Child, input: any): Promise<void> {
  const chunks = input[Symbol.asyncIterator] ? input : [input];
  try {
    for await (const chunk of chunks) await child.write(await files().collect(chunk));
  } catch (error: any) {
    // A child need not read its input.
    if (error?.code !== "EPIPE") throw error;
  } finally {
    child.close(0);
  }
}

class Subprocess {
  pid: number;
  exitCode: number | null = null;
  signalCode: string | null = null;
  killed = false;
  exited: Promise<number>;
  stdin: unknown;
  stdout: ReadableStream | undefined;
  stderr: ReadableStream | undefined;
  #child: Child;

  constructor(
    request: Request,
    { timeout, killSignal, signal, maxBuffer = Infinity, onExit }: Options,
    input: unknown,
  ) {
    const child = (this.#child = new Child(request));
    const stop = () => this.kill(killSignal);
    this.pid = child.pid;
    if (input) void feed(child, input);
    else if (request.stdio[0] === "pipe")
      this.stdin = new (require<typeof import("./sink")>("./sink"))(
        (bytes) => child.write(bytes),
        () => child.close(0),
      );
    [this.stdout, this.stderr] = [1, 2].map((fd) =>
      request.stdio[fd] === "pipe" ? output(child, fd, (size) => size > maxBuffer && stop()) : undefined,
    );
    const timer = timeout ? setTimeout(stop, timeout) : undefined;
    const stopWaiting = support.onAbort(signal, stop);
    this.exited = child.exited.then((exit) => {
      clearTimeout(timer);
      stopWaiting();
      [this.exitCode, this.signalCode, this.killed] = [exit.code, exit.signal, true];
      if (onExit) support.nextTick(onExit, this, exit.code, exit.signal);
      return exit.code ?? 128 + system.signalNumber(exit.signal!);
    });
  }

  get readable(): ReadableStream | undefined {
    return this.stdout;
  }

  kill(signal?: string | number): void {
    this.#child.kill(signal);
  }

  ref(): void {
    this.#child.hold.set(true);
  }

  unref(): void {
    this.#child.hold.set(false);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.kill();
    await this.exited;
  }
}

function spawn(first: string[] | Options, second?: Options): Subprocess {
  return launch(first, second, "inherit", (request, options, input) => new Subprocess(request, options, input));
}

function spawnSync(first: string[] | Options, second?: Options): object {
  return launch(first, second, "pipe", (request, options, input) => {
    const {
      pid,
      code,
      signal,
      errno,
      output: [stdout, stderr],
    } = Child.run(request, encodings.toBytes(input ?? ""), options);
    return {
      pid,
      exitCode: code,
      success: code === 0,
      signalCode: signal ?? undefined,
      stdout: stdout ?? undefined,
      stderr: stderr ?? undefined,
      exitedDueToTimeout: options.timeout ? errno === system.tables.errno.ETIMEDOUT : undefined,
      exitedDueToMaxBuffer: options.maxBuffer ? errno === system.tables.errno.ENOBUFS : undefined,
    };
  });
}

export = { spawn, spawnSync };
