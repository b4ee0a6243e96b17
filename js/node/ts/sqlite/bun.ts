// `bun:sqlite`.
import support = require("../support");
import Connection = require("./connection");

interface Options {
  readonly?: boolean;
  create?: boolean;
  readwrite?: boolean;
  strict?: boolean;
  safeIntegers?: boolean;
}

const CODES =
  "OK ERROR INTERNAL PERM ABORT BUSY LOCKED NOMEM READONLY INTERRUPT IOERR CORRUPT NOTFOUND FULL CANTOPEN PROTOCOL EMPTY SCHEMA TOOBIG CONSTRAINT MISMATCH MISUSE NOLFS AUTH FORMAT RANGE NOTADB".split(
    " ",
  );
/** The second halves of extended codes, which count from one. */
const DETAILS: Record<string, string[] | undefined> = {
  CONSTRAINT: "CHECK COMMITHOOK FOREIGNKEY FUNCTION NOTNULL PRIMARYKEY TRIGGER UNIQUE VTAB ROWID PINNED DATATYPE".split(
    " ",
  ),
  BUSY: ["RECOVERY", "SNAPSHOT", "TIMEOUT"],
};
const { OPEN } = Connection;

class SQLiteError extends Error {
  errno: number;
  code: string | undefined;

  constructor(message: string, errno: number) {
    super(message);
    const primary = CODES[errno & 0xff];
    this.errno = errno;
    this.code =
      errno === 1 ? undefined : ["SQLITE", primary, DETAILS[primary]?.[(errno >> 8) - 1]].filter(Boolean).join("_");
  }
}
SQLiteError.prototype.name = "SQLiteError";

class Statement {
  readonly columnNames: string[];
  readonly declaredTypes: (string | null)[];
  isFinalized = false;
  #names: (string | null)[];
  /** A call without arguments uses those of the last call. */
  #values: unknown[] = [];
  #prototype: object = Object.prototype;
  #connection: Connection;
  #sql: string;
  #options: Options;

  constructor(connection: Connection, sql: string, options: Options, given: unknown[]) {
    [this.#connection, this.#sql, this.#options] = [connection, sql, { ...options }];
    ({ parameters: this.#names, columns: this.columnNames, types: this.declaredTypes } = connection.describe(sql));
    this.#bind(given);
  }

  get paramsCount(): number {
    return this.#names.length;
  }

  #bind(given: unknown[]): void {
    if (given.length === 0) return;
    const [first] = given;
    const { strict } = this.#options;
    const values = !Connection.isNamed(first)
      ? Array.isArray(first)
        ? first
        : given
      : this.#names.map((name, index) => {
          const key = name === null ? String(index) : strict ? name.slice(1) : name;
          if (strict && !(key in first)) throw new Error(`Missing parameter "${key}"`);
          return first[key];
        });
    if (values.length > 0 && values.length !== this.paramsCount)
      throw new Error(`SQLite query expected ${this.paramsCount} values, received ${values.length}`);
    this.#values = values;
  }

  #query(given: unknown[], limit: number) {
    if (this.isFinalized) throw new Error("Statement has finalized");
    this.#bind(given);
    return this.#connection.query(this.#sql, this.#values, limit, Boolean(this.#options.safeIntegers));
  }

  all(...given: unknown[]): unknown[] {
    return this.#query(given, Infinity).objects(this.#prototype);
  }

  get(...given: unknown[]): unknown {
    return this.#query(given, 1).objects(this.#prototype)[0] ?? null;
  }

  values(...given: unknown[]): unknown[][] {
    return this.#query(given, Infinity).rows;
  }

  run(...given: unknown[]): object {
    const { changes, lastInsertRowid } = this.#query(given, 1);
    return { changes, lastInsertRowid };
  }

  iterate(...given: unknown[]): Iterator<unknown> {
    return this.all(...given).values();
  }

  [Symbol.iterator](): Iterator<unknown> {
    return this.iterate();
  }

  as(Class: Function): this {
    this.#prototype = Class.prototype;
    return this;
  }

  safeIntegers(safe?: boolean): this | boolean {
    if (safe === undefined) return Boolean(this.#options.safeIntegers);
    this.#options.safeIntegers = safe;
    return this;
  }

  finalize(): void {
    this.isFinalized = true;
  }

  [Symbol.dispose](): void {
    this.finalize();
  }

  toString(): string {
    return this.#sql;
  }
}

class Database {
  readonly filename: string;
  #connection: Connection;
  #options: Options;
  #cached = new Map<string, Statement>();

  constructor(filename?: string, given: Options | number = {}) {
    this.filename = support.needString("filename", filename || ":memory:");
    const { readonly, create, readwrite } = (this.#options = typeof given === "number" ? {} : given);
    const creates = (create ?? !readwrite) ? OPEN.CREATE : 0;
    const flags = typeof given === "number" ? given : readonly ? OPEN.READONLY : OPEN.READWRITE | creates;
    this.#connection = new Connection(this.filename, flags, (message, errno) => new SQLiteError(message, errno));
    // This build of SQLite enforces foreign keys from the start, and Bun's does not.
    this.#connection.script("PRAGMA foreign_keys = OFF");
  }

  static open(filename?: string, options?: Options | number): Database {
    return new Database(filename, options);
  }

  get inTransaction(): boolean {
    return this.#connection.inTransaction;
  }

  prepare(sql: string, values?: unknown): Statement {
    return new Statement(
      this.#connection,
      support.needString("sql", sql),
      this.#options,
      values === undefined ? [] : [values],
    );
  }

  query(sql: string): Statement {
    const cached = this.#cached.get(sql);
    if (cached && !cached.isFinalized) return cached;
    const statement = this.prepare(sql);
    if (this.#cached.size < 20) this.#cached.set(sql, statement);
    return statement;
  }

  run(sql: string, ...given: unknown[]): object {
    if (given.flat().length > 0) return this.prepare(sql).run(...given);
    const { changes, lastInsertRowid } = this.#connection.script(
      support.needString("sql", sql),
      Boolean(this.#options.safeIntegers),
    );
    return { changes, lastInsertRowid };
  }

  exec(sql: string, ...given: unknown[]): object {
    return this.run(sql, ...given);
  }

  transaction(work: Function): Function {
    support.needFunction("fn", work);
    const connection = this.#connection;
    const wrap = (kind: string) =>
      function (this: unknown, ...args: unknown[]): unknown {
        const [begin, commit, undo] = connection.inTransaction
          ? ["SAVEPOINT nested", "RELEASE nested", "ROLLBACK TO nested; RELEASE nested"]
          : [`BEGIN ${kind}`, "COMMIT", "ROLLBACK"];
        connection.script(begin);
        try {
          const result = work.apply(this, args);
          connection.script(commit);
          return result;
        } catch (error) {
          if (connection.inTransaction) connection.script(undo);
          throw error;
        }
      };
    return Object.assign(wrap(""), {
      deferred: wrap("DEFERRED"),
      immediate: wrap("IMMEDIATE"),
      exclusive: wrap("EXCLUSIVE"),
    });
  }

  close(): void {
    this.#connection.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
Object.assign(Database.prototype, support.lacking("Database", "fileControl loadExtension serialize"));
Object.assign(Database, support.lacking("Database", "deserialize setCustomSQLite"));

const constants = Object.fromEntries(Object.entries(OPEN).map(([name, flag]) => [`SQLITE_OPEN_${name}`, flag]));

// The default export is the class, so the class carries the names.
export = Object.assign(Database, { Database, SQLiteError, Statement, constants, default: Database });
