// These scripts are plain: each also passes under Bun, and those outside `bun-*` under Node too.
import assert from "node:assert";
import fs from "node:fs";
import os from "node:os";

export const same = assert.deepStrictEqual;

/** Runs one case in a folder of its own, which is also the working folder. */
export async function test(name, body) {
  const [before, folder] = [process.cwd(), fs.realpathSync(fs.mkdtempSync(`${os.tmpdir()}/plugfold-node-`))];
  process.chdir(folder);
  try {
    await body(folder);
  } catch (error) {
    throw new Error(`${name}: ${error}\n${error.stack}`, { cause: error });
  } finally {
    process.chdir(before);
    fs.rmSync(folder, { recursive: true });
  }
}

/** The names of the events that `emitter` emits, in order, once it has closed. */
export function record(emitter, names) {
  const seen = [];
  for (const name of names) emitter.on(name, () => seen.push(name));
  return new Promise((resolve) => emitter.on("close", () => resolve(seen)));
}

export const pause = (millis = 0) => new Promise((resolve) => setTimeout(resolve, millis));
