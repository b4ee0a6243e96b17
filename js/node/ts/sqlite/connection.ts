// A database and its statements, without either API's spelling.
import host = require("plugfold:host");

interface Changes {
  changes: number;
  directChanges: number;
  lastInsertRowid: number | bigint;
}

interface Shape {
  /** With their prefixes; null for a bare `?`. */
  parameters: (string | null)[];
  columns: string[];
  types: (string | null)[];
}

interface Ops {
  open(path: string, flags: number): number;
  close(id: number): void;
  inTransaction(id: number): boolean;
  describe(id: number, sql: string): Shape;
  query(
    id: number,
    sql: string,
    values: unknown[],
    limit: number,
    bigints: boolean,
  ): Changes & { rows: unknown[][]; columns: string[] };
  script(id: number, sql: string, bigints: boolean): Changes;
}

const ops = host.native<Ops>("sqlite");
const OPEN = { READONLY: 1, READWRITE: 2, CREATE: 4 };

class Connection {
  #id: number;
  #translate: (message: string, errcode: number) => Error;

  /** `translate` makes the API's own error from one of SQLite's. */
  constructor(path: string, flags: number, translate: (message: string, errcode: number) => Error) {
    this.#translate = translate;
    this.#id = this.#attempt(() => ops.open(path, flags));
  }

  #attempt<T>(op: () => T): T {
    try {
      return op();
    } catch (error: any) {
      throw typeof error?.errcode === "number" ? this.#translate(error.message, error.errcode) : error;
    }
  }

  get inTransaction(): boolean {
    return ops.inTransaction(this.#id);
  }

  describe(sql: string): Shape {
    return this.#attempt(() => ops.describe(this.#id, sql));
  }

  query(sql: string, values: unknown[], limit: number, bigints: boolean) {
    const result = this.#attempt(() => ops.query(this.#id, sql, values, limit, bigints));
    const objects = (prototype: object | null) =>
      result.rows.map((row) => {
        const object = Object.create(prototype);
        for (let index = 0; index < row.length; index++) object[result.columns[index]] = row[index];
        return object;
      });
    return { ...result, objects };
  }

  script(sql: string, bigints = false): Changes {
    return this.#attempt(() => ops.script(this.#id, sql, bigints));
  }

  close(): void {
    ops.close(this.#id);
  }

  static OPEN = OPEN;

  /** Whether an argument holds parameters by name. */
  static isNamed(value: unknown): value is Record<string, unknown> {
    return typeof value === "object" && value !== null && !Array.isArray(value) && !ArrayBuffer.isView(value);
  }
}

export = Connection;
