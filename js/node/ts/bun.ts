// The `Bun` global and the `bun` module. Each part loads when it is first read.
import host = require("plugfold:host");
import support = require("./support");

interface Formats {
  yaml(text: string): unknown;
  toml(text: string): unknown;
  jsonc(text: string): unknown;
  satisfies(version: string, range: string): boolean;
  order(left: string, right: string): number;
}

const formats = () => host.native<Formats>("formats");
const text = () => host.native<{ stripAnsi(text: string): string; width(text: string): number }>("strings");
const files = () => require<typeof import("./bun/file")>("./bun/file");
const equal = () => require<typeof import("./util/equal")>("./util/equal");
const file = (path: unknown, options?: { type?: string }) => new (files().BunFile)(path, options);

function from(module: string, names: string): Record<string, () => unknown> {
  return Object.fromEntries(names.split(" ").map((name) => [name, () => require<any>(module)[name]]));
}

/** Objects of functions, such as `Bun.password`. Each member throws under its own name. */
function lackingGroups(names: string): Record<string, unknown> {
  const group = (name: string) => {
    const member = (base: object, key: string | symbol) =>
      typeof key === "symbol" || key in base || key === "then"
        ? Reflect.get(base, key)
        : host.unsupported(`Bun.${name}.${key}`);
    return Object.setPrototypeOf(host.unsupported(`Bun.${name}`), new Proxy(Function.prototype, { get: member }));
  };
  return Object.fromEntries(names.split(" ").map((name) => [name, group(name)]));
}

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#x27;" };

const Bun = {
  ...support.lacking(
    "Bun",
    "Archive ArrayBufferSink Cookie CookieMap FetchSession FileSystemRouter Image MD4 ModuleGraph RedisClient S3Client " +
      "SQL Terminal Transpiler WebView build color connect cron diff generateHeapSnapshot indexOfLine listen mmap " +
      "openInEditor peek plugin postgres randomUUIDv5 readableStreamToFormData shrink sliceAnsi sql udpSocket " +
      "wrapAnsi zstdCompress zstdCompressSync zstdDecompress zstdDecompressSync gc",
  ),
  ...lackingGroups("CSRF FFI JSON5 JSONL XML dns markdown password redis s3 secrets unsafe"),
  file,
  JSONC: { parse: (source: string) => formats().jsonc(source) },
  TOML: { parse: (source: string) => formats().toml(source) },
  YAML: { parse: (source: string) => formats().yaml(source), stringify: host.unsupported("Bun.YAML.stringify") },
  semver: {
    satisfies: (version: string, range: string) => formats().satisfies(version, range),
    order: (left: string, right: string) => formats().order(left, right),
  },
  argv: process.argv,
  env: process.env,
  main: process.execPath,
  version: process.versions.bun,
  revision: process.revision,
  embeddedFiles: [],
  enableANSIColors: false,
  isMainThread: true,
  isStandaloneExecutable: false,
  allocUnsafe: (size: number) => new Uint8Array(size),
  concatArrayBuffers: (parts: unknown[]) =>
    Buffer.concat(parts.map((part) => require("./buffer/encodings").toBytes(part))).buffer,
  deepEquals: (left: unknown, right: unknown, strict?: boolean) => equal()(left, right, strict ? "strict" : "values"),
  deepMatch: (subset: unknown, whole: unknown) => equal()(whole, subset, "partial"),
  escapeHTML: (value: unknown) => String(value).replace(/[&<>"']/g, (character) => ENTITIES[character]),
  fetch: (...args: Parameters<typeof fetch>) => fetch(...args),
  nanoseconds: () => Math.round(performance.now() * 1e6),
  resolveSync: (specifier: string, parent: string) =>
    require<typeof import("./module")>("./module")
      .createRequire(/\.[cm]?[jt]sx?$/.test(parent) ? parent : `${parent}/`)
      .resolve(specifier),
  resolve: async (specifier: string, parent: string): Promise<string> => Bun.resolveSync(specifier, parent),
  sleep: (until: number | Date) =>
    new Promise((resolve) => setTimeout(resolve, until instanceof Date ? until.getTime() - Date.now() : until)),
  sleepSync: (millis: number) => host.native<{ sleep(millis: number): void }>("clock").sleep(millis),
  stringWidth: (value: string) => text().width(value),
  stripANSI: (value: string) => text().stripAnsi(value),
  which: (name: string, options?: { PATH?: string; cwd?: string }) =>
    require<typeof import("./child/native")>("./child/native").which(name, options?.PATH, options?.cwd),
};

export = support.lazily(Bun, {
  ...from(
    "plugfold:bun-web",
    "serve hash CryptoHasher MD5 SHA1 SHA224 SHA256 SHA384 SHA512 SHA512_256 sha gzipSync gunzipSync deflateSync inflateSync randomUUIDv7 " +
      "readableStreamToArray readableStreamToArrayBuffer readableStreamToBytes readableStreamToBlob readableStreamToText readableStreamToJSON",
  ),
  ...from("node:url", "fileURLToPath pathToFileURL"),
  ...from("./bun/spawn", "spawn spawnSync"),
  ...from("./bun/file", "write"),
  ...from("node:util", "inspect"),
  $: () => require("./bun/shell"),
  Glob: () => require("./bun/glob"),
  stdin: () => file(0),
  stdout: () => file(1),
  stderr: () => file(2),
});
