import { AsyncLocalStorage, AsyncResource } from "node:async_hooks";
import { same, sleep } from "./check.mjs";

const storage = new AsyncLocalStorage();
const shared = sleep(5);

async function* twice() {
  yield await 1;
  yield sleep(1);
}

async function follow(name) {
  const check = () => same(storage.getStore(), name);
  for (const value of [1, Promise.resolve(), shared, sleep(2), { then: (done) => setTimeout(done) }]) {
    await value;
    check();
  }
  try {
    await sleep(1).then(() => Promise.reject(new Error("expected")));
  } catch {
    check();
  }
  for await (const _ of twice()) check();
  await Promise.all([shared.then(check), sleep(1).finally(check)]);
  await new Promise((done) => setTimeout(() => queueMicrotask(() => done(check()))));
  await storage.run("inner", () => sleep(1));
  check();
}

await Promise.all([storage.run("a", follow, "a"), follow(undefined), storage.run("b", follow, "b")]);
same(storage.getStore(), undefined);
same(storage.run("bound", () => AsyncResource.bind(() => storage.getStore()))(), "bound");
same(storage.run("x", () => storage.exit(() => storage.getStore())), undefined);
same(Promise.resolve().constructor === Promise, true);
