import host = require("plugfold:host");
import EventEmitter = require("./events");
import support = require("./support");

interface Ops {
  facts(): { platform: string; arch: string; pid: number; ppid: number; execPath: string; uid: number; gid: number };
  getEnv(name: string): string | undefined;
  setEnv(name: string, value?: string): void;
  envNames(): string[];
  cwd(): string;
  chdir(path: string): void;
  kill(pid: number, signal: number): void;
  /** Microseconds of user and system time, and the peak resident size in bytes. */
  usage(): [number, number, number];
  heapSize(): number;
  umask(): number;
}

const ops = host.native<Ops>("process");
const { uid, gid, ...facts } = ops.facts();
const system = () => require<typeof import("./system")>("./system");
const stdio = () => require<typeof import("./stdio")>("./stdio");
const read = (key: string | symbol) => (typeof key === "string" ? ops.getEnv(key) : undefined);

function write(key: string | symbol, value: unknown): boolean {
  ops.setEnv(String(key), value === undefined ? undefined : String(value));
  return true;
}

const env: Record<string, string | undefined> = new Proxy(
  {},
  {
    get: (plain, key) => read(key) ?? Reflect.get(plain, key),
    has: (plain, key) => read(key) !== undefined || key in plain,
    set: (_, key, value) => write(key, value),
    defineProperty: (_, key, { value }) => write(key, value),
    deleteProperty: (_, key) => write(key, undefined),
    ownKeys: () => ops.envNames(),
    getOwnPropertyDescriptor(_, key) {
      const value = read(key);
      return value === undefined ? undefined : { value, writable: true, enumerable: true, configurable: true };
    },
  },
);

function hrtime([seconds, nanos]: [number, number] = [0, 0]): [number, number] {
  const elapsed = Math.round(performance.now() * 1e6) - seconds * 1e9 - nanos;
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}

function memoryUsage() {
  const heap = ops.heapSize();
  return { rss: ops.usage()[2], heapTotal: heap, heapUsed: heap, external: 0, arrayBuffers: 0 };
}

function emitWarning(
  warning: string | Error,
  options?: string | { type?: string; code?: string },
  code?: string,
): void {
  const { type = "Warning", ...fields } = typeof options === "string" ? { type: options, code } : { ...options };
  const error = typeof warning === "string" ? Object.assign(new Error(warning), { name: type }, fields) : warning;
  support.nextTick(() => {
    if (!process.emit("warning", error)) console.warn(`${error.name}: ${error.message}`);
  });
}

function kill(pid: number, signal: string | number = "SIGTERM"): true {
  if (!Number.isInteger(pid)) throw support.wrongType("pid", "of type number", pid);
  const number = system().signalNumber(signal);
  // A signal for the host's own process or group would take every plugin down, so this plugin alone receives it.
  if (number !== 0 && [facts.pid, -facts.pid, 0, -1].includes(pid)) {
    const name = system().signalName(number);
    if (process.listenerCount(name) > 0) support.nextTick(() => process.emit(name, name, number));
    else host.exit(128 + number);
  } else system().attempt("kill", () => ops.kill(pid, number));
  return true;
}

let exiting = false;

function announceExit(code: number): void {
  if (exiting) return;
  exiting = true;
  process.emit("exit", code);
}

host.onExit(() => announceExit(process.exitCode ?? 0));
host.onUncaught((error, origin, promise): boolean => {
  if (origin === "unhandledRejection" && process.emit(origin, error, promise)) return true;
  process.emit("uncaughtExceptionMonitor", error, origin);
  return process.emit("uncaughtException", error, origin);
});

function exit(code?: number): never {
  const status = Number(code ?? process.exitCode ?? 0);
  try {
    announceExit(status);
  } catch (error) {
    host.report(error);
  }
  return host.exit(status);
}

const process = Object.assign(new EventEmitter(), facts, {
  env,
  emitWarning,
  exit,
  kill,
  argv: [facts.execPath],
  argv0: facts.execPath,
  execArgv: [] as string[],
  exitCode: undefined as number | undefined,
  title: "plugfold",
  // The versions whose APIs this layer follows.
  version: "v24.3.0",
  versions: { node: "24.3.0", bun: "1.5.0" },
  release: { name: "node" },
  config: { variables: {} },
  features: {},
  allowedNodeEnvironmentFlags: new Set<string>(),
  revision: "plugfold",
  debugPort: 0,
  moduleLoadList: [],
  finalization: undefined,
  browser: false,
  connected: false,
  isBun: true,
  channel: undefined,
  disconnect: undefined,
  mainModule: undefined,
  report: undefined,
  send: undefined,
  nextTick: support.nextTick,
  abort: () => host.exit(134),
  reallyExit: host.exit,
  cwd: () => ops.cwd(),
  chdir: (path: string) => system().attempt("chdir", () => ops.chdir(support.needString("directory", path)), path),
  getuid: () => uid,
  geteuid: () => uid,
  getgid: () => gid,
  getegid: () => gid,
  umask: (mask?: number) => (mask === undefined ? ops.umask() : host.unsupported("process.umask(mask)")()),
  uptime: () => performance.now() / 1000,
  hrtime: Object.assign(hrtime, { bigint: () => BigInt(Math.round(performance.now() * 1e6)) }),
  memoryUsage: Object.assign(memoryUsage, { rss: () => ops.usage()[2] }),
  cpuUsage(previous = { user: 0, system: 0 }) {
    const [user, kernel] = ops.usage();
    return { user: user - previous.user, system: kernel - previous.system };
  },
  getBuiltinModule: (name: string): unknown =>
    require<typeof import("./module")>("./module").isBuiltin(name) ? require(name) : undefined,
  loadEnvFile(path = ".env"): void {
    const text = require<typeof import("./fs")>("./fs").readFileSync(path, "utf8");
    const parsed = require<typeof import("./util")>("./util").parseEnv(text);
    for (const [name, value] of Object.entries(parsed)) env[name] ??= value;
  },
  // Stack traces always point into the source.
  setSourceMapsEnabled: () => undefined,
  hasUncaughtExceptionCaptureCallback: () => false,
  dlopen(_module: unknown, file: string): never {
    throw support.coded(
      Error,
      "ERR_DLOPEN_DISABLED",
      `Cannot load the native addon ${file}: plugfold runs no native code`,
    );
  },
});

Object.assign(
  process,
  support.lacking(
    "process",
    "_getActiveHandles _getActiveRequests _rawDebug assert availableMemory binding constrainedMemory execve getActiveResourcesInfo getgroups initgroups openStdin ref resourceUsage " +
      "setUncaughtExceptionCaptureCallback setegid seteuid setgid setgroups setuid threadCpuUsage unref",
  ),
);
// Own and bound, so that `import { on } from "node:process"` works.
for (const [name, method] of Object.entries(EventEmitter.prototype)) Reflect.set(process, name, method.bind(process));
Object.defineProperty(process, Symbol.toStringTag, { value: "process" });

export = support.lazily(process, {
  stdin: () => stdio().input(),
  stdout: () => stdio().output(1),
  stderr: () => stdio().output(2),
});
