import assert from "node:assert";
import fs from "node:fs";
import { Glob, file } from "bun";
import { same, test } from "./support.mjs";

await test("files", async () => {
  same(
    [
      await Bun.write("new/é.json", '\ufeff{"a":1}'),
      await file("new/é.json").json(),
      await file("new").exists(),
      await file("no").exists(),
    ],
    [10, { a: 1 }, false, false],
  );
  await Bun.write(file("copy.txt"), new Response("0123456789"));
  const copy = file("copy.txt");
  same(
    [copy.size, copy.name, copy.type, copy instanceof Blob, file("no").size],
    [10, "copy.txt", "text/plain;charset=utf-8", true, 0],
  );
  same(
    [
      await copy.slice(2, 8).slice(1, 3).text(),
      await new Response(copy).text(),
      await new Response(copy.stream()).text(),
    ],
    ["34", "0123456789", "0123456789"],
  );
  const writer = file("log").writer();
  writer.write("a");
  writer.write(new Uint8Array([98]));
  await writer.end();
  await Bun.write("again", file("log"));
  same(await file("again").bytes(), new Uint8Array([97, 98]));
  await copy.delete();
  await assert.rejects(file("copy.txt").text(), { code: "ENOENT" });
});

await test("spawn", async () => {
  const child = Bun.spawn(["sh", "-c", "cat; echo $A >&2; exit 2"], {
    stdin: "pipe",
    stderr: "pipe",
    env: { ...process.env, A: "1" },
  });
  child.stdin.write("in");
  child.stdin.end();
  same(
    [await child.exited, child.exitCode, await new Response(child.stdout).text(), await child.stderr.text()],
    [2, 2, "in", "1\n"],
  );
  same(await Bun.spawn({ cmd: ["cat"], stdin: new Blob(["blob"]) }).stdout.text(), "blob");
  const sleeper = Bun.spawn(["sleep", "100"]);
  sleeper.kill();
  same([await sleeper.exited, sleeper.exitCode, sleeper.signalCode], [143, null, "SIGTERM"]);
  const { success, exitCode, stdout } = Bun.spawnSync(["cat"], { stdin: Buffer.from("sync") });
  same([success, exitCode, stdout], [true, 0, Buffer.from("sync")]);
  assert.throws(() => Bun.spawn(["no-such-program"]), {
    code: "ENOENT",
    message: 'Executable not found in $PATH: "no-such-program"',
  });
  same([Bun.which("no-such-program"), Bun.which("sh", { PATH: "/bin" })], [null, "/bin/sh"]);
});

await test("globs", async (folder) => {
  for (const path of ["a.ts", "b.js", "A.TS", ".hidden/c.ts", "src/d.ts", "src/.e.ts", "src/deep/f.ts"])
    await Bun.write(path, "");
  const scan = (pattern, options) => [...new Glob(pattern).scanSync({ cwd: folder, ...options })].toSorted();
  same(scan("**/*.ts"), ["a.ts", "src/d.ts", "src/deep/f.ts"]);
  same(
    [scan("*.{ts,js}"), scan("src/*", { onlyFiles: false }), scan("src/*.ts", { dot: true })],
    [
      ["a.ts", "b.js"],
      ["src/d.ts", "src/deep"],
      ["src/.e.ts", "src/d.ts"],
    ],
  );
  same(
    [scan("missing/*"), await Array.fromAsync(new Glob("b.js").scan({ cwd: folder, absolute: true }))],
    [[], [`${folder}/b.js`]],
  );
  same(
    [new Glob("*.ts").match("a/b.ts"), new Glob("**/b.[tj]s").match("b.ts"), new Glob("!*.ts").match("a.js")],
    [false, true, true],
  );
  assert.throws(() => scan("*", { cwd: "missing" }), { code: "ENOENT" });
  same(fs.globSync("src/**/*.ts").toSorted(), ["src/d.ts", "src/deep/f.ts"]);
});

await test("helpers", async () => {
  same(
    [Bun.YAML.parse("a: [1, no]"), Bun.TOML.parse("[a]\r\nb = 1"), Bun.JSONC.parse('{"a": 1, // note\n}')],
    [{ a: [1, "no"] }, { a: { b: 1 } }, { a: 1 }],
  );
  same(
    [
      Bun.semver.satisfies("1.2.3", "^1.0"),
      Bun.semver.order("1.10.0", "1.9.0"),
      Bun.stringWidth("\x1b[1m中a"),
      Bun.escapeHTML("<'&"),
    ],
    [true, 1, 3, "&lt;&#x27;&amp;"],
  );
  same(
    [Bun.deepEquals({ a: 1, b: undefined }, { a: 1 }), Bun.env.PATH, await Bun.sleep(1), Bun.sleepSync(1)],
    [true, process.env.PATH, undefined, undefined],
  );
  same([typeof Bun.hash.xxHash32("a"), new Bun.CryptoHasher("md5").update("").digest("hex").length], ["number", 32]);
});

await test("imported data", async (folder) => {
  const imports = `import a from "./a.toml"; import b from "./b.yaml"; import { c } from "./c.json"
    import whole from "./c.json" with { type: "json" }; export default [a, b, c, whole]`;
  const files = { "a.toml": "a = 1", "b.yaml": "b: [2]", "c.json": '{"c": 3}', "all.mjs": imports };
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(name, text);
  same((await import(`${folder}/all.mjs`)).default, [{ a: 1 }, { b: [2] }, 3, { c: 3 }]);
});
