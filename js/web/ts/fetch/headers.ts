// Headers.
import shared = require("../shared");
import type { Pair } from "./wire";

const TOKEN = /^[!#$%&'*+\-.^_`|~\w]+$/;

function nameOf(name: unknown): string {
  if (!TOKEN.test(`${name}`)) throw new TypeError(`Invalid header name: ${JSON.stringify(`${name}`)}`);
  return `${name}`.toLowerCase();
}

function valueOf(name: unknown, value: unknown): string {
  const text = `${value}`.replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
  // The message leaves the value out, as it may be a key.
  if (/[\r\n\u0100-\uffff]/.test(text) || text.includes("\0"))
    throw new TypeError(`Header '${name}' has an invalid value`);
  return text;
}

class Headers {
  #values = new Map<string, string[]>();

  constructor(init?: unknown) {
    if (init === undefined) return;
    if (typeof init !== "object" || init === null) throw shared.wrongType("init", "a record or a list of pairs", init);
    for (const entry of Symbol.iterator in init ? (init as Iterable<Iterable<unknown>>) : Object.entries(init)) {
      const pair = typeof entry === "object" ? [...entry] : [];
      if (pair.length !== 2) throw new TypeError("Each header must be a [name, value] pair");
      Headers.prototype.append.call(this, pair[0], pair[1]);
    }
  }

  append(name: unknown, value: unknown): void {
    const key = nameOf(name);
    this.#values.set(key, [...(this.#values.get(key) ?? []), valueOf(name, value)]);
  }

  set(name: unknown, value: unknown): void {
    this.#values.set(nameOf(name), [valueOf(name, value)]);
  }

  get(name: unknown): string | null {
    const key = nameOf(name);
    return this.#values.get(key)?.join(key === "cookie" ? "; " : ", ") ?? null;
  }

  getSetCookie(): string[] {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  has(name: unknown): boolean {
    return this.#values.has(nameOf(name));
  }

  delete(name: unknown): void {
    this.#values.delete(nameOf(name));
  }

  *entries(): Generator<Pair> {
    for (const name of [...this.#values.keys()].toSorted()) {
      for (const value of name === "set-cookie" ? this.getSetCookie() : [this.get(name)]) {
        if (value !== null) yield [name, value];
      }
    }
  }
}

shared.pairInterface(Headers);

export = { Headers, TOKEN };
