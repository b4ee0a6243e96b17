import assert from "node:assert/strict";
import querystring from "node:querystring";
import url, { fileURLToPath, pathToFileURL } from "node:url";
import { same, test } from "./support.mjs";

await test("parts and setters", () => {
  const parsed = new URL("../b c?q=é#top", "HTTPS://us:pw@Bücher.example:443/x/y/z");
  same(parsed.href, "https://us:pw@xn--bcher-kva.example/x/b%20c?q=%C3%A9#top");
  Object.assign(parsed, { port: "8080", pathname: "/new path", hash: "", username: "", password: "" });
  parsed.port = "no";
  same(
    [parsed.origin, JSON.stringify(parsed)],
    ["https://xn--bcher-kva.example:8080", '"https://xn--bcher-kva.example:8080/new%20path?q=%C3%A9"'],
  );
  assert.throws(() => new URL("/alone"), { code: "ERR_INVALID_URL" });
  same([URL.canParse("a:b"), URL.parse("::")], [true, null]);
});

await test("searchParams is live in both directions", () => {
  const parsed = new URL("http://a/?b=1&a=2&b=3");
  const params = parsed.searchParams;
  params.set("b", "x y&z");
  params.sort();
  same(parsed.search, "?a=2&b=x+y%26z");
  parsed.search = "c=%ff+1";
  same([...params], [["c", "\ufffd 1"]]);
  params.delete("c");
  same(parsed.href, "http://a/");
  same(`${new URLSearchParams({ a: 1, b: [2, 3], c: "\ud800" })}`, "a=1&b=2%2C3&c=%EF%BF%BD");
});

await test("a subclass may define entries by way of keys", () => {
  class Sorted extends URLSearchParams {
    *entries() {
      for (const name of [...this.keys()].toSorted()) yield [name, this.get(name)];
    }
  }
  same(
    [...new Sorted("b=1&a=2").entries()],
    [
      ["a", "2"],
      ["b", "1"],
    ],
  );
});

await test("file URLs keep every name", () => {
  for (const path of ["/a b/ü#?%20.ts", "/back\\slash/new\nline", "/trailing ", "/folder/"])
    same(fileURLToPath(pathToFileURL(path)), path);
  same(pathToFileURL("/a b#c").href, "file:///a%20b%23c");
  assert.throws(() => fileURLToPath("http://a/"), { code: "ERR_INVALID_URL_SCHEME" });
  assert.throws(() => fileURLToPath("file:///a%2Fb"), { code: "ERR_INVALID_FILE_URL_PATH" });
});

await test("the legacy API", () => {
  const { protocol, auth, host, port, path, query, hash } = url.parse("http://u%20:p@EX.com:81/a b?x=1&x=2#h", true);
  same(
    [protocol, auth, host, port, path, { ...query }, hash],
    ["http:", "u :p", "ex.com:81", "81", "/a%20b?x=1&x=2", { x: ["1", "2"] }, "#h"],
  );
  same(
    [url.parse("/callback?code=1").pathname, url.parse("//a/b").host, url.parse("http://[::1]:2").href],
    ["/callback", null, "http://[::1]:2/"],
  );
  same(
    url.format({ protocol: "https", hostname: "a", port: 1, pathname: "p", query: { k: "v&w" } }),
    "https://a:1/p?k=v%26w",
  );
  same(
    [url.resolve("/one/two", "three"), url.resolve("a/b", "c"), url.resolve("http://a/b", "/c")],
    ["/one/three", "a/c", "http://a/c"],
  );
  same({ ...querystring.parse("a=1=2&b&c=%zz+%C3%A9") }, { a: "1=2", b: "", c: "%zz é" });
});
