// Reads lines from a stream. A plugin has no terminal, so there is no line editing.
import EventEmitter = require("./events");
import decoding = require("./string_decoder");
import support = require("./support");

type Output = { write(text: string, done?: () => void): boolean };

class Interface extends EventEmitter {
  input: any;
  output: Output | undefined;
  terminal = false;
  closed = false;
  line = "";
  #prompt: string;
  #answer: ((line: string) => void) | undefined;
  #decoder = new decoding.StringDecoder();
  #afterReturn = false;

  constructor(first: any, second?: Output) {
    super();
    const { input, output, prompt = "> ", signal } = first?.input ? first : ({ input: first, output: second } as any);
    [this.input, this.output, this.#prompt] = [input, output, prompt];
    const listeners = Object.entries({
      data: (chunk: string | Uint8Array) => this.write(chunk),
      error: (error: Error) => this.emit("error", error),
      end: () => {
        const last = this.line + this.#decoder.end();
        if (last) this.#deliver(last);
        this.close();
      },
    });
    for (const [name, listener] of listeners) input.on(name, listener);
    this.once("close", () => listeners.forEach(([name, listener]) => input.removeListener(name, listener)));
    this.once(
      "close",
      support.onAbort(signal, () => support.nextTick(() => this.close())),
    );
    input.resume?.();
  }

  write(chunk: string | Uint8Array): void {
    const text = this.#decoder.write(chunk);
    if (!text) return;
    // The two halves of a CRLF may come in two chunks.
    const lines = (this.#afterReturn && text[0] === "\n" ? text.slice(1) : text).split(/\r\n|\n|\r/);
    this.#afterReturn = text.endsWith("\r");
    lines[0] = this.line + lines[0];
    this.line = lines.pop()!;
    for (const line of lines) this.#deliver(line);
  }

  #deliver(line: string): void {
    const answer = this.#answer;
    this.#answer = undefined;
    if (answer) answer(line);
    else this.emit("line", line);
  }

  question(query: string, ...rest: any[]): unknown {
    if (this.closed) throw support.coded(Error, "ERR_USE_AFTER_CLOSE", "readline was closed");
    this.#answer = rest.at(-1);
    support.onAbort(rest[0]?.signal, () => (this.#answer = undefined));
    this.output?.write(query);
    return undefined;
  }

  prompt(): void {
    this.output?.write(this.#prompt);
  }

  setPrompt(prompt: string): void {
    this.#prompt = prompt;
  }

  getPrompt(): string {
    return this.#prompt;
  }

  pause(): this {
    this.input.pause?.();
    this.emit("pause");
    return this;
  }

  resume(): this {
    this.input.resume?.();
    this.emit("resume");
    return this;
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.pause().emit("close");
  }

  [Symbol.dispose](): void {
    this.close();
  }

  [Symbol.asyncIterator](): AsyncGenerator<string> {
    const MAX_WAITING = 1024;
    const lines = this.closed ? [] : EventEmitter.on(this, "line", { close: ["close"] });
    let waiting = 0;
    this.on("line", () => ++waiting === MAX_WAITING && this.pause());
    const taken = () => --waiting === 0 && !this.closed && this.input.resume?.();
    return (async function* () {
      for await (const [line] of lines) {
        taken();
        yield line;
      }
    })();
  }
}

function send(stream: Output | undefined, codes: string, done?: unknown): boolean {
  const callback = typeof done === "function" ? (done as () => void) : undefined;
  if (stream) return stream.write(codes, callback);
  if (callback) support.nextTick(callback);
  return true;
}

const move = (steps: number, back: string, forward: string) =>
  steps ? `\x1b[${Math.abs(steps)}${steps < 0 ? back : forward}` : "";

const readline = {
  ...support.lacking("readline", "emitKeypressEvents"),
  Interface,
  createInterface: (input: unknown, output?: Output) => new Interface(input, output),
  clearLine: (stream: Output, side: number, done?: unknown) =>
    send(stream, `\x1b[${side < 0 ? 1 : side > 0 ? 0 : 2}K`, done),
  clearScreenDown: (stream: Output, done?: unknown) => send(stream, "\x1b[0J", done),
  cursorTo: (stream: Output, x: number, y?: unknown, done?: unknown) =>
    typeof y === "number" ? send(stream, `\x1b[${y + 1};${x + 1}H`, done) : send(stream, `\x1b[${x + 1}G`, done ?? y),
  moveCursor: (stream: Output, dx: number, dy: number, done?: unknown) =>
    send(stream, move(dx, "D", "C") + move(dy, "A", "B"), done),
};

class PromisedInterface extends Interface {
  question(query: string, options: { signal?: AbortSignal } = {}): Promise<string> {
    return new Promise((resolve, reject) => {
      const unanswered = () =>
        reject(support.coded(Error, "ABORT_ERR", "The input ended before the question was answered"));
      super.question(query, options, (answer: string) => (this.off("close", unanswered), resolve(answer)));
      this.once("close", unanswered);
      support.onAbort(options.signal, () => reject(support.abortError(options.signal)));
    });
  }
}

const promises = {
  ...support.lacking("readline.promises", "Readline"),
  Interface: PromisedInterface,
  createInterface: (input: unknown, output?: Output) => new PromisedInterface(input, output),
};

export = { ...readline, promises };
