// Intl.Collator.
import host = require("plugfold:host");
import locales = require("./locales");

type Options = { sensitivity?: string; numeric?: boolean; caseFirst?: string; ignorePunctuation?: boolean };

const ops = host.native<{
  collator(tag: string, options: Required<Options>): object;
  compare(collator: object, a: string, b: string): number;
}>("intl");

class Collator {
  static supportedLocalesOf = locales.canonical;

  readonly compare: (a: unknown, b: unknown) => number;
  #resolved: object;

  constructor(wanted?: unknown, options?: Options) {
    const { sensitivity = "variant", numeric, caseFirst = "false", ignorePunctuation } = options ?? {};
    const settings = {
      sensitivity,
      numeric: Boolean(numeric),
      caseFirst: `${caseFirst}`,
      ignorePunctuation: Boolean(ignorePunctuation),
    };
    const [locale = locales.DEFAULT] = locales.canonical(wanted);
    const native = ops.collator(locale, settings);
    this.compare = (a, b) => ops.compare(native, `${a}`, `${b}`);
    this.#resolved = { locale, usage: "sort", collation: "default", ...settings };
  }

  resolvedOptions(): object {
    return { ...this.#resolved };
  }
}

const usual = new Collator();
/** A sort passes the same arguments for every comparison. */
let last = { key: "", collator: usual };

function localeCompare(this: unknown, other: unknown, wanted?: unknown, options?: Options): number {
  if (wanted === undefined && options === undefined) return usual.compare(this, other);
  const key = JSON.stringify([wanted, options]);
  if (key !== last.key) last = { key, collator: new Collator(wanted, options) };
  return last.collator.compare(this, other);
}

export = { Collator, localeCompare };
