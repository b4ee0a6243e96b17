// The `Intl` global. Each class loads when it is first used, and can be called without `new`.
import shared = require("../shared");
import locales = require("./locales");

const from = (file: string, names: string[]): object =>
  Object.fromEntries(names.map((name) => [name, shared.deferredClass(() => require(file)[name])]));

export = {
  Intl: {
    ...from("./collator", ["Collator"]),
    ...from("./dates", ["DateTimeFormat"]),
    ...from("./numbers", ["NumberFormat"]),
    ...from("./words", ["ListFormat", "Locale", "PluralRules", "RelativeTimeFormat", "Segmenter"]),
    ...shared.lacking("Intl", "DisplayNames DurationFormat supportedValuesOf"),
    getCanonicalLocales: locales.canonical,
    [Symbol.toStringTag]: "Intl",
  },
};
