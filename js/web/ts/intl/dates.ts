// Intl.DateTimeFormat.
import host = require("plugfold:host");
import locales = require("./locales");

type Part = { type: string; value: string };
type Field = (typeof DATE_FIELDS)[number] | (typeof TIME_FIELDS)[number] | "timeZoneName";
type Options = Partial<Record<Field | "dateStyle" | "timeStyle" | "timeZone" | "hourCycle", string>> & {
  hour12?: boolean;
  fractionalSecondDigits?: number;
};
type Wanted = "date" | "time" | "both";
/** A numeric date as a pattern, with a doubled letter for two digits; what joins it to the time; the usual hour; and the words for the halves of the day. */
type Conventions = [date: string, joint: string, hour: "h" | "H" | "HH", halves?: string];

const ops = host.native<{
  zoneName(name: string | undefined): string | undefined;
  zoneAt(name: string | undefined, time: number): { offset: number; abbreviation: string };
}>("intl");

const DATE_FIELDS = ["weekday", "year", "month", "day"] as const;
const TIME_FIELDS = ["hour", "minute", "second"] as const;
const ENGLISH: Record<string, Conventions> = {
  en: ["M/d/y", ", ", "h", "AM PM"],
  "en-GB": ["dd/MM/y", ", ", "HH", "am pm"],
  "en-CA": ["y-MM-dd", ", ", "h", "a.m. p.m."],
};
/** These serve only formats that have no words. */
const NUMERIC: Record<string, Conventions> = {
  ...ENGLISH,
  de: ["d.M.y", ", ", "HH"],
  es: ["d/M/y", ", ", "H"],
  fr: ["dd/MM/y", " ", "HH"],
  it: ["dd/MM/y", ", ", "HH"],
  ja: ["y/M/d", " ", "H"],
  pt: ["dd/MM/y", ", ", "HH"],
  ru: ["dd.MM.y", ", ", "HH"],
  sv: ["y-MM-dd", " ", "HH"],
  zh: ["y/M/d", " ", "HH"],
};
const MONTHS = "January February March April May June July August September October November December".split(" ");
const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");
const NUMBER = "numeric";
const PADDED = "2-digit";

const isWord = (style?: string): boolean => style === "long" || style === "short" || style === "narrow";
const word = (name = "", style?: string): string =>
  name.slice(0, style === "long" ? undefined : style === "short" ? 3 : 1);
const number = (value: number, padded: boolean): string => (padded ? `${value % 100}`.padStart(2, "0") : `${value}`);

/** Replaces `dateStyle` and `timeStyle` by fields, and adds the fields that the caller leaves to the default. */
function expand(options: Options, wanted?: Wanted): Options {
  const { dateStyle, timeStyle } = options;
  const month = { full: "long", long: "long", medium: "short", short: NUMBER }[`${dateStyle}`];
  const date = { year: NUMBER, month: month ?? NUMBER, day: NUMBER };
  const time = { hour: NUMBER, minute: PADDED, second: timeStyle === "short" ? undefined : PADDED };
  if (dateStyle || timeStyle) {
    const timeZoneName = { full: "long", long: "short" }[`${timeStyle}`];
    return {
      ...options,
      ...(dateStyle && date),
      ...(dateStyle === "full" && { weekday: "long" }),
      ...(timeStyle && { ...time, timeZoneName }),
    };
  }
  const counted = [...(wanted === "time" ? [] : DATE_FIELDS), ...(wanted === "date" ? [] : TIME_FIELDS)];
  return counted.some((field) => options[field])
    ? options
    : { ...options, ...(wanted !== "time" && date), ...(wanted && wanted !== "date" && time) };
}

class DateTimeFormat {
  static supportedLocalesOf = locales.supportedIn(NUMERIC);

  #locale: string;
  #conventions: Conventions;
  #options: Options;
  #zone?: string;
  #twelve: boolean;

  constructor(wanted?: unknown, given?: Options, defaults?: Wanted) {
    const options = (this.#options = expand(given ?? {}, defaults));
    const twelve = options.hour12 ?? (options.hourCycle ? options.hourCycle.startsWith("h1") : undefined);
    [this.#locale, this.#conventions] = locales.choose(
      wanted,
      isWord(options.month) || options.weekday || twelve ? ENGLISH : NUMERIC,
    );
    this.#twelve = twelve ?? this.#conventions[2] === "h";
    this.#zone = ops.zoneName(options.timeZone) ?? options.timeZone;
  }

  format = (date?: unknown): string => locales.joined(this.formatToParts(date));

  formatToParts(date: unknown = Date.now()): Part[] {
    const time = new Date(Number(date)).getTime();
    if (Number.isNaN(time)) throw new RangeError("Invalid time value");
    const zone = ops.zoneAt(this.#options.timeZone, time);
    const local = new Date(time + zone.offset * 1000);
    const values: Record<string, string> = {};
    const { month, weekday, hour, timeZoneName } = this.#options;
    const [day, clock] = [this.#date(local, values), this.#clock(local, values)];
    const joint = month === "long" ? " at " : weekday && day === "{weekday}" ? " " : this.#conventions[1];
    let pattern = day && clock ? day + joint + clock : day || clock;
    if (timeZoneName) {
      pattern += hour ? " {timeZoneName}" : `${joint}{timeZoneName}`;
      values.timeZoneName = this.#zoneName(zone);
    }
    return pattern
      .split(/[{}]/)
      .flatMap((text, index) =>
        index % 2 ? { type: text, value: `${values[text]}` } : text ? { type: "literal", value: text } : [],
      );
  }

  resolvedOptions(): object {
    const fields = Object.entries(this.#options).filter(([, value]) => value !== undefined);
    const cycle = this.#options.hour && { hourCycle: this.#twelve ? "h12" : "h23", hour12: this.#twelve };
    return {
      locale: this.#locale,
      calendar: "gregory",
      numberingSystem: "latn",
      ...Object.fromEntries(fields),
      ...cycle,
      timeZone: this.#zone?.replace(/^Etc\/(UTC|GMT)$/, "UTC") ?? "UTC",
    };
  }

  /** Gives the pattern for the date, and adds its fields to `values`. */
  #date(local: Date, values: Record<string, string>): string {
    const { weekday, year, month, day, dateStyle } = this.#options;
    const [numeric] = this.#conventions;
    const worded = isWord(month);
    const padded = (style: string | undefined, letters: string): boolean =>
      style === PADDED || (!worded && Boolean(month && day) && numeric.includes(letters));
    values.weekday = word(WEEKDAYS[local.getUTCDay()], weekday);
    values.year = number(local.getUTCFullYear(), year === PADDED || (dateStyle === "short" && numeric === "M/d/y"));
    values.month = worded
      ? word(MONTHS[local.getUTCMonth()], month)
      : number(local.getUTCMonth() + 1, padded(month, "MM"));
    values.day = number(local.getUTCDate(), padded(day, "dd"));
    const present = (fields: string[], separator: string): string =>
      fields
        .filter((field) => this.#options[field as Field])
        .map((field) => `{${field}}`)
        .join(separator);
    const order = (numeric.match(/\w+/g) ?? []).map(
      (letters) => ({ y: "year", M: "month" })[letters.charAt(0)] ?? "day",
    );
    let pattern = present(order, `${numeric.match(/\W/)}`);
    if (worded && order[0] === "day") pattern = present(order, " ");
    else if (worded) pattern = present(["month", "day"], " ") + (year ? `${day ? "," : ""} {year}` : "");
    return weekday ? `{weekday}${pattern && `, ${pattern}`}` : pattern;
  }

  #clock(local: Date, values: Record<string, string>): string {
    const { hour, minute, second, fractionalSecondDigits } = this.#options;
    const [, , usual, halves = ""] = this.#conventions;
    const hours = local.getUTCHours();
    values.hour = number(this.#twelve ? hours % 12 || 12 : hours, hour === PADDED || (!this.#twelve && usual !== "H"));
    values.minute = number(local.getUTCMinutes(), Boolean(hour || second));
    values.second = number(local.getUTCSeconds(), Boolean(minute));
    values.fractionalSecond = `${local.getUTCMilliseconds()}`.padStart(3, "0").slice(0, fractionalSecondDigits);
    values.dayPeriod = `${halves.split(" ")[Number(hours >= 12)]}`;
    const digits = TIME_FIELDS.filter((field) => this.#options[field])
      .map((field) => `{${field}}`)
      .join(":");
    return (
      digits +
      (second && fractionalSecondDigits ? ".{fractionalSecond}" : "") +
      (hour && this.#twelve ? " {dayPeriod}" : "")
    );
  }

  /** Names exist for UTC and the short forms of North America. Other zones go by their offset, as they do in any locale that has no name for them. */
  #zoneName({ offset, abbreviation }: { offset: number; abbreviation: string }): string {
    const style = `${this.#options.timeZoneName}`;
    if (abbreviation === "UTC" && !style.endsWith("Offset"))
      return style === "short" ? "UTC" : "Coordinated Universal Time";
    if (style === "short" && offset < 0 && /^([ACEMPH]|AK)[SD]T$/.test(abbreviation)) return abbreviation;
    const long = style.startsWith("long");
    const minutes = Math.abs(offset) / 60;
    return `GMT${offset < 0 ? "-" : "+"}${number(Math.floor(minutes / 60), long)}${long || minutes % 60 ? `:${number(Math.floor(minutes % 60), true)}` : ""}`;
  }
}

const method = (defaults: Wanted) =>
  function (this: Date, wanted?: unknown, options?: Options): string {
    return Number.isNaN(this.getTime()) ? "Invalid Date" : new DateTimeFormat(wanted, options, defaults).format(this);
  };

export = {
  DateTimeFormat,
  toLocaleString: method("both"),
  toLocaleDateString: method("date"),
  toLocaleTimeString: method("time"),
};
