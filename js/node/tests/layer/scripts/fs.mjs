import assert from "node:assert";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import fsp from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { record, same, test } from "./support.mjs";

const text = (path) => fs.readFileSync(path, "utf8");

await test("three styles", async (folder) => {
  fs.writeFileSync("é 1.txt", "a");
  await fsp.appendFile("é 1.txt", new Uint8Array([98]));
  await promisify(fs.appendFile)("é 1.txt", "63", "hex");
  same(
    [
      text(new URL(`file://${folder}/%C3%A9%201.txt`)),
      await fsp.readFile("é 1.txt"),
      await promisify(fs.readFile)("é 1.txt", "base64"),
    ],
    ["abc", Buffer.from("abc"), "YWJj"],
  );
  await fsp.writeFile("chunks", ["a", Buffer.from("b")]);
  same(
    [text("chunks"), fs.existsSync("chunks"), fs.existsSync(""), fs.existsSync(undefined), fs.promises.stat],
    ["ab", true, false, false, fsp.stat],
  );
});

await test("errors", async () => {
  fs.mkdirSync("d/e", { recursive: true });
  fs.writeFileSync("f", "kept");
  assert.throws(() => text("no"), {
    code: "ENOENT",
    errno: -2,
    syscall: "open",
    path: "no",
    message: "ENOENT: no such file or directory, open 'no'",
  });
  await assert.rejects(fsp.rename("no", "to"), {
    code: "ENOENT",
    message: "ENOENT: no such file or directory, rename 'no' -> 'to'",
  });
  const failures = {
    EEXIST: [
      () => fs.writeFileSync("f", "", { flag: "wx" }),
      () => fs.mkdirSync("d"),
      () => fs.copyFileSync("f", "d/../f", fs.constants.COPYFILE_EXCL),
      () => fs.mkdirSync("f", { recursive: true }),
    ],
    EISDIR: [() => text("d"), () => fs.writeFileSync("d", "")],
    ENOTDIR: [() => fs.readdirSync("f")],
    ENOTEMPTY: [() => fs.rmdirSync("d")],
    ENOENT: [() => fs.rmSync("no"), () => text(""), () => fs.accessSync("no"), () => fs.realpathSync("no")],
    EBADF: [() => fs.closeSync(9999)],
    ERR_INVALID_ARG_TYPE: [() => fs.writeFileSync("f", undefined), () => fs.statSync({})],
    ERR_INVALID_ARG_VALUE: [() => text("a\0b")],
  };
  for (const [code, calls] of Object.entries(failures))
    for (const call of calls) assert.throws(call, { code }, `${call} should give ${code}`);
  assert.throws(() => fs.rmSync("d"));
  await assert.rejects(fsp.readFile("f", { signal: AbortSignal.abort() }), { name: "AbortError" });
  fs.copyFileSync("f", "f");
  same(
    [text("f"), fs.statSync("no", { throwIfNoEntry: false }), fs.rmSync("no", { force: true })],
    ["kept", undefined, undefined],
  );
});

await test("descriptors", async () => {
  const fd = fs.openSync("f", "w+", 0o600);
  same(
    [fs.writeSync(fd, "héllo"), fs.writeSync(fd, Buffer.from("xJx"), 1, 1, 0), fs.fstatSync(fd).mode & 0o777],
    [6, 1, 0o600],
  );
  const bytes = Buffer.alloc(5, ".");
  same([fs.readSync(fd, bytes, 1, 3, 0), String(bytes), fs.readSync(fd, bytes, 0, 5, null)], [3, ".Jé.", 0]);
  same((await promisify(fs.read)(fd, bytes, 0, 5, 3)).bytesRead, 3);
  fs.ftruncateSync(fd, 1);
  fs.closeSync(fd);
  const handle = await fsp.open("f", "a+");
  await handle.writeFile("!\nx");
  same([(await handle.stat()).size, (await handle.read(bytes, 0, 5, 0)).bytesRead], [4, 4]);
  await handle.close();
  const lines = [];
  for await (const line of (await fsp.open("f")).readLines()) lines.push(line);
  same(lines, ["J!", "x"]);
});

await test("folders and links", async (folder) => {
  assert.match(fs.mkdirSync("a/b", { recursive: true }), /a$/);
  fs.writeFileSync("a/b/f", "1");
  fs.symlinkSync("b/f", "a/link");
  same(
    [
      fs.readlinkSync("a/link"),
      fs.realpathSync("a/link"),
      fs.lstatSync("a/link").isSymbolicLink(),
      fs.statSync("a/link").isFile(),
    ],
    ["b/f", `${folder}/a/b/f`, true, true],
  );
  same(
    fs
      .readdirSync("a", { withFileTypes: true })
      .map((entry) => [entry.name, entry.isDirectory()])
      .toSorted(),
    [
      ["b", true],
      ["link", false],
    ],
  );
  await fsp.cp("a", "x/copy", { recursive: true, filter: async (path) => !path.endsWith("link") });
  same(fs.readdirSync("x", { recursive: true }).toSorted(), ["copy", "copy/b", "copy/b/f"]);
  for await (const entry of await fsp.opendir("x")) same(entry.name, "copy");
  fs.symlinkSync("a", "to-a");
  await fsp.rm("to-a", { recursive: true });
  await fsp.rm("x", { recursive: true });
  same([fs.readdirSync("."), text("a/b/f")], [["a"], "1"]);
  assert.match(fs.mkdtempSync("t-"), /^t-\w{6}$/);
});

await test("times and modes", () => {
  fs.writeFileSync("f", "");
  fs.utimesSync("f", 1, new Date(1_700_000_000_250));
  fs.chmodSync("f", "750");
  const stats = fs.statSync("f");
  same(
    [stats.atimeMs, stats.mtime.getTime(), stats.mode & 0o777, fs.statSync("f", { bigint: true }).mtimeNs],
    [1000, 1_700_000_000_250, 0o750, 1_700_000_000_250_000_000n],
  );
});

await test("streams", async () => {
  const content = "é0123456789".repeat(30_000);
  const output = fs.createWriteStream("f");
  const events = record(output, ["open", "ready", "finish"]);
  same(output.write(content), false);
  output.end("!");
  same([await events, output.bytesWritten], [["open", "ready", "finish"], 360_001]);
  await pipeline(fs.createReadStream("f", "utf8"), fs.createWriteStream("g"));
  await pipeline(fs.createReadStream("f", { start: 2, end: 4 }), fs.createWriteStream("g", { flags: "a" }));
  same(text("g"), `${content}!012`);
  same(await record(fs.createReadStream("no"), ["open", "error"]), ["error"]);
  assert(output instanceof fs.WriteStream);
});

await test("a named pipe", async () => {
  execFileSync("mkfifo", ["pipe"]);
  spawn("sh", ["-c", "echo through > pipe"]);
  same(text("pipe"), "through\n");
});

await test("watching", async () => {
  const watcher = fs.watch(".");
  const changed = once(watcher, "change");
  fs.writeFileSync("new", "");
  same(await changed, ["rename", "new"]);
  watcher.close();
});
