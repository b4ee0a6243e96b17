import { bytes, collect, failure, same, test } from "./support.mjs";

const settle = () => new Promise((resolve) => setTimeout(resolve, 5));
const streamOf = (...chunks) =>
  new ReadableStream({
    pull: (controller) => (chunks.length ? controller.enqueue(chunks.shift()) : controller.close()),
  });

await test("a source is pulled only up to its high-water mark", async () => {
  let pulls = 0;
  const stream = new ReadableStream({ pull: (controller) => controller.enqueue(++pulls) }, { highWaterMark: 3 });
  await settle();
  same(pulls, 3);
  same(await stream.getReader().read(), { value: 1, done: false });
  await settle();
  same(pulls, 4);
});

await test("a slow sink holds back a pipe", async () => {
  let pulls = 0;
  const controller = new AbortController();
  const seen = [];
  const source = new ReadableStream({
    pull: (c) => c.enqueue(++pulls),
    cancel: (reason) => seen.push(`cancel ${reason}`),
  });
  const gate = Promise.withResolvers();
  const piping = source
    .pipeThrough(new TransformStream())
    .pipeTo(new WritableStream({ write: () => gate.promise, abort: (reason) => seen.push(`abort ${reason}`) }), {
      signal: controller.signal,
    });
  await settle();
  same(pulls < 6, true);
  controller.abort("stop");
  gate.resolve();
  same(await failure(piping), "stop");
  await settle();
  same(seen.toSorted(), ["abort stop", "cancel stop"]);
});

await test("transform, flush and errors", async () => {
  const doubling = new TransformStream({
    transform: async (n, c) => (c.enqueue(n), c.enqueue(n)),
    flush: (c) => c.enqueue("end"),
  });
  same(await Array.fromAsync(streamOf(1, 2).pipeThrough(doubling)), [1, 1, 2, 2, "end"]);
  const failing = new TransformStream({ transform: () => Promise.reject(new Error("bad")) });
  same((await failure(Array.fromAsync(streamOf(1).pipeThrough(failing)))).message, "bad");
  const stopping = new TransformStream({ transform: (n, c) => (n > 1 ? c.terminate() : c.enqueue(n)) });
  same(await Array.fromAsync(streamOf(1, 2, 3).pipeThrough(stopping)), [1]);
});

await test("tee, locks and early exit", async () => {
  same(
    await Promise.all(
      streamOf(1, 2, 3)
        .tee()
        .map((branch) => Array.fromAsync(branch)),
    ),
    [
      [1, 2, 3],
      [1, 2, 3],
    ],
  );
  let cancelled = false;
  const stream = new ReadableStream({ pull: (c) => c.enqueue(1), cancel: () => (cancelled = true) });
  for await (const chunk of stream) if (chunk) break;
  same([cancelled, stream.locked], [true, false]);
  const reader = new ReadableStream().getReader();
  const read = reader.read();
  reader.releaseLock();
  same((await failure(read)).name, "TypeError");
});

await test("writes are serial, and a failed one fails the rest", async () => {
  const seen = [];
  const writer = new WritableStream({
    write: async (n) => (await settle(), n === 2 ? Promise.reject("no") : seen.push(n)),
  }).getWriter();
  const results = await Promise.allSettled([
    writer.write(1),
    writer.write(2),
    writer.write(3),
    writer.close(),
    writer.closed,
  ]);
  same([seen, results.map((result) => result.reason)], [[1], [undefined, "no", "no", "no", "no"]]);
});

await test("a BYOB reader", async () => {
  const reader = new ReadableStream({ type: "bytes", start: (c) => (c.enqueue(bytes("abcde")), c.close()) }).getReader({
    mode: "byob",
  });
  const next = async () => new TextDecoder().decode((await reader.read(new Uint8Array(3))).value);
  same([await next(), await next(), await next()], ["abc", "de", ""]);
});

await test("text and compression streams", async () => {
  for (const format of ["gzip", "deflate", "deflate-raw"]) {
    const steps = [
      new TextEncoderStream(),
      new CompressionStream(format),
      new DecompressionStream(format),
      new TextDecoderStream(),
    ];
    same(
      await collect(steps.reduce((stream, step) => stream.pipeThrough(step), streamOf("a\ud83d", "\ude00b"))),
      "a😀b",
    );
  }
});
