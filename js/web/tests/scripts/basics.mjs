import assert from "node:assert/strict";
import { inspect } from "node:util";
import { bytes, same, test } from "./support.mjs";

await test("text codecs", () => {
  const decoder = new TextDecoder();
  same(
    [...bytes("\ufeffa😀é")].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })).join("") +
      decoder.decode(),
    "a😀é",
  );
  same([...bytes("\ud800")], [0xef, 0xbf, 0xbd]);
  same(new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes("\ufeffa")), "\ufeffa");
  same(new TextDecoder("utf-16le").decode(new Uint16Array([0x68, 0xe9])), "hé");
  same(new TextDecoder("latin1").decode(Uint8Array.of(0x80)), "€");
  same({ ...new TextEncoder().encodeInto("a😀é", new Uint8Array(6)) }, { read: 3, written: 5 });
  assert.throws(() => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(0xc3)), TypeError);
  assert.throws(() => new TextDecoder("none"), RangeError);
  same(atob(btoa("\xff\0")), "\xff\0");
});

await test("listeners", () => {
  const [target, controller, seen] = [new EventTarget(), new AbortController(), []];
  const removed = () => seen.push("removed");
  target.addEventListener("x", () => (seen.push("once"), target.removeEventListener("x", removed)), { once: true });
  target.addEventListener("x", removed);
  target.addEventListener(
    "x",
    { handleEvent: (event) => (seen.push(event.detail), event.preventDefault()) },
    { signal: controller.signal },
  );
  same(target.dispatchEvent(new CustomEvent("x", { detail: 1, cancelable: true })), false);
  target.dispatchEvent(new CustomEvent("x", { detail: 2 }));
  controller.abort();
  target.dispatchEvent(new CustomEvent("x", { detail: 3 }));
  same(seen, ["once", 1, 2]);
});

await test("signals", async () => {
  const controller = new AbortController();
  const any = AbortSignal.any([controller.signal, new AbortController().signal]);
  controller.abort();
  same([any.aborted, any.reason.name, any.reason instanceof DOMException], [true, "AbortError", true]);
  const timeout = AbortSignal.timeout(1);
  const alive = setTimeout(() => {}, 60_000);
  await new Promise((resolve) => (timeout.onabort = resolve));
  clearTimeout(alive);
  assert.throws(() => timeout.throwIfAborted(), { name: "TimeoutError" });
});

await test("structuredClone", () => {
  const buffer = new ArrayBuffer(8);
  const value = {
    map: new Map([[1, new Set([/a/g])]]),
    date: new Date(5),
    views: [new Uint8Array(buffer, 1, 2), new DataView(buffer)],
    big: 1n,
    none: undefined,
  };
  value.self = value;
  const copy = structuredClone(value);
  same(copy, value);
  assert.ok(
    copy.self === copy &&
      copy.map !== value.map &&
      copy.views[0].buffer === copy.views[1].buffer &&
      copy.views[0].buffer !== buffer,
  );
  same(Object.keys(structuredClone(JSON.parse('{"__proto__": 1}'))), ["__proto__"]);
  assert.ok(structuredClone(new RangeError("x")) instanceof RangeError);
  same([structuredClone(buffer, { transfer: [buffer] }).byteLength, buffer.byteLength], [8, 0]);
  for (const bad of [() => {}, Promise.resolve(), Symbol("s")])
    assert.throws(() => structuredClone({ bad }), { name: "DataCloneError" });
});

await test("a port queues messages until it has a listener", async () => {
  const { port1, port2 } = new MessageChannel();
  const sent = { n: 1 };
  port1.postMessage(sent);
  sent.n = 2;
  same((await new Promise((resolve) => (port2.onmessage = resolve))).data, { n: 1 });
  port1.close();
});

await test("objects with private state still print it", () => {
  assert.match(inspect(new URL("http://shown.example/")), /shown\.example/);
  assert.ok(navigator.userAgent && navigator.hardwareConcurrency > 0);
});

await test("an object marked as uncloneable is refused", async () => {
  const marked = { a: 1 };
  (await import("node:worker_threads")).markAsUncloneable(marked);
  assert.throws(() => structuredClone([marked]), { name: "DataCloneError" });
});
