import host = require("plugfold:host");
import format = require("./util/format");

type Sink = (text: string) => unknown;
type Stream = { write(text: string): unknown };

const ops = host.native<{ print(fd: number, data: string): void }>("process");

/** Methods are closures, since they are often passed around detached. */
function methods(out: Sink, err: Sink) {
  const counts = new Map<string, number>();
  const timers = new Map<string, number>();
  let indent = "";
  const printer =
    (sink: Sink) =>
    (...args: unknown[]) => {
      const text = format({}, args);
      sink(`${indent ? text.replace(/^/gm, indent) : text}\n`);
    };
  const [log, error] = [printer(out), printer(err)];
  const group = (...label: unknown[]) => {
    if (label.length > 0) log(...label);
    indent += "  ";
  };
  const timeLog = (label = "default", ...args: unknown[]) => {
    const start = timers.get(label);
    if (start !== undefined) log("%s: %sms", label, (performance.now() - start).toFixed(3), ...args);
  };
  // These talk to an attached debugger, and do nothing without one in Node too.
  const idle = () => {};
  return {
    log,
    error,
    group,
    timeLog,
    info: log,
    debug: log,
    dirxml: log,
    warn: error,
    groupCollapsed: group,
    clear: idle,
    profile: idle,
    profileEnd: idle,
    timeStamp: idle,
    write: (...texts: unknown[]) => void out(texts.join("")),
    dir: (value: unknown, options: object = {}) => log(format(options, ["%O", value])),
    table: (rows: unknown, columns?: string[]) =>
      log(require<typeof import("./util/table")>("./util/table")(rows, columns)),
    trace: (...args: unknown[]) => error(`Trace: ${format({}, args)}\n${new Error().stack!.replace(/^Error\n/, "")}`),
    assert(holds: unknown, ...args: unknown[]): void {
      if (!holds) error(args.length > 0 ? `Assertion failed: ${format({}, args)}` : "Assertion failed");
    },
    count: (label = "default") => log("%s: %d", label, counts.set(label, (counts.get(label) ?? 0) + 1).get(label)),
    countReset: (label = "default") => void counts.delete(label),
    groupEnd: () => void (indent = indent.slice(2)),
    time: (label = "default") => void timers.set(label, performance.now()),
    timeEnd(label = "default"): void {
      timeLog(label);
      timers.delete(label);
    },
  };
}

function Console(
  this: object | undefined,
  first: Stream | { stdout: Stream; stderr?: Stream },
  second?: Stream,
): object {
  const { stdout, stderr = stdout } = "write" in first ? { stdout: first, stderr: second } : first;
  return Object.assign(
    this ?? {},
    methods(
      (text) => stdout.write(text),
      (text) => stderr.write(text),
    ),
  );
}

export = {
  ...methods(
    (text) => ops.print(1, text),
    (text) => ops.print(2, text),
  ),
  ...Object.fromEntries(
    ["record", "recordEnd", "screenshot", "takeHeapSnapshot"].map((name) => [
      name,
      host.unsupported(`console.${name}`),
    ]),
  ),
  Console,
};
