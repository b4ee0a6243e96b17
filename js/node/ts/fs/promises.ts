import support = require("../support");
import args = require("./arguments");
import operations = require("./operations");
import steps = require("./steps");
import type { Options, PathLike, Steps } from "./types";

type Operations = typeof operations;
type Promised = {
  [K in keyof Operations]: Operations[K] extends (...args: infer A) => Steps<infer T>
    ? (...args: A) => Promise<T>
    : never;
};

const basic = {} as Promised;
for (const [name, operation] of Object.entries<(...args: any[]) => Steps<unknown>>(operations)) {
  Reflect.set(basic, name, (...given: unknown[]) => steps.runAsync(operation(...given)));
}

async function open(path: PathLike, flags?: string | number, mode?: number): Promise<any> {
  return new (require<typeof import("./handle")>("./handle"))(await basic.open(path, flags, mode));
}

async function writeFile(file: any, data: any, options?: string | Options): Promise<void> {
  const chunked =
    typeof data === "object" && !ArrayBuffer.isView(data) && (data?.[Symbol.asyncIterator] || data?.[Symbol.iterator]);
  if (!chunked) return basic.writeFile(file, data, options);
  const { flag = "w", mode } = args.options(options);
  const target = args.file(file);
  const fd = typeof target === "number" ? target : await basic.open(target, flag, mode);
  try {
    for await (const chunk of data) await basic.writeFile(fd, chunk, options);
  } finally {
    if (fd !== target) await basic.close(fd);
  }
}

async function* watch(path: PathLike, options?: Options): AsyncGenerator<{ eventType: string; filename: string }> {
  const watcher = require<typeof import("./watch")>("./watch").watch(path, { ...options, signal: undefined });
  try {
    const changes = require<typeof import("../events")>("../events").on(watcher, "change", { signal: options?.signal });
    for await (const [eventType, filename] of changes) yield { eventType, filename };
  } finally {
    watcher.close();
  }
}

export = {
  ...basic,
  ...support.lacking("fs.promises", "lchmod mkdtempDisposable"),
  open,
  watch,
  writeFile,
  constants: args.constants,
  appendFile: async (file: unknown, data: unknown, options?: string | Options) =>
    writeFile(file, data, { flag: "a", ...args.options(options) }),
  exists: (path: PathLike) =>
    basic.access(path).then(
      () => true,
      () => false,
    ),
  async *glob(patterns: string | string[], options?: Options): AsyncGenerator<unknown> {
    yield* await basic.glob(patterns, options);
  },
};
