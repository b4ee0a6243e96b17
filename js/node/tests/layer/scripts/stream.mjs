import assert from "node:assert";
import { once } from "node:events";
import readline from "node:readline";
import { createInterface } from "node:readline/promises";
import Stream, { Duplex, PassThrough, Readable, Transform, Writable } from "node:stream";
import { json, text } from "node:stream/consumers";
import { finished, pipeline } from "node:stream/promises";
import { inherits } from "node:util";
import { pause, record, same, test } from "./support.mjs";

const upper = () =>
  new Transform({
    transform: (chunk, _, done) => done(null, String(chunk).toUpperCase()),
    flush: (done) => done(null, "!"),
  });
const sink = (seen) => new Writable({ write: (chunk, _, done) => (seen.push(String(chunk)), setTimeout(done)) });

await test("event order", async () => {
  const stream = new PassThrough();
  const events = record(stream, ["data", "end", "finish"]);
  stream.end("a");
  same((await events).toSorted(), ["data", "end", "finish"]);
  same(await record(new Readable().destroy(new Error("x")), ["error", "end"]), ["error"]);
  const empty = Readable.from([]);
  same(await record(empty, ["data", "end"]), ["end"]);
});

await test("a stream that nobody reads keeps its data", async () => {
  const stream = new PassThrough().end("kept");
  await pause(5);
  same([stream.readableEnded, await text(stream)], [false, "kept"]);
});

await test("reading by size", async () => {
  const stream = new Readable({ read() {} });
  for (const chunk of ["ab", "cde", null]) stream.push(chunk);
  await once(stream, "readable");
  same(String(stream.read(3)), "abc");
  stream.unshift("C");
  same([String(stream.read(9)), stream.read()], ["Cde", null]);
  await once(stream, "end");
});

await test("back-pressure", async () => {
  let [made, written, ahead] = [0, 0, 0];
  const source = new Readable({
    objectMode: true,
    highWaterMark: 2,
    read() {
      this.push(made < 50 ? made++ : null);
    },
  });
  const slow = new Writable({
    objectMode: true,
    highWaterMark: 2,
    write: (_, __, done) => ((ahead = Math.max(ahead, made - written++)), setTimeout(done)),
  });
  await pipeline(source, new PassThrough({ objectMode: true, highWaterMark: 2 }), slow);
  same([written, ahead <= 10], [50, true]);
  const small = new Writable({ highWaterMark: 2, write: (_, __, done) => setTimeout(done) });
  same([small.write("a"), small.write("b"), small.writableNeedDrain], [true, false, true]);
  await once(small, "drain");
});

await test("corking, construct and final", async () => {
  const seen = [];
  const stream = new Writable({
    construct: (done) => setTimeout(() => (seen.push("construct"), done())),
    writev: (writes, done) => (seen.push(writes.length), done()),
    final: (done) => (seen.push("final"), done()),
  });
  stream.cork();
  stream.write("a");
  stream.end("b");
  await finished(stream);
  same([seen, stream.closed], [["construct", 2, "final"], true]);
  const ended = sink([]).end();
  ended.write("late");
  same((await once(ended, "error"))[0].code, "ERR_STREAM_WRITE_AFTER_END");
});

await test("pipelines", async () => {
  const seen = [];
  await pipeline(
    ["a", "b"],
    upper(),
    async function* (source) {
      for await (const chunk of source) yield `${chunk}`;
    },
    sink(seen),
  );
  same([seen.join(""), await pipeline(Readable.from(["[1", "]"]), json)], ["AB!", [1]]);
  const stages = [
    new Readable({
      read() {
        this.push("x");
      },
    }),
    new Transform({ transform: (_, __, done) => done(new Error("broken")) }),
    sink([]),
  ];
  await assert.rejects(pipeline(stages), /broken/);
  same(
    stages.map((stage) => stage.destroyed),
    [true, true, true],
  );
  await assert.rejects(finished(new PassThrough().destroy()), { code: "ERR_STREAM_PREMATURE_CLOSE" });
  const controller = new AbortController();
  setTimeout(() => controller.abort());
  await assert.rejects(pipeline(new PassThrough(), sink([]), { signal: controller.signal }), { name: "AbortError" });
});

await test("iteration", async () => {
  const stream = Readable.from([1, 2, 3]);
  for await (const item of stream) if (item === 2) break;
  same(
    [
      stream.destroyed,
      await Readable.from([1, 2, 3])
        .filter((n) => n > 1)
        .map((n) => n * 2)
        .toArray(),
    ],
    [true, [4, 6]],
  );
  await assert.rejects(
    text(
      Readable.from(
        (async function* () {
          yield "a";
          throw new Error("midway");
        })(),
      ),
    ),
    /midway/,
  );
});

await test("subclassing in the old style", async () => {
  function Twice() {
    Transform.call(this);
  }
  inherits(Twice, Transform);
  Twice.prototype._transform = (chunk, _, done) => done(null, `${chunk}${chunk}`);
  const stream = new Twice();
  same(
    [Stream, Readable, Writable, Duplex, PassThrough].map((Class) => stream instanceof Class),
    [true, true, true, true, false],
  );
  same(await text(stream.end("a")), "aa");
});

await test("web streams and composition", async () => {
  same(await text(Readable.fromWeb(Readable.toWeb(Readable.from([Buffer.from("a"), Buffer.from("b")])))), "ab");
  const seen = [];
  await new Blob(["c"]).stream().pipeTo(Writable.toWeb(sink(seen)));
  same([seen, await text(Stream.compose(upper(), upper()).end("a"))], [["c"], "A!!"]);
});

await test("readline", async () => {
  const lines = [];
  const chunks = ["a\r", "\nb\n\n", Buffer.from("é").subarray(0, 1), Buffer.from("é").subarray(1)];
  for await (const line of readline.createInterface({ input: Readable.from(chunks), crlfDelay: Infinity }))
    lines.push(line);
  same(lines, ["a", "b", "", "é"]);
  const [input, output] = [new PassThrough(), new PassThrough()];
  const answer = createInterface({ input, output }).question("name? ");
  input.end("me\n");
  same([await answer, String(output.read())], ["me", "name? "]);
});
