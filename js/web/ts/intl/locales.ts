// Choosing a locale, and what the formatters have in common.
import host = require("plugfold:host");

type Part = { type: string; value: string };

const ops = host.native<{ canonical(tag: string): string }>("intl");

const DEFAULT = "en-US";

function canonical(locales: unknown): string[] {
  if (locales === undefined) return [];
  return [...new Set((Array.isArray(locales) ? locales : [locales]).map((tag) => ops.canonical(`${tag}`)))];
}

/** The entry for a tag's language and region, else for its language. */
function entry<T>(table: Record<string, T>, tag: string): T | undefined {
  const [language = "", ...rest] = tag.split("-");
  return table[`${language}-${rest.find((part) => /^[A-Z]{2}$/.test(part))}`] ?? table[language];
}

/** The first wanted locale that `table` has. As the standard prescribes, the default serves if there is none. */
function choose<T>(locales: unknown, table: Record<string, T>): [tag: string, data: T] {
  const tag = canonical(locales).find((wanted) => entry(table, wanted)) ?? DEFAULT;
  return [tag, entry(table, tag) as T];
}

/** The static `supportedLocalesOf` of a formatter whose data is `table`. */
const supportedIn =
  (table: Record<string, unknown>) =>
  (locales: unknown): string[] =>
    canonical(locales).filter((tag) => entry(table, tag));

const joined = (parts: Part[]): string => parts.map((part) => part.value).join("");

export = { DEFAULT, ENGLISH: { en: true }, canonical, choose, supportedIn, joined };
