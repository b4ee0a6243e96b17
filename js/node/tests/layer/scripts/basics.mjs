import assert from "node:assert";
import { Console } from "node:console";
import { createRequire, isBuiltin, builtinModules } from "node:module";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { env, cwd } from "node:process";
import punycode from "node:punycode";
import channels from "node:diagnostics_channel";
import { Writable } from "node:stream";
import { isatty } from "node:tty";
import { isMainThread } from "node:worker_threads";
import { pause, same, test } from "./support.mjs";

await test("posix paths", (folder) => {
  const rows = [
    // path, normalize, dirname, basename, extname
    ["", ".", ".", "", ""],
    ["/", "/", "/", "", ""],
    ["a", "a", ".", "a", ""],
    ["/a", "/a", "/", "a", ""],
    ["a/b/", "a/b/", "a", "b", ""],
    ["./", "./", ".", ".", ""],
    ["../..", "../..", "..", "..", ""],
    ["/../a//b.c.d", "/a/b.c.d", "/../a/", "b.c.d", ".d"],
    ["a/../../b", "../b", "a/../..", "b", ""],
    [".rc", ".rc", ".", ".rc", ""],
    ["x/.rc.json", "x/.rc.json", "x", ".rc.json", ".json"],
    ["é.", "é.", ".", "é.", "."],
  ];
  for (const [given, ...wanted] of rows)
    same([path.normalize(given), path.dirname(given), path.basename(given), path.extname(given)], wanted);
  same([path.join(), path.join("", "a", "", "../b/"), path.join("/", "/a")], [".", "b/", "/a"]);
  same(
    [path.resolve(), path.resolve("a", "/b", "c/"), path.resolve("a"), path.resolve("/")],
    [folder, "/b/c", `${folder}/a`, "/"],
  );
  same([path.relative("/a/b", "/a/bc/d"), path.relative("/a", "/a"), path.relative("/", "/a")], ["../bc/d", "", "a"]);
  same({ ...path.parse("/a/b.txt") }, { root: "/", dir: "/a", base: "b.txt", ext: ".txt", name: "b" });
  same([path.format({ root: "/", name: "a", ext: "b" }), path.basename("/x/a.ts", ".ts")], ["/a.b", "a"]);
  assert.throws(() => path.join("a", undefined), { code: "ERR_INVALID_ARG_TYPE" });
});

await test("windows paths", () => {
  const { win32 } = path;
  same(
    [win32.normalize("C:/a/../b/"), win32.join("\\\\host\\share", "..", "a"), win32.resolve("C:\\a", "b")],
    ["C:\\b\\", "\\\\host\\share\\a", "C:\\a\\b"],
  );
  same([win32.isAbsolute("C:a"), win32.isAbsolute("c:/"), win32.isAbsolute("\\a")], [false, true, true]);
  same(
    [win32.basename("C:\\a/b.txt"), win32.dirname("C:\\a"), win32.relative("C:\\A\\b", "c:\\a\\c")],
    ["b.txt", "C:\\", "..\\c"],
  );
});

await test("environment", () => {
  env.PLUGFOLD_TEST = "é";
  same([process.env.PLUGFOLD_TEST, "PLUGFOLD_TEST" in env, { ...env }.PLUGFOLD_TEST], ["é", true, "é"]);
  delete env.PLUGFOLD_TEST;
  same([env.PLUGFOLD_TEST, Object.keys(env).includes("PLUGFOLD_TEST")], [undefined, false]);
});

await test("process", async (folder) => {
  same(cwd(), folder);
  assert.throws(() => process.chdir("missing"), { code: "ENOENT" });
  same(process.kill(process.pid, 0), true);
  assert(process.hrtime.bigint() > 0n && process.memoryUsage().heapUsed > 0 && process.cpuUsage().user > 0);
  const order = [];
  await new Promise((resolve) =>
    setTimeout(() => {
      Promise.resolve().then(() => order.push("promise"));
      process.nextTick((name) => order.push(name), "tick");
      resolve();
    }),
  );
  await pause();
  same(order, ["tick", "promise"]);
});

await test("os", () => {
  same([os.platform(), os.arch(), os.userInfo().uid], [process.platform, process.arch, process.getuid()]);
  same([os.constants.signals.SIGKILL, os.constants.errno.ENOENT, os.loadavg().length], [9, 2, 3]);
  assert(process.platform !== "linux" || os.cpus().every(({ times }) => times.idle + times.user > 0));
  assert(os.totalmem() > os.freemem() && os.cpus().length >= 1 && os.hostname() && path.isAbsolute(os.homedir()));
  assert(
    Object.values(os.networkInterfaces())
      .flat()
      .some((each) => each.internal),
  );
});

await test("console", () => {
  let text = "";
  const own = new Console(new Writable({ write: (chunk, _, done) => ((text += chunk), done()) }));
  own.group("%s=%d", "a", 1);
  own.log("b\nc", [1]);
  own.groupEnd();
  own.count();
  same(text, "a=1\n  b\n  c [ 1 ]\ndefault: 1\n");
});

await test("createRequire", (folder) => {
  fs.writeFileSync("data.json", '{"a":1}');
  const require = createRequire(`file://${folder}/entry.js`);
  same(
    [require("./data.json").a, require.resolve("./data.json"), require("fs").readFileSync],
    [1, `${folder}/data.json`, fs.readFileSync],
  );
  same(
    [isBuiltin("node:fs"), isBuiltin("fs/promises"), isBuiltin("zod"), builtinModules.includes("path")],
    [true, true, false, true],
  );
  assert.throws(() => require("./missing"), { code: "MODULE_NOT_FOUND" });
});

await test("small modules", async () => {
  same(
    [isMainThread, isatty(99), punycode.toASCII("bücher.de"), punycode.toUnicode("xn--bcher-kva.de")],
    [true, false, "xn--bcher-kva.de", "bücher.de"],
  );
  const [seen, tracing] = [[], channels.tracingChannel("work")];
  tracing.subscribe({
    start: () => seen.push("start"),
    end: () => seen.push("end"),
    asyncEnd: ({ result }) => seen.push(result),
  });
  same([await tracing.tracePromise(async () => 7), seen], [7, ["start", "end", 7]]);
});
