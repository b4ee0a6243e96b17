import assert from "node:assert";
import util, { format, inspect, promisify, types } from "node:util";
import { same, test } from "./support.mjs";

await test("inspect", () => {
  class Point {
    x = 1;
  }
  const cycle = { name: "it's" };
  cycle.self = cycle;
  const rows = [
    [[1, "a", null, -0, 2n], "[ 1, 'a', null, -0, 2n ]"],
    [{ a: { b: { c: { d: 1 } } }, "x-y": [] }, "{ a: { b: { c: [Object] } }, 'x-y': [] }"],
    [new Map([["a", new Set([1])]]), "Map(1) { 'a' => Set(1) { 1 } }"],
    [[new Point(), Point, format], "[ Point { x: 1 }, [class Point], [Function: format] ]"],
    [cycle, `<ref *1> { name: "it's", self: [Circular *1] }`],
    [
      [Buffer.from("ab"), new Uint8Array(1), new Date(0), /a/g],
      "[ <Buffer 61 62>, Uint8Array(1) [ 0 ], 1970-01-01T00:00:00.000Z, /a/g ]",
    ],
    [Object.create(null), "[Object: null prototype] {}"],
    [
      {
        get a() {
          throw new Error("not called");
        },
        b: { [inspect.custom]: () => "mine" },
      },
      "{ a: [Getter], b: mine }",
    ],
    [
      { a: "x".repeat(40), b: ["y\n".repeat(2), "z".repeat(40)] },
      `{\n  a: '${"x".repeat(40)}',\n  b: [ 'y\\ny\\n', '${"z".repeat(40)}' ]\n}`,
    ],
  ];
  for (const [value, text] of rows) same(inspect(value), text);
  assert.match(inspect(Object.assign(new TypeError("bad"), { code: "X" })), /^TypeError: bad\n +at [^]*code: 'X'/);
});

await test("format", () => {
  same(format("%s %d %i %j %% %s", "a", "2.5", 2.5, { a: 1 }), 'a 2.5 2 {"a":1} % %s');
  same([format("%%"), format(1, "a", { b: "c" })], ["%%", "1 a { b: 'c' }"]);
  same(util.stripVTControlCharacters("\x1b[1;31mred\x1b[0m\n\tnext"), "red\n\tnext");
});

await test("callbacks and promises", async () => {
  same(await promisify((value, done) => done(null, value + 1))(1), 2);
  await assert.rejects(promisify((done) => done(new Error("no")))(), /no/);
  same(await promisify(util.callbackify(async (value) => value))(3), 3);
});

await test("types", () => {
  same(
    [types.isDate(new Date()), types.isMap(Object.create(Map.prototype)), types.isUint8Array(Buffer.alloc(0))],
    [true, false, true],
  );
  same(
    [
      types.isProxy(new Proxy({}, {})),
      types.isProxy({}),
      types.isAsyncFunction(async () => {}),
      types.isNativeError(new RangeError()),
    ],
    [true, false, true, true],
  );
});

await test("parseArgs", () => {
  const options = {
    all: { type: "boolean", short: "a" },
    tag: { type: "string", short: "t", multiple: true },
    out: { type: "string", default: "x" },
  };
  const { values, positionals } = util.parseArgs({
    args: ["-at1", "file", "--tag=2", "--tag", "3", "--", "-a"],
    options,
    allowPositionals: true,
  });
  same([{ ...values }, positionals], [{ all: true, tag: ["1", "2", "3"], out: "x" }, ["file", "-a"]]);
  assert.throws(() => util.parseArgs({ args: ["--nope"], options }), { code: "ERR_PARSE_ARGS_UNKNOWN_OPTION" });
});

await test("parseEnv", () => {
  same(
    { ...util.parseEnv("# note\r\nA=1 # why\r\nexport B=\"x\\ny\"\nC=\nD='#'") },
    { A: "1", B: "x\ny", C: "", D: "#" },
  );
});

// The other scripts rest on these assertions, so their failing is checked without them.
await test("assertions fail when they should", async () => {
  const different = [
    [1, "1"],
    [{ a: 1 }, { a: 2 }],
    [{ a: 1 }, { a: 1, b: undefined }],
    [[1], [1, 2]],
    [[], {}],
    [new Set([1]), new Set([2])],
    [0, -0],
    [new Map([[1, 2]]), new Map([[1, 3]])],
    [new Date(1), new Date(2)],
    [Buffer.of(1), Buffer.of(2)],
    [new Error("a"), new Error("b")],
    [null, {}],
  ];
  const failing = [
    ...different.map(
      ([left, right]) =>
        () =>
          same(left, right),
    ),
    () => assert(0),
    () => assert.match("a", /b/),
    () => assert.throws(() => {}),
    () => assert.rejects(Promise.resolve()),
    () => assert.throws(() => JSON.parse("{"), { code: "X" }),
    () => assert.throws(() => JSON.parse("{"), RangeError),
    () => assert.strict.equal(1, "1"),
  ];
  for (const check of failing) {
    const error = await Promise.resolve()
      .then(check)
      .then(
        () => undefined,
        (thrown) => thrown,
      );
    if (error?.code !== "ERR_ASSERTION") throw new Error(`${check} did not fail`);
  }
});
