import assert from "node:assert";
import { exec, execFile, execFileSync, execSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { record, same, test } from "./support.mjs";

await test("spawn", async () => {
  const child = spawn("sh", ["-c", "cat; echo problem >&2; exit 3"]);
  const events = record(child, ["spawn", "exit"]);
  const big = "é".repeat(500_000);
  child.stdin.end(big);
  same(await Promise.all([text(child.stdout), text(child.stderr), events]), [big, "problem\n", ["spawn", "exit"]]);
  same([child.exitCode, child.kill()], [3, false]);
  same(await once(spawn("echo", ["nobody reads this"]), "close"), [0, null]);
});

await test("a program that is missing", async () => {
  const child = spawn("no-such-program", ["x"]);
  same([(await once(child, "error"))[0].code, child.pid], ["ENOENT", undefined]);
  same(spawnSync("no-such-program").error.code, "ENOENT");
  await assert.rejects(promisify(execFile)("no-such-program"), { code: "ENOENT" });
  fs.writeFileSync("plain", "");
  same(spawnSync("./plain").error.code, "EACCES");
});

await test("signals", async () => {
  const child = spawn("sleep", ["100"]);
  same([child.kill("SIGINT"), await once(child, "close"), child.killed], [true, [null, "SIGINT"], true]);
  await assert.rejects(promisify(execFile)("sleep", ["100"], { timeout: 10 }), { killed: true, signal: "SIGTERM" });
  await assert.rejects(promisify(execFile)("sleep", ["100"], { signal: AbortSignal.timeout(10) }), {
    name: "AbortError",
  });
  const { error, signal, status } = spawnSync("sleep", ["100"], { timeout: 10 });
  same([error.code, signal, status], ["ETIMEDOUT", "SIGTERM", null]);
});

await test("exec", async (folder) => {
  same(
    { ...(await promisify(exec)("echo $A; pwd >&2", { env: { A: "1" } })) },
    { stdout: "1\n", stderr: `${folder}\n` },
  );
  await assert.rejects(promisify(exec)("echo out; echo err >&2; exit 2"), {
    code: 2,
    stdout: "out\n",
    message: /^Command failed: echo out.*\nerr\n$/,
  });
  await assert.rejects(promisify(execFile)("yes", { maxBuffer: 10 }), { code: "ERR_CHILD_PROCESS_STDIO_MAXBUFFER" });
});

await test("blocking calls", () => {
  process.env.INHERITED = "yes";
  same(
    [execSync("echo $INHERITED"), execFileSync("cat", { input: "é", encoding: "utf8" })],
    [Buffer.from("yes\n"), "é"],
  );
  same(
    [
      execFileSync("echo", ["$A", "a b", ";"], { encoding: "utf8" }),
      execSync("pwd", { cwd: "/", encoding: "utf8" }),
      execSync("echo", { stdio: "ignore" }),
    ],
    ["$A a b ;\n", "/\n", null],
  );
  assert.throws(() => execSync("echo err >&2; exit 4", { stdio: "pipe", encoding: "utf8" }), {
    status: 4,
    stderr: "err\n",
  });
  same(spawnSync("yes", { maxBuffer: 10 }).error.code, "ENOBUFS");
});

await test("output to a descriptor", async () => {
  const fd = fs.openSync("log", "a");
  const child = spawn("echo", ["logged"], { stdio: ["ignore", fd, fd], detached: true });
  fs.closeSync(fd);
  await once(child, "close");
  same([child.stdout, fs.readFileSync("log", "utf8")], [null, "logged\n"]);
});
