import { same, test } from "./support.mjs";

const date = new Date("2024-03-05T07:08:09Z");
const utc = { timeZone: "UTC" };

await test("collation", () => {
  same(
    ["b", "a", "B", "ä", "_z", "10", "9"].toSorted((a, b) => a.localeCompare(b)),
    ["_z", "10", "9", "a", "ä", "b", "B"],
  );
  same(
    ["v10", "V9", "v9"].toSorted((a, b) => a.localeCompare(b, undefined, { numeric: true, sensitivity: "base" })),
    ["V9", "v9", "v10"],
  );
  same(["z", "ä"].toSorted(new Intl.Collator("sv").compare), ["z", "ä"]);
});

await test("numbers", () => {
  same(
    [1234567.8915, -0.0004, 999.9996, 1e21, NaN, 12345678901234567890n].map((n) => n.toLocaleString()),
    ["1,234,567.892", "-0", "1,000", "1,000,000,000,000,000,000,000", "NaN", "12,345,678,901,234,567,890"],
  );
  same(
    ["de-DE", "fr", "zh-CN", "en-IN"].map((locale) => (1234567.5).toLocaleString(locale)),
    ["1.234.567,5", "1\u202f234\u202f567,5", "1,234,567.5", "12,34,567.5"],
  );
  same([0.5, 999, 1234, 12345, 999999, 1.5e9].map(new Intl.NumberFormat("en", { notation: "compact" }).format), [
    "0.5",
    "999",
    "1.2K",
    "12K",
    "1M",
    "1.5B",
  ]);
  same([1250, 15000].map(Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format), [
    "1.3K",
    "15K",
  ]);
  same([1.005, -1234, 0].map(new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" }).format), [
    "$1.01",
    "-$1,234.00",
    "$0.00",
  ]);
  same((0.1234).toLocaleString("en", { style: "percent", minimumFractionDigits: 1, signDisplay: "always" }), "+12.3%");
  same(
    [0.012345, 5].map((n) => n.toLocaleString("en", { minimumSignificantDigits: 2, maximumSignificantDigits: 3 })),
    ["0.0123", "5.0"],
  );
});

await test("dates", () => {
  same(
    ["en-US", "en-GB", "en-CA", "de", "es", "fr", "it", "ja", "pt-BR", "ru", "sv-SE", "zh-CN"].map((locale) =>
      date.toLocaleString(locale, utc),
    ),
    [
      "3/5/2024, 7:08:09 AM",
      "05/03/2024, 07:08:09",
      "2024-03-05, 7:08:09 a.m.",
      "5.3.2024, 07:08:09",
      "5/3/2024, 7:08:09",
      "05/03/2024 07:08:09",
      "05/03/2024, 07:08:09",
      "2024/3/5 7:08:09",
      "05/03/2024, 07:08:09",
      "05.03.2024, 07:08:09",
      "2024-03-05 07:08:09",
      "2024/3/5 07:08:09",
    ],
  );
  same(
    [
      date.toLocaleDateString("en", utc),
      date.toLocaleTimeString("en", { ...utc, hour12: false }),
      new Date(NaN).toLocaleString(),
    ],
    ["3/5/2024", "07:08:09", "Invalid Date"],
  );
  same(
    ["full", "long", "medium", "short"].map((dateStyle) => date.toLocaleDateString("en-US", { ...utc, dateStyle })),
    ["Tuesday, March 5, 2024", "March 5, 2024", "Mar 5, 2024", "3/5/24"],
  );
  same(date.toLocaleDateString("en-GB", { ...utc, day: "numeric", month: "long", year: "numeric" }), "5 March 2024");
  same(
    date.toLocaleDateString("en-US", { ...utc, weekday: "short", year: "numeric", month: "short", day: "numeric" }),
    "Tue, Mar 5, 2024",
  );
  same(
    date.toLocaleString("zh-CN", {
      timeZone: "Asia/Shanghai",
      year: "numeric",
      month: "2-digit",
      day: "2-digit",
      hour: "2-digit",
      minute: "2-digit",
    }),
    "2024/03/05 15:08",
  );
  same(
    ["America/New_York", "Asia/Kolkata", "UTC"].map((timeZone) =>
      date.toLocaleTimeString("en-US", { timeZone, hour: "2-digit", minute: "2-digit", timeZoneName: "short" }),
    ),
    ["02:08 AM EST", "12:38 PM GMT+5:30", "07:08 AM UTC"],
  );
  same(new Intl.DateTimeFormat("en", { ...utc, month: "short", day: "2-digit" }).formatToParts(date), [
    { type: "month", value: "Mar" },
    { type: "literal", value: " " },
    { type: "day", value: "05" },
  ]);
});

await test("words", () => {
  same(
    [
      [-1, "day"],
      [2, "hours"],
      [0, "second"],
      [-3, "month"],
    ].map((span) => new Intl.RelativeTimeFormat("en", { numeric: "auto" }).format(...span)),
    ["yesterday", "in 2 hours", "now", "3 months ago"],
  );
  same(
    [1, 2, 11, 23].map((n) => new Intl.PluralRules("en", { type: "ordinal" }).select(n)),
    ["one", "two", "other", "few"],
  );
  same(
    [
      ["a", "b"],
      ["a", "b", "c"],
    ].map((items) => new Intl.ListFormat("en").format(items)),
    ["a and b", "a, b, and c"],
  );
  same(
    Array.from(new Intl.Segmenter().segment("é👩‍👩‍👧\ud800x"), (part) => part.index),
    [0, 1, 9, 10],
  );
});
