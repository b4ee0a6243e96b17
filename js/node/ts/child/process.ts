// Node's `ChildProcess`.
import EventEmitter = require("../events");
import Readable = require("../stream/readable");
import Writable = require("../stream/writable");
import support = require("../support");
import Child = require("./native");
import type { Bounds, Exit, Request } from "./types";

type Done = (error?: Error | null) => void;

class ChildProcess extends EventEmitter {
  pid: number | undefined;
  exitCode: number | null = null;
  signalCode: string | null = null;
  killed = false;
  connected = false;
  spawnfile = "";
  spawnargs: string[] = [];
  stdin: InstanceType<typeof Writable> | null = null;
  stdout: InstanceType<typeof Readable> | null = null;
  stderr: InstanceType<typeof Readable> | null = null;
  stdio: unknown[] = [];
  #child: Child | undefined;

  /** A process that cannot start is reported by an `error` event. */
  start(request: Request, { timeout, killSignal, signal }: Bounds & { signal?: AbortSignal }): this {
    this.spawnfile = request.file;
    this.spawnargs = [request.argv0 ?? request.file, ...request.args];
    try {
      this.#child = new Child(request);
      this.pid = this.#child.pid;
      support.nextTick(() => this.emit("spawn"));
    } catch (error: any) {
      if (typeof error?.errno !== "number") throw error;
      support.nextTick(() =>
        this.#ended({ code: error.errno, signal: null }, Child.failure("spawn", error.errno, request)),
      );
    }
    this.stdio = request.stdio.map((channel, fd) => (channel === "pipe" ? this.#pipe(fd) : null));
    [this.stdin, this.stdout, this.stderr] = this.stdio as any[];

    const timer = timeout && this.#child ? setTimeout(() => this.kill(killSignal), timeout) : undefined;
    const abort = () => this.kill(killSignal) && this.emit("error", support.abortError(signal));
    const stopWaiting = support.onAbort(signal, () => support.nextTick(abort));
    void this.#child?.exited.then((exit) => {
      clearTimeout(timer);
      stopWaiting();
      support.nextTick(() => this.#ended(exit));
    });
    return this;
  }

  #pipe(fd: number): object {
    const child = this.#child;
    const destroy = (error: Error | null, done: Done) => {
      child?.close(fd);
      done(error);
    };
    const stream =
      fd > 0
        ? new Readable({
            destroy,
            read() {
              Promise.resolve(child?.read(fd)).then(
                (chunk) => support.nextTick(() => this.push(chunk ?? null)),
                (error) => this.destroy(error),
              );
            },
          })
        : new Writable({
            destroy,
            write(chunk, _encoding, done) {
              child?.write(chunk).then(
                () => support.nextTick(done),
                (error) => support.nextTick(done, error),
              );
            },
          });
    return Object.assign(stream, { ref: () => (this.ref(), stream), unref: () => (this.unref(), stream) });
  }

  #ended({ code, signal }: Exit, error?: Error): void {
    [this.exitCode, this.signalCode] = [code, signal];
    this.stdin?.destroy();
    const open = new Set([this.stdout, this.stderr].filter((stream) => stream && !stream._readableState.closeEmitted));
    const closeIfLast = () => open.size === 0 && this.emit("close", code, signal);
    for (const stream of open) stream!.once("close", () => open.delete(stream) && closeIfLast());
    // Output that nobody reads would keep `close` from ever coming.
    support.nextTick(() => open.forEach((stream) => stream!._readableState.links.size > 0 || stream!.resume()));
    if (error) this.emit("error", error);
    else this.emit("exit", code, signal);
    closeIfLast();
  }

  kill(signal?: string | number): boolean {
    const sent = this.#child?.kill(signal) ?? false;
    this.killed ||= sent;
    return sent;
  }

  ref(): void {
    this.#child?.hold.set(true);
  }

  unref(): void {
    this.#child?.hold.set(false);
  }

  [Symbol.dispose](): void {
    this.kill();
  }
}

export = ChildProcess;
