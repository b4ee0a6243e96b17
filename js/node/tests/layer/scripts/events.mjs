import assert from "node:assert";
import EventEmitter, { on, once } from "node:events";
import { inherits } from "node:util";
import { same, test } from "./support.mjs";

await test("order and removal", () => {
  const [emitter, seen] = [new EventEmitter(), []];
  const last = () => seen.push("last");
  emitter
    .once("a", () => (seen.push("once"), emitter.off("a", last)))
    .on("a", last)
    .prependListener("a", (value) => seen.push(value));
  same(
    [emitter.emit("a", 1), emitter.emit("a", 2), emitter.emit("toString"), seen],
    [true, true, false, [1, "once", "last", 2]],
  );
  same([emitter.listenerCount("a"), emitter.removeAllListeners().eventNames()], [1, []]);
  assert.throws(() => emitter.emit("error", new Error("nobody listens")), /nobody listens/);
});

await test("subclassing in the old style", () => {
  function Old() {
    EventEmitter.call(this);
  }
  inherits(Old, EventEmitter);
  const [first, second] = [new Old().on("a", () => {}), new Old()];
  same(
    [first.emit("a"), second.emit("a"), first instanceof EventEmitter, EventEmitter.EventEmitter === EventEmitter],
    [true, false, true, true],
  );
});

await test("promises and iteration", async () => {
  const emitter = new EventEmitter();
  const [next, items] = [once(emitter, "a"), on(emitter, "a")];
  emitter.emit("a", 1, 2);
  emitter.emit("error", new Error("stop"));
  same(
    [await next, (await items.next()).value],
    [
      [1, 2],
      [1, 2],
    ],
  );
  await assert.rejects(items.next(), /stop/);
  await assert.rejects(once(emitter, "a", { signal: AbortSignal.abort() }), { name: "AbortError" });
  const [target, listener] = [new EventTarget(), () => {}];
  target.addEventListener("a", listener);
  same([emitter.eventNames(), EventEmitter.getEventListeners(target, "a")], [[], [listener]]);
});
