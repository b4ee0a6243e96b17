import assert from "node:assert";
import Default, { Database, SQLiteError } from "bun:sqlite";
import { DatabaseSync } from "node:sqlite";
import { same, test } from "./support.mjs";

await test("values and parameters", () => {
  const db = new Default();
  db.exec("create table t (id integer primary key, v); -- note\n create index i on t (v);");
  const insert = db.prepare("insert into t (v) values (?)");
  for (const value of ["é", 1.5, 2 ** 40, true, null, new Uint8Array([1])]) insert.run(value);
  same(db.query("select v from t order by id").values().flat(), ["é", 1.5, 2 ** 40, 1, null, new Uint8Array([1])]);
  same(db.run("update t set v = ? where id < ?", [0, 3]), { changes: 2, lastInsertRowid: 6 });
  same(
    [db.query("select $a a, :b b").all({ $a: 1, ":b": "x" }), db.query("select * from t where 0").get()],
    [[{ a: 1, b: "x" }], null],
  );
  same(new Database(":memory:", { strict: true, safeIntegers: true }).query("select $a a").get({ a: 2n ** 62n }), {
    a: 2n ** 62n,
  });
  same(db.query("pragma foreign_keys").get(), { foreign_keys: 0 });
  assert.throws(() => insert.run(1, 2), /expected 1 values/);
});

await test("errors and transactions", () => {
  const db = new Database("data.db");
  same(db.query("pragma journal_mode = wal").get(), { journal_mode: "wal" });
  db.run("create table t (v unique)");
  const add = db.transaction((...values) => values.forEach((value) => db.run("insert into t values (?)", value)));
  db.transaction(() => {
    add(1);
    assert.throws(() => add(2, 1), {
      name: "SQLiteError",
      code: "SQLITE_CONSTRAINT_UNIQUE",
      message: "UNIQUE constraint failed: t.v",
    });
  }).immediate();
  assert.throws(() => db.prepare("select nope"), SQLiteError);
  db.close();
  assert.throws(() => db.run("select 1"), /closed/);
  const again = new Database("data.db", { readonly: true });
  same(again.query("select v from t").all(), [{ v: 1 }]);
  assert.throws(() => again.run("delete from t"), { code: "SQLITE_READONLY" });
  assert.throws(() => new Database("no/such.db"), { code: "SQLITE_CANTOPEN" });
});

await test("full-text search", () => {
  const db = new Database(":memory:");
  db.run(
    "create virtual table d using fts5(body, tokenize = 'porter'); insert into d values ('running fast'), ('idle')",
  );
  same(db.query("select highlight(d, 0, '[', ']') h from d where d match ? order by bm25(d)").all("run"), [
    { h: "[running] fast" },
  ]);
});

await test("node:sqlite", () => {
  const db = new DatabaseSync(":memory:");
  db.exec("create table t (a, b)");
  same({ ...db.prepare("insert into t values (:a, ?)").run({ a: 1 }, "x") }, { changes: 1, lastInsertRowid: 1 });
  same(
    [{ ...db.prepare("select * from t").get() }, db.prepare("select * from t where 0").get()],
    [{ a: 1, b: "x" }, undefined],
  );
  assert.throws(() => db.exec("nonsense"), { code: "ERR_SQLITE_ERROR" });
  db.close();
  assert.throws(() => db.exec("select 1"), { code: "ERR_INVALID_STATE" });
});
