// `Bun.$`. Commands run in Bash, or in `sh` where there is none.
import host = require("plugfold:host");
import Child = require("../child/native");
import support = require("../support");
import system = require("../system");
import Script = require("./script");

interface Settings {
  cwd?: string;
  env?: Record<string, string | undefined>;
  throws: boolean;
  quiet?: boolean;
}

/** Data that the command reads from, or writes into, a temporary file. */
interface Attachment {
  path: string;
  data: any;
  output: boolean;
}

const { print } = host.native<{ print(fd: number, data: Uint8Array): void }>("process");
const files = () => require<typeof import("./file")>("./file");
const fs = () => require<typeof import("../fs")>("../fs");

// Bash's own `test` and `printf` evaluate some arguments, so the programs of those names are used, as in Bun.
const BASH_PRELUDE = `shopt -s globstar 2>&-; enable -n test [ printf; which() { type -P "$@"; }; \
command_not_found_handle() { echo "bun: command not found: $1" >&2; return 1; }; `;
/** Linux allows an argument 128 KiB, and a UTF-16 unit is at most three bytes. A longer script goes through a file. */
const MAX_INLINE = 40_000;

let bash: string | null | undefined;

function temporaryPath(): string {
  return `${require<typeof import("../os")>("../os").tmpdir()}/plugfold-shell-${crypto.randomUUID()}`;
}

function compose(strings: TemplateStringsArray, values: unknown[]): [string, Attachment[]] {
  if (!Array.isArray(strings?.raw)) throw new Error("Please use '$' as a tagged template function: $`cmd arg1 arg2`");
  const script = new Script();
  const attachments: Attachment[] = [];
  const add = (value: any): void => {
    if (typeof value !== "object" || value === null) return script.value(String(value));
    if (Array.isArray(value)) return value.forEach((item, index) => (script.source(index > 0 ? " " : ""), add(item)));
    if (typeof value.raw === "string") return script.source(value.raw);
    if (
      value instanceof ArrayBuffer ||
      ArrayBuffer.isView(value) ||
      typeof value.arrayBuffer === "function" ||
      value[Symbol.asyncIterator]
    ) {
      const target = files().BunFile.target(value);
      if (typeof target === "string") return script.value(target);
      attachments.push({ path: temporaryPath(), data: value, output: script.redirectsOutput });
      return script.value(attachments.at(-1)!.path);
    }
    if (value.toString === Object.prototype.toString)
      throw new TypeError("Invalid JS object used in shell, you might need to call `.toString()` on it");
    script.value(String(value));
  };
  for (const [index, text] of strings.raw.entries()) {
    script.source(text);
    if (index < values.length) add(values[index]);
  }
  return [String(script), attachments];
}

async function execute(args: string[], { cwd, env, quiet }: Settings): Promise<ShellOutput> {
  // `-p` keeps start-up files and exported functions out. The name after a `-c` script begins Bash's own messages.
  const command = bash ? { file: bash, args: ["-p", ...args] } : { file: "/bin/sh", args };
  const child = system.attempt(
    "chdir",
    () => new Child({ ...command, cwd, env, stdio: ["ignore", "pipe", "pipe"] }),
    cwd,
  );
  const gather = async (fd: number) => {
    const chunks: Buffer[] = [];
    await child.drain(fd, (chunk) => (chunks.push(chunk), quiet || print(fd, chunk)));
    return Buffer.concat(chunks);
  };
  const [{ code, signal }, stdout, stderr] = await Promise.all([child.exited, gather(1), gather(2)]);
  return new ShellOutput(code ?? 128 + system.signalNumber(signal!), stdout, stderr);
}

async function run(command: string, given: Attachment[], settings: Settings): Promise<ShellOutput> {
  bash ??= Child.which("bash", `/bin:/usr/bin:${process.env.PATH}`);
  const script = (bash ? BASH_PRELUDE : "") + command;
  const file = script.length > MAX_INLINE ? { path: temporaryPath(), data: script, output: false } : undefined;
  const attachments = file ? [...given, file] : given;
  try {
    for (const { path, data, output } of attachments)
      fs().writeFileSync(path, output ? "" : await files().collect(data), { flag: "wx", mode: 0o600 });
    const result = await execute(file ? [file.path] : ["-c", script, "bun"], settings);
    for (const { path, data, output } of attachments) {
      if (output)
        fs()
          .readFileSync(path)
          .copy(data instanceof ArrayBuffer ? new Uint8Array(data) : support.bytesOf(data));
    }
    if (result.exitCode !== 0 && settings.throws) throw new ShellError(result);
    return result;
  } finally {
    for (const { path } of attachments) fs().rmSync(path, { force: true });
  }
}

class ShellOutput {
  constructor(
    readonly exitCode: number,
    readonly stdout: Buffer,
    readonly stderr: Buffer,
  ) {}

  text(encoding?: BufferEncoding): string {
    return this.stdout.toString(encoding);
  }

  json(): unknown {
    return JSON.parse(this.text());
  }

  bytes(): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.stdout);
  }

  arrayBuffer(): ArrayBuffer {
    return this.bytes().buffer;
  }

  blob(): Blob {
    return new Blob([this.bytes()]);
  }
}

class ShellError extends Error {
  constructor(output: ShellOutput) {
    super(`Failed with exit code ${output.exitCode}`);
    Object.assign(this, output);
  }
}
const { constructor: _, ...readers } = Object.getOwnPropertyDescriptors(ShellOutput.prototype);
Object.defineProperties(ShellError.prototype, { ...readers, name: { value: "ShellError", writable: true } });

/** A command that starts when it is first awaited. */
class ShellPromise {
  #start: (settings: Settings) => Promise<ShellOutput>;
  #settings: Settings;
  #running: Promise<ShellOutput> | undefined;

  constructor([script, attachments]: [string, Attachment[]], settings: Settings) {
    this.#start = (chosen) => run(script, attachments, chosen);
    this.#settings = { ...settings };
  }

  #set(change: Partial<Settings>): this {
    if (this.#running && !("throws" in change)) throw new Error("Shell is already running");
    Object.assign(this.#settings, change);
    return this;
  }

  #result(): Promise<ShellOutput> {
    return (this.#running ??= this.#start(this.#settings));
  }

  cwd(cwd?: string): this {
    return this.#set({ cwd });
  }

  env(env?: Settings["env"]): this {
    return this.#set({ env });
  }

  quiet(quiet = true): this {
    return this.#set({ quiet });
  }

  throws(throws: boolean): this {
    return this.#set({ throws });
  }

  nothrow(): this {
    return this.throws(false);
  }

  run(): this {
    void this.#result();
    return this;
  }

  // oxlint-disable-next-line unicorn/no-thenable -- Being awaited is what starts the command.
  then<A, B>(fulfilled?: (output: ShellOutput) => A, rejected?: (error: unknown) => B): Promise<A | B> {
    return this.#result().then(fulfilled, rejected);
  }

  catch<B>(rejected: (error: unknown) => B): Promise<ShellOutput | B> {
    return this.#result().catch(rejected);
  }

  finally(settled: () => void): Promise<ShellOutput> {
    return this.#result().finally(settled);
  }

  async *lines(): AsyncGenerator<string> {
    yield* (await this.quiet()).text().split("\n");
  }
}
for (const name of Object.keys(readers)) {
  Reflect.set(ShellPromise.prototype, name, async function (this: ShellPromise, ...args: unknown[]) {
    return Reflect.apply(Reflect.get(ShellOutput.prototype, name), await this.quiet(), args);
  });
}

function braces(pattern: string): string[] {
  const group = /\{([^{}]*,[^{}]*)\}/.exec(pattern);
  if (!group) return [pattern];
  const [before, after] = [pattern.slice(0, group.index), pattern.slice(group.index + group[0].length)];
  return [...new Set(group[1].split(",").flatMap((choice) => braces(before + choice + after)))];
}

/** A `$` with defaults of its own. */
function Shell() {
  const defaults: Settings = { throws: true };
  const set = (change: Partial<Settings>): unknown => (Object.assign(defaults, change), shell);
  const shell = (strings: TemplateStringsArray, ...values: unknown[]) =>
    new ShellPromise(compose(strings, values), defaults);
  return Object.assign(shell, {
    braces,
    ShellError,
    ShellPromise,
    Shell: Shell as Function,
    escape: Script.escape,
    cwd: (cwd?: string) => set({ cwd }),
    env: (env?: Settings["env"]) => set({ env }),
    throws: (throws: boolean) => set({ throws }),
    nothrow: () => set({ throws: false }),
  });
}

export = Shell();
