// URL and URLSearchParams.
import host = require("plugfold:host");
import shared = require("../shared");

type Pair = [name: string, value: string];
type Parts = Record<(typeof PARTS)[number], string>;

const ops = host.native<{
  parse(input: string, base: string | undefined): Parts | undefined;
  set(href: string, part: string, value: string): Parts;
  parseQuery(query: string): Pair[];
  formatQuery(pairs: Pair[]): string;
}>("url");

const PARTS = [
  "href",
  "origin",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
] as const;

const usv = (value: unknown): string => `${value}`.toWellFormed();
const parse = (input: unknown, base?: unknown): Parts | undefined =>
  ops.parse(`${input}`, base === undefined ? base : `${base}`);

function parseOrThrow(input: unknown, base?: unknown): Parts {
  const parts = parse(input, base);
  if (parts) return parts;
  throw Object.assign(shared.coded(TypeError, "ERR_INVALID_URL", "Invalid URL"), { input: `${input}` });
}

/** Refills `params` from its URL's query, and says where its own changes go. */
let attach: (params: URLSearchParams, search: string, changed: (query: string) => void) => void;

class URL {
  #parts: Parts;
  #params?: URLSearchParams;

  declare href: string;
  declare readonly origin: string;
  declare protocol: string;
  declare username: string;
  declare password: string;
  declare host: string;
  declare hostname: string;
  declare port: string;
  declare pathname: string;
  declare search: string;
  declare hash: string;

  constructor(input: unknown, base?: unknown) {
    this.#parts = parseOrThrow(input, base);
  }

  static canParse(input: unknown, base?: unknown): boolean {
    return parse(input, base) !== undefined;
  }

  static parse(input: unknown, base?: unknown): URL | null {
    return URL.canParse(input, base) ? new URL(input, base) : null;
  }

  static createObjectURL = host.unsupported("URL.createObjectURL");
  static revokeObjectURL = host.unsupported("URL.revokeObjectURL");

  get searchParams(): URLSearchParams {
    if (!this.#params) this.#attach((this.#params = new URLSearchParams()));
    return this.#params;
  }

  toString(): string {
    return this.#parts.href;
  }

  toJSON(): string {
    return this.#parts.href;
  }

  #attach(params: URLSearchParams): void {
    attach(params, this.#parts.search, (query) => (this.#parts = ops.set(this.#parts.href, "search", query)));
  }

  static {
    for (const part of PARTS) {
      Object.defineProperty(URL.prototype, part, {
        configurable: true,
        get(this: URL): string {
          return this.#parts[part];
        },
        set(this: URL, value: unknown): void {
          this.#parts = part === "href" ? parseOrThrow(value) : ops.set(this.#parts.href, part, `${value}`);
          if (this.#params && (part === "href" || part === "search")) this.#attach(this.#params);
        },
      });
    }
  }
}

class URLSearchParams {
  #pairs: Pair[];
  #changed?: (query: string) => void;

  constructor(init: unknown = "") {
    if (init === null) this.#pairs = [];
    else if (typeof init !== "object") this.#pairs = ops.parseQuery(`${init}`.replace(/^\?/, ""));
    else {
      const entries = Symbol.iterator in init ? (init as Iterable<Iterable<unknown>>) : Object.entries(init);
      this.#pairs = Array.from(entries, (entry) => {
        const pair = typeof entry === "object" ? Array.from(entry, usv) : [];
        if (pair.length !== 2)
          throw shared.coded(TypeError, "ERR_INVALID_TUPLE", "Each query pair must be a [name, value] tuple");
        return pair as Pair;
      });
    }
  }

  get size(): number {
    return this.#pairs.length;
  }

  append(name: unknown, value: unknown): void {
    this.#pairs.push([usv(name), usv(value)]);
    this.#changed?.(ops.formatQuery(this.#pairs));
  }

  delete(name: unknown, value?: unknown): void {
    const matches = matcher(name, value);
    this.#pairs = this.#pairs.filter((pair) => !matches(pair));
    this.#changed?.(ops.formatQuery(this.#pairs));
  }

  get(name: unknown): string | null {
    return this.#pairs.find(matcher(name))?.[1] ?? null;
  }

  getAll(name: unknown): string[] {
    return this.#pairs.filter(matcher(name)).map((pair) => pair[1]);
  }

  has(name: unknown, value?: unknown): boolean {
    return this.#pairs.some(matcher(name, value));
  }

  set(name: unknown, value: unknown): void {
    const matches = matcher(name);
    const first = this.#pairs.find(matches);
    if (!first) return URLSearchParams.prototype.append.call(this, name, value);
    first[1] = usv(value);
    this.#pairs = this.#pairs.filter((pair) => pair === first || !matches(pair));
    this.#changed?.(ops.formatQuery(this.#pairs));
  }

  sort(): void {
    this.#pairs.sort(([a], [b]) => (a < b ? -1 : Number(a > b)));
    this.#changed?.(ops.formatQuery(this.#pairs));
  }

  *entries(): Generator<Pair> {
    // By index, since a change during the loop replaces the list.
    for (let index = 0; index < this.#pairs.length; index++) yield [...this.#pairs[index]!];
  }

  toString(): string {
    return ops.formatQuery(this.#pairs);
  }

  static {
    attach = (params, search, changed) => {
      params.#pairs = ops.parseQuery(search.slice(1));
      params.#changed = changed;
    };
  }
}

function matcher(name: unknown, value?: unknown): (pair: Pair) => boolean {
  const wanted = usv(name);
  return (pair) => pair[0] === wanted && (value === undefined || pair[1] === usv(value));
}

shared.webInterface(URL, [...PARTS]);
shared.pairInterface(URLSearchParams);

export = { URL, URLSearchParams };
