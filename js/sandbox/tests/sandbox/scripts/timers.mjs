import timers from "node:timers";
import { scheduler, setInterval as every, setTimeout as after } from "node:timers/promises";
import { same, sleep } from "./check.mjs";

const log = [];
setTimeout(() => log.push("late"), 40);
setTimeout(() => {
  log.push("first");
  queueMicrotask(() => log.push("job"));
  setTimeout(() => log.push("nested"), 200);
  setImmediate((word) => log.push(word), "immediate");
});
clearTimeout(+setTimeout(() => log.push("cleared by number")));
clearImmediate(setImmediate(() => log.push("cleared")));
while (!log.includes("nested")) await sleep(10);
same(log.filter((word) => word !== "late"), ["first", "job", "immediate", "nested"]);
same(log.length, 5);

let ticks = 0;
await new Promise((done) => setInterval(function () { if (++ticks === 3) done(clearInterval(this)); }, 1));
await sleep(10);
same(ticks, 3);

let fired = 0;
const once = setTimeout(() => fired++, 1);
while (fired < 1) await sleep(2);
once.refresh();
while (fired < 2) await sleep(2);

same(setInterval(() => {}, 60_000).unref().hasRef(), false);
same(timers.setTimeout === setTimeout, true);
same(await after(1, "value"), "value");
same(await scheduler.wait(1), undefined);
for await (const value of every(1, "tick")) {
  same(value, "tick");
  break;
}
same(await Promise.resolve().then(() => setTimeout("code")).catch((error) => error.code), "ERR_INVALID_ARG_TYPE");
