// A readable stream's `map`, `filter` and similar methods. Items are handled one at a time.
import adapters = require("./adapters");
import Readable = require("./readable");

type Source = AsyncIterable<any>;
type Visit = (item: any) => any;

const streaming = (generate: (source: Source, argument: any) => Source) => (source: Source, argument: unknown) =>
  Readable.from(generate(source, argument));

async function some(source: Source, test: Visit): Promise<boolean> {
  for await (const item of source) if (await test(item)) return true;
  return false;
}

export = {
  some,
  compose: adapters.compose,
  every: async (source: Source, test: Visit) => !(await some(source, async (item) => !(await test(item)))),
  toArray: (source: Source) => Array.fromAsync(source),
  async find(source: Source, test: Visit): Promise<unknown> {
    for await (const item of source) if (await test(item)) return item;
    return undefined;
  },
  async forEach(source: Source, visit: Visit): Promise<void> {
    for await (const item of source) await visit(item);
  },
  async reduce(
    source: Source,
    combine: (total: unknown, item: unknown) => unknown,
    ...total: unknown[]
  ): Promise<unknown> {
    for await (const item of source) total[0] = total.length > 0 ? await combine(total[0], item) : item;
    return total[0];
  },
  map: streaming(async function* (source, change: Visit) {
    for await (const item of source) yield change(item);
  }),
  flatMap: streaming(async function* (source, expand: Visit) {
    for await (const item of source) yield* await expand(item);
  }),
  filter: streaming(async function* (source, test: Visit) {
    for await (const item of source) if (await test(item)) yield item;
  }),
  drop: streaming(async function* (source, count: number) {
    for await (const item of source) if (count-- <= 0) yield item;
  }),
  take: streaming(async function* (source, count: number) {
    if (count <= 0) return;
    for await (const item of source) {
      yield item;
      if (--count <= 0) return;
    }
  }),
};
