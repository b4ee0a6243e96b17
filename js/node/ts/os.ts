import host = require("plugfold:host");
import support = require("./support");

interface User {
  uid: number;
  gid: number;
  username: string;
  homedir: string;
  shell: string;
}

interface Ops {
  uname(): Record<"type" | "hostname" | "release" | "version" | "machine", string>;
  user(): User;
  parallelism(): number;
  cpus(): { model: string; speed: number }[];
  /** Total and available bytes. */
  memory(): [number, number | undefined];
  loadavg(): number[];
  uptime(): number;
  addresses(): { name: string }[];
}

const ops = host.native<Ops>("os");
const process = host.native<{ getEnv(name: string): string | undefined; facts(): { platform: string; arch: string } }>(
  "process",
);
const tables = () => require<typeof import("./system")>("./system").tables;

function networkInterfaces(): Record<string, object[]> {
  const interfaces: Record<string, object[]> = {};
  for (const { name, ...address } of ops.addresses()) (interfaces[name] ??= []).push(address);
  return interfaces;
}

export = {
  ...support.lacking("os", "getPriority setPriority"),
  EOL: "\n",
  devNull: "/dev/null",
  constants: support.lazily({}, { signals: () => tables().signals, errno: () => tables().errno }),
  arch: () => process.facts().arch,
  platform: () => process.facts().platform,
  endianness: () => (new Uint8Array(Uint16Array.of(1).buffer)[0] ? "LE" : "BE"),
  homedir: () => process.getEnv("HOME") || ops.user().homedir,
  tmpdir: () =>
    (process.getEnv("TMPDIR") || process.getEnv("TMP") || process.getEnv("TEMP") || "/tmp").replace(/(.)\/$/, "$1"),
  hostname: () => ops.uname().hostname,
  machine: () => ops.uname().machine,
  release: () => ops.uname().release,
  type: () => ops.uname().type,
  version: () => ops.uname().version,
  userInfo: () => ops.user(),
  availableParallelism: () => ops.parallelism(),
  cpus: () => ops.cpus(),
  totalmem: () => ops.memory()[0],
  freemem: () => ops.memory()[1] ?? host.unsupported("os.freemem")(),
  loadavg: () => ops.loadavg(),
  uptime: () => ops.uptime(),
  networkInterfaces,
};
