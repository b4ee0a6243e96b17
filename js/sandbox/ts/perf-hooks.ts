// node:perf_hooks, and the `performance` global.

import host = require("./host");

const clock = host.native<{ origin: number; elapsed(): number }>("clock");

type Moment = string | number;

interface Timing {
  start?: Moment;
  end?: Moment;
  startTime?: number;
  duration?: number;
  detail?: unknown;
}

class PerformanceEntry {
  constructor(
    readonly name: string,
    readonly entryType: string,
    readonly startTime: number,
    readonly duration: number,
    readonly detail: unknown = null,
  ) {}

  toJSON(): object {
    return Object.assign({}, this);
  }
}

class PerformanceMark extends PerformanceEntry {
  constructor(name: string, { startTime = clock.elapsed(), detail }: Timing = {}) {
    super(String(name), "mark", startTime, 0, detail);
  }
}

class PerformanceMeasure extends PerformanceEntry {}

let entries: PerformanceEntry[] = [];

function record<T extends PerformanceEntry>(entry: T): T {
  entries.push(entry);
  return entry;
}

const matching = (name?: string, type?: string) => (entry: PerformanceEntry): boolean =>
  (name ?? entry.name) === entry.name && (type ?? entry.entryType) === entry.entryType;

function timeOf(moment: Moment | undefined): number | undefined {
  if (typeof moment !== "string") return moment;
  const mark = entries.findLast(matching(moment, "mark"));
  if (!mark) throw new SyntaxError(`The "${moment}" performance mark has not been set`);
  return mark.startTime;
}

function clear(name: string | undefined, type: string): void {
  entries = entries.filter((entry) => !matching(name, type)(entry));
}

class Performance {
  readonly timeOrigin = clock.origin;
  now = clock.elapsed;
  timerify = host.unsupported("performance.timerify");
  eventLoopUtilization = host.unsupported("performance.eventLoopUtilization");

  mark(name: string, options?: Timing): PerformanceMark {
    return record(new PerformanceMark(name, options));
  }

  measure(name: string, from?: string | Timing, to?: string): PerformanceMeasure {
    const { start, end = to, duration, detail }: Timing = typeof from === "object" ? from : { start: from };
    const [began, ended] = [timeOf(start), timeOf(end)];
    const last = ended ?? (began === undefined || duration === undefined ? clock.elapsed() : began + duration);
    const first = began ?? (duration === undefined ? 0 : last - duration);
    return record(new PerformanceMeasure(name, "measure", first, last - first, detail));
  }

  getEntries(): PerformanceEntry[] {
    return this.getEntriesByName();
  }

  getEntriesByName(name?: string, type?: string): PerformanceEntry[] {
    return entries.filter(matching(name, type)).toSorted((a, b) => a.startTime - b.startTime);
  }

  getEntriesByType(type: string): PerformanceEntry[] {
    return this.getEntriesByName(undefined, type);
  }

  clearMarks(name?: string): void {
    clear(name, "mark");
  }

  clearMeasures(name?: string): void {
    clear(name, "measure");
  }

  toJSON(): object {
    return { timeOrigin: this.timeOrigin };
  }
}

const lacking = [
  "PerformanceNodeTiming",
  "PerformanceObserver",
  "PerformanceObserverEntryList",
  "PerformanceResourceTiming",
  "createHistogram",
  "eventLoopUtilization",
  "monitorEventLoopDelay",
  "timerify",
];

export = {
  performance: new Performance(),
  Performance,
  PerformanceEntry,
  PerformanceMark,
  PerformanceMeasure,
  constants: {},
  ...Object.fromEntries(lacking.map((name) => [name, host.unsupported(`perf_hooks.${name}`)])),
};
