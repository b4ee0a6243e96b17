// `node:sqlite`.
import args = require("../fs/arguments");
import support = require("../support");
import Connection = require("./connection");

interface Options {
  open?: boolean;
  readOnly?: boolean;
  enableForeignKeyConstraints?: boolean;
  timeout?: number;
  readBigInts?: boolean;
  returnArrays?: boolean;
  allowUnknownNamedParameters?: boolean;
}

const { OPEN } = Connection;
const badState = (message: string) => support.coded(Error, "ERR_INVALID_STATE", message);

class StatementSync {
  readonly sourceSQL: string;
  #connection: Connection;
  #shape: ReturnType<Connection["describe"]>;
  #options: Options;

  constructor(connection: Connection, sql: string, options: Options) {
    [this.#connection, this.sourceSQL, this.#options] = [connection, sql, { ...options }];
    this.#shape = connection.describe(sql);
  }

  #query(given: unknown[], limit: number) {
    const { parameters } = this.#shape;
    const named = Connection.isNamed(given[0]) ? (given.shift() as Record<string, unknown>) : {};
    const unknown = Object.keys(named).find(
      (key) => !parameters.some((name) => name === key || name?.slice(1) === key),
    );
    if (unknown && !this.#options.allowUnknownNamedParameters) throw badState(`Unknown named parameter '${unknown}'`);
    if (given.includes(undefined))
      throw support.coded(TypeError, "ERR_INVALID_ARG_TYPE", "Provided value cannot be bound to SQLite parameter");
    const values = parameters.map((name) =>
      name === null || name[0] === "?" ? given.shift() : (named[name] ?? named[name.slice(1)]),
    );
    // Any value left over makes SQLite refuse the call.
    return this.#connection.query(this.sourceSQL, [...values, ...given], limit, Boolean(this.#options.readBigInts));
  }

  #rows(given: unknown[], limit: number): unknown[] {
    const result = this.#query(given, limit);
    return this.#options.returnArrays ? result.rows : result.objects(null);
  }

  all(...given: unknown[]): unknown[] {
    return this.#rows(given, Infinity);
  }

  get(...given: unknown[]): unknown {
    return this.#rows(given, 1)[0];
  }

  iterate(...given: unknown[]): Iterator<unknown> {
    return this.all(...given).values();
  }

  run(...given: unknown[]): object {
    const { directChanges, lastInsertRowid } = this.#query(given, 1);
    return { changes: this.#options.readBigInts ? BigInt(directChanges) : directChanges, lastInsertRowid };
  }

  columns(): object[] {
    return this.#shape.columns.map((name, index) => ({ name, type: this.#shape.types[index] }));
  }

  setReadBigInts(on: boolean): void {
    this.#options.readBigInts = on;
  }

  setReturnArrays(on: boolean): void {
    this.#options.returnArrays = on;
  }

  setAllowUnknownNamedParameters(on: boolean): void {
    this.#options.allowUnknownNamedParameters = on;
  }

  setAllowBareNamedParameters(on: boolean): void {
    if (!on) throw badState("Bare named parameters cannot be turned off in plugfold");
  }
}

class DatabaseSync {
  #path: string;
  #options: Options;
  #opened: Connection | undefined;

  constructor(path: unknown, options: Options = {}) {
    [this.#path, this.#options] = [args.path(path), options];
    if (options.open !== false) this.open();
  }

  get #connection(): Connection {
    if (!this.#opened) throw badState("database is not open");
    return this.#opened;
  }

  get isOpen(): boolean {
    return this.#opened !== undefined;
  }

  get isTransaction(): boolean {
    return this.#connection.inTransaction;
  }

  open(): void {
    if (this.#opened) throw badState("database is already open");
    const { readOnly, enableForeignKeyConstraints = true, timeout = 0 } = this.#options;
    const translate = (message: string, errcode: number) =>
      Object.assign(support.coded(Error, "ERR_SQLITE_ERROR", message), { errcode });
    this.#opened = new Connection(this.#path, readOnly ? OPEN.READONLY : OPEN.READWRITE | OPEN.CREATE, translate);
    this.exec(`PRAGMA foreign_keys = ${Number(enableForeignKeyConstraints)}; PRAGMA busy_timeout = ${Number(timeout)}`);
  }

  exec(sql: string): void {
    this.#connection.script(support.needString("sql", sql));
  }

  prepare(sql: string): StatementSync {
    return new StatementSync(this.#connection, support.needString("sql", sql), this.#options);
  }

  close(): void {
    this.#connection.close();
    this.#opened = undefined;
  }

  [Symbol.dispose](): void {
    if (this.isOpen) this.close();
  }
}
Object.assign(
  DatabaseSync.prototype,
  support.lacking("DatabaseSync", "aggregate applyChangeset createSession enableLoadExtension function loadExtension"),
);

export = {
  ...support.lacking("sqlite", "Session backup"),
  DatabaseSync,
  StatementSync,
  Database: DatabaseSync,
  Statement: StatementSync,
  constants: {},
};
