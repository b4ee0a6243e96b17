import host = require("plugfold:host");
import support = require("./support");
import type { Channel, Request } from "./child/types";

type Options = Record<string, any>;
type Callback = (error: Error | null, stdout: string | Buffer, stderr: string | Buffer) => void;

const native = () => require<typeof import("./child/native")>("./child/native");
const ChildProcess = support.deferred(() => require<typeof import("./child/process")>("./child/process"));
const MAX_BUFFER = 1024 * 1024;

/** Arguments, options and callback, each of which may be left out. */
function sort(rest: unknown[]): [string[], Options, Callback | undefined] {
  const options = rest.find((each) => typeof each === "object" && each !== null && !Array.isArray(each));
  return [rest.find(Array.isArray) ?? [], options ?? {}, rest.find((each) => typeof each === "function") as Callback];
}

function channel(given: any): Channel {
  if (given === undefined || given === null || given === "overlapped") return "pipe";
  const known = typeof given === "object" ? given.fd : given;
  if (typeof known === "number" || ["pipe", "ignore", "inherit"].includes(known)) return known;
  return host.unsupported(
    `child_process.spawn with ${typeof given === "object" ? "a stream" : `"${given}"`} as stdio`,
  )();
}

function request(file: string, args: string[], options: Options): Request {
  if (!support.needString("file", file))
    throw support.coded(TypeError, "ERR_INVALID_ARG_VALUE", "The argument 'file' cannot be empty");
  const { shell, stdio } = options;
  const listed: unknown[] = Array.isArray(stdio) ? stdio : [stdio, stdio, stdio];
  if (listed.slice(3).some((each) => each && each !== "ignore"))
    host.unsupported("child_process.spawn with more than three stdio channels")();
  const command = shell
    ? { file: typeof shell === "string" ? shell : "/bin/sh", args: ["-c", [file, ...args].join(" ")] }
    : { file, args };
  return { ...options, ...command, stdio: [0, 1, 2].map((fd) => channel(listed[fd])) };
}

const decode = (bytes: Buffer, encoding?: BufferEncoding) =>
  Buffer.isEncoding(encoding!) ? bytes.toString(encoding) : bytes;

function spawn(file: string, ...rest: unknown[]): InstanceType<typeof ChildProcess> {
  const [args, options] = sort(rest);
  return new ChildProcess().start(request(file, args, options), options);
}

function execFile(file: string, ...rest: unknown[]): InstanceType<typeof ChildProcess> {
  const [args, options, callback] = sort(rest);
  const { encoding = "utf8", maxBuffer = MAX_BUFFER, timeout, killSignal } = options;
  const child = spawn(file, args, { ...options, stdio: "pipe", timeout: 0 });
  const cmd = [file, ...args].join(" ");
  let failure: Error | undefined;
  const stop = (error?: Error) => {
    failure ??= error;
    child.stdout!.destroy();
    child.stderr!.destroy();
    child.kill(killSignal);
  };
  const timer = timeout > 0 ? setTimeout(() => stop(), timeout) : undefined;
  const outputs = (["stdout", "stderr"] as const).map((name) => {
    const chunks: Buffer[] = [];
    let size = 0;
    if (Buffer.isEncoding(encoding)) child[name]!.setEncoding(encoding);
    child[name]!.on("data", (data) => {
      const chunk = Buffer.from(data, child[name]!._readableState.encoding as BufferEncoding);
      chunks.push(chunk);
      if ((size += chunk.length) > maxBuffer)
        stop(support.coded(RangeError, "ERR_CHILD_PROCESS_STDIO_MAXBUFFER", `${name} maxBuffer length exceeded`));
    });
    return () => decode(Buffer.concat(chunks, Math.min(size, maxBuffer)), encoding);
  });
  return child.on("error", stop).once("close", (code, signal) => {
    clearTimeout(timer);
    const [stdout, stderr] = outputs.map((output) => output());
    if (code !== 0)
      failure ??= Object.assign(new Error(`Command failed: ${cmd}\n${stderr}`), { code, killed: child.killed, signal });
    callback?.(failure ? Object.assign(failure, { cmd }) : null, stdout, stderr);
  });
}

function exec(command: string, ...rest: unknown[]): InstanceType<typeof ChildProcess> {
  const [, options, callback] = sort(rest);
  return execFile(command, { ...options, shell: options.shell || true }, callback);
}

function spawnSync(file: string, ...rest: unknown[]) {
  const [args, options] = sort(rest);
  const { input, encoding, maxBuffer = MAX_BUFFER } = options;
  const wanted = request(file, args, options);
  if (input !== undefined && input !== null) wanted.stdio[0] = "pipe";
  const bytes = require<typeof import("./buffer/encodings")>("./buffer/encodings").toBytes(
    input ?? "",
    encoding === "buffer" ? null : encoding,
  );
  try {
    const { pid, code, signal, errno, output } = native().run(wanted, bytes, { ...options, maxBuffer });
    const [stdout, stderr] = output.map((each) => each && decode(each, encoding));
    return {
      ...(errno ? { error: native().failure("spawnSync", errno, wanted) } : {}),
      status: code,
      signal,
      output: [null, stdout, stderr],
      pid,
      stdout,
      stderr,
    };
  } catch (error: any) {
    if (typeof error?.errno !== "number") throw error;
    return {
      error: native().failure("spawnSync", error.errno, wanted),
      status: null,
      signal: null,
      output: null,
      pid: 0,
      stdout: null,
      stderr: null,
    };
  }
}

function execFileSync(file: string, ...rest: unknown[]): string | Buffer | null {
  const [args, options] = sort(rest);
  const result = spawnSync(file, args, options);
  const { error, status, stdout, stderr } = result;
  if (!options.stdio && stderr?.length)
    host.native<{ print(fd: number, data: unknown): void }>("process").print(2, stderr);
  if (!error && status === 0) return stdout;
  throw Object.assign(
    error ?? new Error(`Command failed: ${[file, ...args].join(" ")}${stderr?.length ? `\n${stderr}` : ""}`),
    result,
  );
}

function execSync(command: string, options?: Options): string | Buffer | null {
  return execFileSync(command, { ...options, shell: options?.shell || true });
}

for (const start of [exec, execFile]) {
  Reflect.set(start, Symbol.for("nodejs.util.promisify.custom"), (file: string, ...rest: unknown[]) => {
    const { promise, resolve, reject } = Promise.withResolvers();
    const done: Callback = (error, stdout, stderr) =>
      error ? reject(Object.assign(error, { stdout, stderr })) : resolve({ stdout, stderr });
    return Object.assign(promise, { child: start(file, ...rest, done) });
  });
}

export = {
  ...support.lacking("child_process", "fork"),
  ChildProcess,
  exec,
  execFile,
  execFileSync,
  execSync,
  spawn,
  spawnSync,
};
