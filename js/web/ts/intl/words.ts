// Intl.Segmenter and Intl.Locale, and the formatters that speak English only.
import host = require("plugfold:host");
import locales = require("./locales");

type Options = Partial<Record<"type" | "style" | "numeric" | "granularity", string>>;
type Segment = { segment: string; index: number; input: string; isWordLike?: boolean };

const ops = host.native<{ segment(text: string, granularity: string): number[] }>("intl");

class English {
  static supportedLocalesOf = locales.supportedIn(locales.ENGLISH);

  protected options: Options & { locale: string };

  constructor(wanted: unknown, options: Options | undefined) {
    this.options = { ...options, locale: locales.choose(wanted, locales.ENGLISH)[0] };
  }

  resolvedOptions(): object {
    return { ...this.options };
  }
}

class PluralRules extends English {
  select(count: number): string {
    const size = Math.abs(count);
    if (this.options.type !== "ordinal") return size === 1 ? "one" : "other";
    return (Math.floor((size % 100) / 10) !== 1 && ["", "one", "two", "few"][size % 10]) || "other";
  }
}

class ListFormat extends English {
  format(list: Iterable<string> = []): string {
    const items = [...list];
    const { type, style = "long" } = this.options;
    const link = type === "disjunction" ? "or " : type === "unit" ? "" : ({ long: "and ", short: "& " }[style] ?? "");
    const comma = type === "unit" && style === "narrow" ? " " : ", ";
    const serial = !link || (items.length > 2 && this.options.locale !== "en-GB");
    return items.length < 2
      ? items.join("")
      : items.slice(0, -1).join(comma) + (serial ? comma : " ") + link + items.at(-1);
  }
}

/** The short singular, the short plural and the narrow form. */
const SPANS: Record<string, string> = {
  second: "sec. sec. s",
  minute: "min. min. m",
  hour: "hr. hr. h",
  day: "day days d",
  week: "wk. wk. w",
  month: "mo. mo. mo",
  quarter: "qtr. qtrs. q",
  year: "yr. yr. y",
};

class RelativeTimeFormat extends English {
  format(amount: number, given: string): string {
    const unit = given.replace(/s$/, "");
    const [one, many, narrow] = SPANS[unit]?.split(" ") ?? [];
    if (!narrow || !Number.isFinite(Number(amount))) throw new RangeError(`Invalid relative time: ${amount} ${given}`);
    const { style = "long", numeric } = this.options;
    const name = style === "long" || unit === "hour" || unit === "minute" ? unit : one;
    const near =
      {
        second: ["", "now"],
        minute: ["", `this ${name}`],
        hour: ["", `this ${name}`],
        day: ["yesterday", "today", "tomorrow"],
      }[unit] ?? ["last", "this", "next"].map((when) => `${when} ${name}`);
    const phrase = numeric === "auto" && near[Number(amount) + 1];
    if (phrase) return phrase;
    const size = Math.abs(amount);
    const label =
      style === "narrow"
        ? narrow
        : ` ${style === "short" ? (size === 1 ? one : many) : unit + (size === 1 ? "" : "s")}`;
    const span = size.toLocaleString() + label;
    return amount < 0 || Object.is(amount, -0) ? `${span} ago` : `in ${span}`;
  }
}

class Segmenter {
  static supportedLocalesOf = locales.canonical;

  #resolved: { locale: string; granularity: string };

  constructor(wanted?: unknown, options?: Options) {
    this.#resolved = {
      locale: locales.canonical(wanted)[0] ?? locales.DEFAULT,
      granularity: options?.granularity ?? "grapheme",
    };
  }

  segment(text: unknown): Iterable<Segment> & { containing(index?: number): Segment | undefined } {
    const input = `${text}`;
    const { granularity } = this.#resolved;
    function* segments(): Generator<Segment> {
      let index = 0;
      for (const length of ops.segment(input, granularity)) {
        const segment = input.slice(index, index + length);
        yield { segment, index, input, ...(granularity === "word" && { isWordLike: /[\p{L}\p{N}]/u.test(segment) }) };
        index += length;
      }
    }
    return {
      [Symbol.iterator]: segments,
      containing: (at = 0) => segments().find(({ index, segment }) => at >= index && at < index + segment.length),
    };
  }

  resolvedOptions(): object {
    return { ...this.#resolved };
  }
}

class Locale {
  readonly baseName: string;
  readonly language?: string;
  readonly script?: string;
  readonly region?: string;
  #tag: string;

  constructor(tag: unknown) {
    this.#tag = `${locales.canonical(`${tag}`)[0]}`;
    this.baseName = this.#tag.replace(/-[a-z]-.*/, "");
    [, this.language, this.script, this.region] =
      /^(\w+)(?:-([A-Z][a-z]{3}))?(?:-([A-Z]{2}|\d{3}))?/.exec(this.#tag) ?? [];
  }

  toString(): string {
    return this.#tag;
  }
}

export = { PluralRules, ListFormat, RelativeTimeFormat, Segmenter, Locale };
