import assert from "node:assert";
import fs from "node:fs";
import { $ } from "bun";
import { same, test } from "./support.mjs";

const SHOW = ["sh", "-c", 'for each in "$@"; do printf "<%s>" "$each"; done', "sh"];
const AWKWARD = [
  "a  b",
  "; echo second",
  "$(echo inner)",
  "`echo tick`",
  "$HOME",
  "*",
  "{a,b}",
  'it\'s "so"',
  "back\\",
  "two\nlines",
  "> out",
  "中 文",
  "~",
  "#",
  "$&",
];

await test("a value is literal wherever it stands", async () => {
  fs.writeFileSync("file", "");
  for (const value of AWKWARD) {
    same(
      await $`${SHOW} ${value} --x=${value} "a ${value} b" 'c ${value} d'`.text(),
      `<${value}><--x=${value}><a ${value} b><c ${value} d>`,
    );
  }
  same(await $`${SHOW} ${["", 1, [null, true]]} ${{ raw: "a b" }}`.text(), "<><1><null><true><a><b>");
  same(fs.readdirSync("."), ["file"]);
  const big = "é".repeat(200_000);
  same(await $`echo ${big} | cat`.text(), `${big}\n`);
});

await test("syntax", async () => {
  for (const name of ["a.txt", "B.TXT", "x1"]) fs.writeFileSync(name, "1  2\n3\n");
  same(await $`echo *.txt {x,y}z x? x[1]`.text(), "a.txt xz yz x? x[1]\n");
  same(await $`false || echo a | tr a b && (echo c); echo $(echo d)`.text(), "b\nc\nd\n");
  same(await $`if [[ -f a.txt ]]; then echo yes; else echo no; fi`.text(), "yes\n");
  same(await $`${SHOW} $A "$A" "$(cat a.txt)"`.env({ ...process.env, A: "p  *" }).text(), "<p  *><p  *><1  2\n3>");
  same(
    await $`
    # it's a comment
    echo ${"a  b"}
  `.text(),
    "a  b\n",
  );
});

await test("redirection", async () => {
  const bytes = Buffer.alloc(2);
  await $`echo a > ${"my file"}; echo b >> ${"my file"}; echo c > ${bytes}; echo d > ${Bun.file("other")}`;
  same([fs.readFileSync("my file", "utf8"), String(bytes), fs.readFileSync("other", "utf8")], ["a\nb\n", "c\n", "d\n"]);
  same([await $`cat < ${new Response("body")}`.text(), await $`cat < ${Buffer.from("[1]")}`.json()], ["body", [1]]);
});

await test("results", async (folder) => {
  const failing = () => $`sh -c ${"echo out; echo err >&2; exit 3"}`.quiet();
  await assert.rejects(
    async () => await failing(),
    (error) => {
      same(
        [error.name, error.message, error.exitCode, error.text(), String(error.stderr)],
        ["ShellError", "Failed with exit code 3", 3, "out\n", "err\n"],
      );
      return error instanceof $.ShellError;
    },
  );
  same((await failing().nothrow()).exitCode, 3);
  const missing = await $`no-such-program`.nothrow().quiet();
  same([missing.exitCode, String(missing.stderr)], [1, "bun: command not found: no-such-program\n"]);
  same(
    [await $`pwd`.text(), await $`pwd`.cwd("/").text(), await Array.fromAsync($`echo a; echo b`.lines())],
    [`${folder}\n`, "/\n", ["a", "b", ""]],
  );
  const own = new $.Shell();
  own.nothrow();
  same(
    [(await own`exit 5`).exitCode, $.braces("a{1,2}"), await $`echo ${{ raw: $.escape("$x `y`") }}`.text()],
    [5, ["a1", "a2"], "$x `y`\n"],
  );
});
