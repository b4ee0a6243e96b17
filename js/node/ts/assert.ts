import support = require("./support");

type Message = string | Error | undefined;
type Comparison = (actual: any, expected: any) => boolean;

const show = (value: unknown) => require<typeof import("./util/inspect")>("./util/inspect")(value, { depth: 6 });
const deep =
  (mode: "strict" | "loose" | "partial"): Comparison =>
  (actual, expected) =>
    require<typeof import("./util/equal")>("./util/equal")(actual, expected, mode);

class AssertionError extends Error {
  constructor({
    message,
    actual,
    expected,
    operator,
  }: {
    message?: string;
    actual?: unknown;
    expected?: unknown;
    operator?: string;
  }) {
    super(message ?? `${show(actual)} ${operator} ${show(expected)}`);
    Object.assign(this, { generatedMessage: message === undefined, code: "ERR_ASSERTION", actual, expected, operator });
  }
}
AssertionError.prototype.name = "AssertionError";

function raise(message: Message, operator: string, actual?: unknown, expected?: unknown): never {
  throw message instanceof Error ? message : new AssertionError({ message, actual, expected, operator });
}

function ok(value: unknown, message?: Message): void {
  if (!value) raise(message, "==", value, true);
}

function assertion(operator: string, holds: Comparison, wanted = true) {
  return (actual: unknown, expected: unknown, message?: Message): void => {
    if (holds(actual, expected) !== wanted) raise(message, operator, actual, expected);
  };
}

function accepts(error: any, expected: any): boolean {
  if (expected === undefined || typeof expected === "string") return true;
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === "function") {
    if (expected.prototype && error instanceof expected) return true;
    return expected !== Error && !(expected.prototype instanceof Error) && expected(error) === true;
  }
  const keys = [...Object.keys(expected), ...(expected instanceof Error ? ["name", "message"] : [])];
  const matches = (key: string) =>
    expected[key] instanceof RegExp && typeof error[key] === "string" && expected[key].test(error[key]);
  return Object(error) === error && keys.every((key) => matches(key) || deep("strict")(error[key], expected[key]));
}

/** What a call threw: nothing, or one value. */
type Thrown = [] | [unknown];

function caught(block: () => unknown): Thrown {
  support.needFunction("fn", block);
  try {
    block();
    return [];
  } catch (error) {
    return [error];
  }
}

async function rejection(work: Promise<unknown> | (() => Promise<unknown>)): Promise<Thrown> {
  return (typeof work === "function" ? work() : work).then(
    (): Thrown => [],
    (error): Thrown => [error],
  );
}

function expectFailure(thrown: Thrown, operator: string, noun: string, expected?: unknown, message?: Message): void {
  if (thrown.length === 0) raise(message ?? `Missing expected ${noun}.`, operator, undefined, expected);
  if (!accepts(thrown[0], expected)) raise(message, operator, thrown[0], expected);
}

function expectSuccess(thrown: Thrown, operator: string, noun: string, expected?: unknown, message?: Message): void {
  if (thrown.length === 0) return;
  if (!accepts(thrown[0], expected)) throw thrown[0];
  raise(message ?? `Got unwanted ${noun}: ${String(thrown[0])}`, operator, thrown[0], expected);
}

// oxlint-disable-next-line eqeqeq -- Coercion is what `assert.equal` means.
const loosely: Comparison = (actual, expected) => actual == expected || Object.is(actual, expected);
const matching: Comparison = (text, pattern) => typeof text === "string" && pattern.test(text);

const members = {
  ...support.lacking("assert", "Assert CallTracker"),
  AssertionError,
  ok,
  equal: assertion("==", loosely),
  notEqual: assertion("!=", loosely, false),
  strictEqual: assertion("strictEqual", Object.is),
  notStrictEqual: assertion("notStrictEqual", Object.is, false),
  deepEqual: assertion("deepEqual", deep("loose")),
  notDeepEqual: assertion("notDeepEqual", deep("loose"), false),
  deepStrictEqual: assertion("deepStrictEqual", deep("strict")),
  notDeepStrictEqual: assertion("notDeepStrictEqual", deep("strict"), false),
  partialDeepStrictEqual: assertion("partialDeepStrictEqual", deep("partial")),
  match: assertion("match", matching),
  doesNotMatch: assertion("doesNotMatch", matching, false),
  fail: (message: Message = "Failed") => raise(message, "fail"),
  ifError(value: unknown): void {
    if (value === null || value === undefined) return;
    raise(
      `ifError got unwanted exception: ${value instanceof Error ? value.message : show(value)}`,
      "ifError",
      value,
      null,
    );
  },
  throws: (block: () => unknown, expected?: unknown, message?: Message) =>
    expectFailure(caught(block), "throws", "exception", expected, message),
  doesNotThrow: (block: () => unknown, expected?: unknown, message?: Message) =>
    expectSuccess(caught(block), "doesNotThrow", "exception", expected, message),
  rejects: async (work: Promise<unknown>, expected?: unknown, message?: Message) =>
    expectFailure(await rejection(work), "rejects", "rejection", expected, message),
  doesNotReject: async (work: Promise<unknown>, expected?: unknown, message?: Message) =>
    expectSuccess(await rejection(work), "doesNotReject", "rejection", expected, message),
};

const strict = Object.assign(ok.bind(null), members, {
  equal: members.strictEqual,
  notEqual: members.notStrictEqual,
  deepEqual: members.deepStrictEqual,
  notDeepEqual: members.notDeepStrictEqual,
});

export = Object.assign(ok, members, { strict: Object.assign(strict, { strict }) });
