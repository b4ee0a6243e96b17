// `util.format`. Plain text, the usual case, does not load the inspector.

function inspect(value: unknown, options: object): string {
  return require<typeof import("./inspect")>("./inspect")(value, options);
}

function numeric(value: unknown, convert: (value: any) => number): string {
  if (typeof value === "bigint") return `${value}n`;
  const number = typeof value === "symbol" ? NaN : convert(value);
  return Object.is(number, -0) ? "-0" : String(number);
}

function text(value: any, options: object): string {
  if (typeof value === "number" || typeof value === "bigint") return numeric(value, Number);
  const builtIn =
    typeof value === "object" &&
    value !== null &&
    (!value.toString || String(value.toString).includes("[native code]"));
  return builtIn ? inspect(value, { ...options, depth: 0 }) : String(value);
}

function json(value: unknown): string {
  try {
    return String(JSON.stringify(value));
  } catch (error) {
    if (/circular/i.test(String(error))) return "[Circular]";
    throw error;
  }
}

const SPECIFIERS: Record<string, (value: unknown, options: object) => string> = {
  s: text,
  d: (value) => numeric(value, Number),
  i: (value) => numeric(value, parseInt),
  f: (value) => numeric(value, parseFloat),
  j: json,
  o: (value, options) => inspect(value, { ...options, depth: 4 }),
  O: inspect,
  c: () => "",
};

function format(options: object, args: unknown[]): string {
  const rest = [...args];
  const parts: string[] = [];
  if (typeof rest[0] === "string" && rest.length > 1) {
    const fill = (whole: string, letter: string) =>
      letter === "%" ? "%" : rest.length > 0 ? SPECIFIERS[letter](rest.shift(), options) : whole;
    parts.push((rest.shift() as string).replace(/%([sdifjoOc%])/g, fill));
  }
  for (const value of rest) parts.push(typeof value === "string" ? value : inspect(value, options));
  return parts.join(" ");
}

export = format;
