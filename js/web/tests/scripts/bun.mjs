import assert from "node:assert/strict";
import { failure, same, test } from "./support.mjs";

await test("Bun.serve", async () => {
  const left = Promise.withResolvers();
  const server = Bun.serve({
    port: 0,
    hostname: "127.0.0.1",
    routes: {
      "/a/*": () => new Response("any"),
      "/a/:id": { GET: (request) => Response.json(request.params) },
      "/a/fixed": new Response("fixed"),
    },
    async fetch(request) {
      if (request.url.endsWith("/throw")) throw new Error("broken");
      if (request.method === "POST") return new Response((await request.text()).toUpperCase(), { status: 201 });
      request.signal.addEventListener("abort", left.resolve);
      return new Response(new ReadableStream({ start: (controller) => controller.enqueue("data: 1\n\n") }));
    },
    error: (error) => new Response(error.message, { status: 502 }),
  });
  const text = async (path, init) => (await fetch(new URL(path, server.url), init)).text();
  same(
    [await text("/a/fixed"), await text("/a/x%20y"), await text("/a/b/c"), await text("/throw")],
    ["fixed", '{"id":"x y"}', "any", "broken"],
  );
  same(await text("/", { method: "POST", body: "up" }), "UP");
  assert.throws(() => Bun.serve({ port: server.port, hostname: "127.0.0.1", fetch() {} }), { code: "EADDRINUSE" });
  const controller = new AbortController();
  await (await fetch(server.url, { signal: controller.signal })).body.getReader().read();
  controller.abort();
  await left.promise;
  await server.stop(true);
  await failure(fetch(server.url));
});

await test("hashes", () => {
  const all = Array.from({ length: 200 }, (_, size) =>
    Bun.hash("abcdefghijklmnopqrstuvwxyz".repeat(8).slice(0, size), size % 3),
  );
  same(
    all.reduce((a, b) => a ^ b),
    13851751009995390259n,
  );
  same(
    ["xxHash32", "xxHash64", "xxHash3", "crc32", "adler32"].map((name) => Bun.hash[name]("é")),
    [866461991, 1717938401253289848n, 17839895020865391795n, 235179326, 36766061],
  );
  same(new Bun.CryptoHasher("md5").update("a").digest("hex"), Bun.MD5.hash("a", "hex"));
  same(Bun.MD5.hash("a", "hex"), "0cc175b9c0f1b6a831c399e269772661");
  assert.match(Bun.randomUUIDv7(), /^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[89ab]/);
});

await test("compression", () => {
  same(new TextDecoder().decode(Bun.gunzipSync(Bun.gzipSync("é"))), "é");
  same(new TextDecoder().decode(Bun.inflateSync(Uint8Array.of(0x4b, 0x04, 0x00))), "a");
});
