// Intl.NumberFormat.
import host = require("plugfold:host");
import locales = require("./locales");

type Part = { type: string; value: string };
type Digits = Partial<
  Record<"minimumIntegerDigits" | `${"minimum" | "maximum"}${"Fraction" | "Significant"}Digits`, number>
>;
type Options = Digits &
  Partial<
    Record<
      | "style"
      | "currency"
      | "currencyDisplay"
      | "unit"
      | "unitDisplay"
      | "notation"
      | "compactDisplay"
      | "signDisplay"
      | "roundingMode",
      string
    >
  > & { useGrouping?: boolean | string };
/** `digits`, with the decimal point after `point` of them. */
type Decimal = { digits: string; point: number };

/** The group and decimal separators. Styles other than plain decimals are English only. */
const SEPARATORS: Record<string, string> = {
  en: ",.",
  zh: ",.",
  ja: ",.",
  ko: ",.",
  de: ".,",
  nl: ".,",
  "pt-BR": ".,",
  tr: ".,",
  fr: "\u202f,",
  ru: "\u00a0,",
  sv: "\u00a0,",
};
const CURRENCIES: Record<string, string> = {
  USD: "$",
  EUR: "€",
  GBP: "£",
  JPY: "¥",
  CNY: "CN¥",
  INR: "₹",
  KRW: "₩",
  BRL: "R$",
  CAD: "CA$",
  AUD: "A$",
};
const MAGNITUDES = ["K thousand", "M million", "B billion", "T trillion"];
/** The short and the narrow form of each unit. */
const UNITS: Record<string, string> = {
  byte: "byte B",
  kilobyte: "kB kB",
  megabyte: "MB MB",
  gigabyte: "GB GB",
  terabyte: "TB TB",
  millisecond: "ms ms",
  second: "sec s",
  minute: "min m",
  hour: "hr h",
};

function decimal(magnitude: number | bigint): Decimal {
  const [mantissa = "", exponent] =
    typeof magnitude === "bigint" ? [`${magnitude}`] : magnitude.toExponential().split("e");
  return {
    digits: mantissa.replace(".", "").replace(/0+$/, ""),
    point: exponent ? Number(exponent) + 1 : mantissa.length,
  };
}

/** Keeps `count` digits, rounding a half away from zero. */
function round({ digits, point }: Decimal, count: number): Decimal {
  if (count >= digits.length) return { digits, point };
  const kept = digits.slice(0, Math.max(count, 0));
  const rounded = digits.charAt(count) >= "5" ? `${BigInt(`0${kept}`) + 1n}` : kept;
  return { digits: rounded.replace(/0+$/, ""), point: rounded ? point + rounded.length - kept.length : 1 };
}

class NumberFormat {
  static supportedLocalesOf = locales.supportedIn(SEPARATORS);

  #locale: string;
  #separators: string;
  #options: Options;
  /** Compact notation without digit options keeps two significant digits, or all of the integer. */
  #brief: boolean;

  constructor(wanted?: unknown, given?: Options) {
    const options = Object.fromEntries(
      Object.entries(given ?? {}).filter(([, value]) => value !== undefined),
    ) as Options;
    const { style = "decimal", notation = "standard", roundingMode = "halfExpand", unit = "", currency = "" } = options;
    if (style === "currency" && !currency) throw new TypeError("Currency code is required with currency style.");
    const lacked =
      (!/^(standard|compact)$/.test(notation) && notation) ||
      (roundingMode !== "halfExpand" && roundingMode) ||
      (style === "unit" && !UNITS[unit] && `the unit ${unit}`);
    if (lacked) host.unsupported(`Intl.NumberFormat with ${lacked}`)();
    [this.#locale, this.#separators] = locales.choose(
      wanted,
      style === "decimal" && notation === "standard" ? SEPARATORS : { en: ",." },
    );
    const cents = style === "currency" && notation === "standard" && !/^(JPY|KRW|VND|CLP|ISK)$/i.test(currency) ? 2 : 0;
    const least = options.minimumFractionDigits ?? Math.min(cents, options.maximumFractionDigits ?? cents);
    const most =
      options.maximumFractionDigits ?? Math.max(least, style === "currency" || style === "percent" ? cents : 3);
    if (!(least >= 0 && least <= most && most <= 100))
      throw new RangeError("maximumFractionDigits value is out of range.");
    this.#brief =
      notation === "compact" && !Object.keys(options).some((name) => /(Fraction|Significant)Digits/.test(name));
    this.#options = { ...options, style, notation, minimumFractionDigits: least, maximumFractionDigits: most };
  }

  format = (value: unknown): string => locales.joined(this.formatToParts(value));

  formatToParts(given: unknown): Part[] {
    const value = typeof given === "bigint" ? given : Number(given);
    const { style, signDisplay, currencyDisplay, unit = "", unitDisplay } = this.#options;
    const finite = typeof value === "bigint" || Number.isFinite(value);
    const parts = finite
      ? this.#magnitude(value < 0 ? -value : value)
      : [Number.isNaN(value) ? { type: "nan", value: "NaN" } : { type: "infinity", value: "∞" }];
    const number = locales.joined(parts);
    if (style === "percent") parts.push({ type: "percentSign", value: "%" });
    if (style === "unit") {
      const name =
        unitDisplay === "long"
          ? unit + (number === "1" ? "" : "s")
          : UNITS[unit]?.split(" ")[Number(unitDisplay === "narrow")];
      parts.push(...(unitDisplay === "narrow" ? [] : [{ type: "literal", value: " " }]), {
        type: "unit",
        value: `${name}`,
      });
    }
    if (style === "currency") {
      const code = `${this.#options.currency}`.toUpperCase();
      const symbol = currencyDisplay !== "code" && CURRENCIES[code];
      parts.unshift(
        { type: "currency", value: symbol || code },
        ...(symbol ? [] : [{ type: "literal", value: "\u00a0" }]),
      );
    }
    const negative = value < 0 || Object.is(value, -0);
    const zero = !/[1-9∞]/.test(number);
    const signed =
      { always: true, never: false, exceptZero: !zero, negative: negative && !zero }[signDisplay as "always"] ??
      negative;
    return signed
      ? [
          negative
            ? { type: "minusSign", value: this.#locale.startsWith("sv") ? "\u2212" : "-" }
            : { type: "plusSign", value: "+" },
          ...parts,
        ]
      : parts;
  }

  resolvedOptions(): object {
    return { locale: this.#locale, numberingSystem: "latn", ...this.#options };
  }

  #magnitude(value: number | bigint): Part[] {
    const {
      style,
      notation,
      compactDisplay,
      useGrouping,
      minimumIntegerDigits = 1,
      minimumSignificantDigits,
    } = this.#options;
    const exact = decimal(value);
    if (style === "percent" && exact.digits) exact.point += 2;
    const scaleOf = (point: number): number =>
      notation === "compact" ? Math.max(0, Math.min(Math.floor((point - 1) / 3), MAGNITUDES.length)) : 0;
    const scaled = (scale: number): Decimal => this.#round({ ...exact, point: exact.point - scale * 3 });
    // Rounding can carry 999,999 into the next magnitude.
    const scale = scaleOf(scaled(scaleOf(exact.point)).point + scaleOf(exact.point) * 3);
    const { digits, point } = scaled(scale);

    const integer = digits.slice(0, Math.max(point, 0)).padEnd(point, "0").padStart(minimumIntegerDigits, "0");
    const places = minimumSignificantDigits
      ? minimumSignificantDigits - point
      : (this.#options.minimumFractionDigits ?? 0);
    const fraction = ("0".repeat(Math.max(-point, 0)) + digits.slice(Math.max(point, 0))).padEnd(places, "0");
    const grouped =
      useGrouping !== false && integer.length > (notation === "compact" || useGrouping === "min2" ? 4 : 3);
    const groups = grouped
      ? integer.split(this.#locale === "en-IN" ? /(?=(?:\d\d)*\d{3}$)/ : /(?=(?:\d{3})+$)/)
      : [integer];
    const parts = groups
      .flatMap((group) => [
        { type: "group", value: this.#separators.charAt(0) },
        { type: "integer", value: group },
      ])
      .slice(1);
    if (fraction)
      parts.push({ type: "decimal", value: this.#separators.charAt(1) }, { type: "fraction", value: fraction });
    const [short, long] = MAGNITUDES[scale - 1]?.split(" ") ?? [];
    if (long && compactDisplay === "long")
      parts.push({ type: "literal", value: " " }, { type: "compact", value: long });
    else if (short) parts.push({ type: "compact", value: short });
    return parts;
  }

  #round(value: Decimal): Decimal {
    const { minimumSignificantDigits, maximumSignificantDigits, maximumFractionDigits = 0 } = this.#options;
    if (this.#brief) return round(value, Math.max(value.point, 2));
    return round(
      value,
      maximumSignificantDigits ?? (minimumSignificantDigits ? 21 : value.point + maximumFractionDigits),
    );
  }
}

function toLocaleString(this: number | bigint, wanted?: unknown, options?: Options): string {
  return new NumberFormat(wanted, options).format(this.valueOf());
}

export = { NumberFormat, toLocaleString };
