import assert from "node:assert/strict";
import http from "node:http";
import zlib from "node:zlib";
import { bytes, collect, event, failure, listening, same, test } from "./support.mjs";

await test("Headers", () => {
  const headers = new Headers([
    ["B", " 1 "],
    ["a", "2"],
    ["b", "3"],
    ["Set-Cookie", "x"],
    ["set-cookie", "y"],
  ]);
  same(
    [...headers],
    [
      ["a", "2"],
      ["b", "1, 3"],
      ["set-cookie", "x"],
      ["set-cookie", "y"],
    ],
  );
  assert.throws(() => headers.set("a", "x\r\nb: y"), TypeError);
  assert.throws(() => headers.set("a b", "x"), TypeError);
});

await test("a body is read once, unless cloned", async () => {
  const response = Response.json({ a: "é" }, { status: 201 });
  const copy = response.clone();
  same([await response.json(), response.bodyUsed, copy.bodyUsed], [{ a: "é" }, true, false]);
  same((await failure(response.text())).name, "TypeError");
  same(await collect(copy.body), '{"a":"é"}');
  const request = new Request(new Request("http://a/", { method: "post", body: new URLSearchParams({ a: "b" }) }));
  same([request.method, request.redirect, (await request.formData()).get("a")], ["POST", "follow", "b"]);
  same(await new Blob(["ab", bytes("cd"), new Blob(["ef"])]).slice(1, -1).text(), "bcde");
  same(await (await fetch("data:text/plain;base64,aGk=")).text(), "hi");
});

const gate = Promise.withResolvers();
const closed = Promise.withResolvers();
const server = http.createServer(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, "http://host");
  if (pathname === "/redirect")
    return response
      .writeHead(Number(searchParams.get("status")), { location: searchParams.get("to") ?? request.url })
      .end();
  if (pathname === "/mirror")
    return request.pipe(response.writeHead(200, { "content-type": request.headers["content-type"] }));
  if (pathname === "/packed")
    return response
      .writeHead(200, { "content-encoding": searchParams.get("as") })
      .end({ gzip: zlib.gzipSync, br: zlib.brotliCompressSync }[searchParams.get("as")]("packed"));
  if (pathname === "/silent") return server.emit("silent");
  if (pathname === "/endless") return response.on("close", closed.resolve).write("first");
  if (pathname === "/cut") return response.write("half", () => setTimeout(() => request.socket.destroy(), 20));
  if (pathname === "/gated") return response.write("first", () => gate.promise.then(() => response.end("second")));
  const { authorization, "content-length": length } = request.headers;
  response
    .writeHead(200, "Fine", { "set-cookie": ["a=1", "b=2"] })
    .end(JSON.stringify({ method: request.method, body: await collect(request), authorization, length }));
});

await listening(server, async (origin, port) => {
  await test("a round trip", async () => {
    const response = await fetch(`${origin}/echo#part`, { method: "PUT", body: "é" });
    same([response.statusText, response.headers.getSetCookie()], ["Fine", ["a=1", "b=2"]]);
    same(await response.json(), { method: "PUT", body: "é", length: "2" });
    same((await (await fetch(origin, { method: "POST" })).json()).length, "0");
    for (const coding of ["gzip", "br"]) same(await (await fetch(`${origin}/packed?as=${coding}`)).text(), "packed");
  });

  await test("both bodies stream", async () => {
    const reader = (await fetch(`${origin}/gated`)).body.pipeThrough(new TextDecoderStream()).getReader();
    same((await reader.read()).value, "first");
    gate.resolve();
    same([(await reader.read()).value, (await reader.read()).done], ["second", true]);
    let left = 64;
    const body = new ReadableStream({ pull: (c) => (left-- ? c.enqueue(new Uint8Array(16384).fill(97)) : c.close()) });
    same((await (await fetch(origin, { method: "POST", body, duplex: "half" })).json()).body.length, 1 << 20);
  });

  await test("multipart", async () => {
    const body = new FormData();
    body.append("text", "é");
    body.append("file", new Blob([Uint8Array.of(0, 255, 13, 10)], { type: "image/png" }), "ü.png");
    const form = await (await fetch(`${origin}/mirror`, { method: "POST", body })).formData();
    const file = form.get("file");
    same(
      [form.get("text"), file.name, file.type, [...(await file.bytes())]],
      ["é", "ü.png", "image/png", [0, 255, 13, 10]],
    );
  });

  await test("redirects", async () => {
    const post = (status, to, more) =>
      fetch(`${origin}/redirect?status=${status}&to=${to}`, {
        method: "POST",
        body: "x",
        headers: { authorization: "key" },
        ...more,
      });
    const kept = await post(307, "/echo");
    same(
      [kept.redirected, kept.url, await kept.json()],
      [true, `${origin}/echo`, { method: "POST", body: "x", authorization: "key", length: "1" }],
    );
    same(await (await post(302, `http://localhost:${port}/echo`)).json(), { method: "GET", body: "" });
    same((await post(302, "/echo", { redirect: "manual" })).status, 302);
    await failure(post(302, "/echo", { redirect: "error" }));
    same((await failure(fetch(`${origin}/redirect?status=302`))).code, "TooManyRedirects");
  });

  await test("abort, before and after the head", async () => {
    const [early, late] = [new AbortController(), new AbortController()];
    event(server, "silent").then(() => early.abort("enough"));
    same(await failure(fetch(`${origin}/silent`, { signal: early.signal })), "enough");
    const reading = (await fetch(`${origin}/endless`, { signal: late.signal })).text();
    late.abort();
    same((await failure(reading)).name, "AbortError");
    await closed.promise;
  });

  await test("a body that is cut off is an error", () =>
    failure(fetch(`${origin}/cut`).then((response) => response.text())));

  await test("a proxy gets the whole URL", async () => {
    const seen = event(server, "request");
    await (await fetch("http://far.invalid/echo", { proxy: origin })).text();
    same((await seen).url, "http://far.invalid/echo");
  });
});
