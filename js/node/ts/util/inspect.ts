// `util.inspect`, in Node's layout. It writes no colours.
import types = require("./types");

interface Options {
  depth: number | null;
  breakLength: number;
  compact: boolean | number;
  maxArrayLength: number | null;
  maxStringLength: number | null;
  showHidden: boolean;
  sorted: boolean;
  customInspect: boolean;
  colors: boolean;
}

interface Walk extends Options {
  parents: object[];
  /** Objects that contain themselves, by the number that marks them. */
  cycles: object[];
  /** The level of the object that was opened last. */
  deepest: number;
}

const custom = Symbol.for("nodejs.util.inspect.custom");
const defaultOptions: Options = {
  depth: 2,
  breakLength: 80,
  compact: 3,
  maxArrayLength: 100,
  maxStringLength: 10000,
  showHidden: false,
  sorted: false,
  customInspect: true,
  colors: false,
};

function inspect(value: unknown, options?: Partial<Options> | boolean, depth?: number | null): string {
  const given = typeof options === "object" ? options : { showHidden: Boolean(options), depth };
  const walk: Walk = { ...defaultOptions, ...given, parents: [], cycles: [], deepest: 0 };
  if (walk.depth === undefined) walk.depth = defaultOptions.depth;
  return show(value, walk);
}

function show(value: any, walk: Walk): string {
  if (value === null || (typeof value !== "object" && typeof value !== "function")) return primitive(value, walk);
  const left = (walk.depth ?? Infinity) - walk.parents.length;
  if (walk.customInspect && typeof value[custom] === "function" && value.constructor?.prototype !== value) {
    const result = value[custom](left, { ...walk, depth: left, stylize: (text: string) => text }, inspect);
    if (result !== value) return typeof result === "string" ? result : show(result, walk);
  }
  if (walk.parents.includes(value)) return `[Circular *${walk.cycles.indexOf(value) + 1 || walk.cycles.push(value)}]`;
  const text = object(value, walk, left < 0);
  return walk.cycles.includes(value) ? `<ref *${walk.cycles.indexOf(value) + 1}> ${text}` : text;
}

function primitive(value: unknown, walk: Walk): string {
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value !== "string") return Object.is(value, -0) ? "-0" : String(value);
  const over = value.length - (walk.maxStringLength ?? Infinity);
  return over > 0 ? `${quote(value.slice(0, -over))}... ${more(over, "character")}` : quote(value);
}

function quote(text: string): string {
  const mark = ["'", '"', "`"].find((each) => !text.includes(each)) ?? "'";
  const body = JSON.stringify(text)
    .slice(1, -1)
    .replace(/\\(?:u00(..)|(.))/g, (whole, hex, char) =>
      hex ? `\\x${hex.toUpperCase()}` : char === '"' ? char : whole,
    );
  return mark + body.replaceAll(mark, `\\${mark}`) + mark;
}

function more(count: number, noun: string): string {
  return `${count} more ${noun}${count > 1 ? "s" : ""}`;
}

function className(value: object): string | undefined {
  for (let each = Object.getPrototypeOf(value); each; each = Object.getPrototypeOf(each)) {
    const name = Object.getOwnPropertyDescriptor(each, "constructor")?.value?.name;
    if (name) return String(name);
  }
  return undefined;
}

/** The text of values that are shown bare, unless they have properties. */
function summary(value: any, name: string | undefined, walk: Walk): string | undefined {
  if (typeof value === "function") {
    if (!/^class\b/.test(Function.prototype.toString.call(value)))
      return `[${name ?? "Function"}${value.name ? `: ${value.name}` : " (anonymous)"}]`;
    const parent = Object.getPrototypeOf(value)?.name;
    return `[class ${value.name || "(anonymous)"}${parent ? ` extends ${parent}` : ""}]`;
  }
  if (value instanceof Error) {
    const head = Error.prototype.toString.call(value);
    const stack = String(value.stack ?? "").trimEnd();
    if (!stack.includes("\n") && !stack.includes(" at ")) return `[${stack || head}]`;
    return /^\s+at /.test(stack) ? `${head}\n${stack}` : stack;
  }
  if (types.isDate(value)) return Number.isNaN(value.getTime()) ? "Invalid Date" : value.toISOString();
  if (types.isRegExp(value)) return String(value);
  if (types.isBoxedPrimitive(value)) return `[${name}: ${primitive(value.valueOf(), walk)}]`;
  return undefined;
}

function object(value: any, walk: Walk, tooDeep: boolean): string {
  const name = className(value);
  const list = Array.isArray(value) || types.isTypedArray(value);
  const size = list ? value.length : types.isMap(value) || types.isSet(value) ? value.size : undefined;
  const keys = Reflect.ownKeys(value).filter(
    (key) =>
      (walk.showHidden ||
        Object.prototype.propertyIsEnumerable.call(value, key) ||
        (value instanceof Error && (key === "cause" || key === "errors"))) &&
      !((list || types.isStringObject(value)) && typeof key === "string" && /^\d+$/.test(key)),
  );
  const bare = summary(value, name, walk);
  if (bare !== undefined && keys.length === 0) return bare;

  const tag = value[Symbol.toStringTag];
  const label =
    (name ?? "[Object: null prototype]") +
    (size === undefined ? "" : `(${size})`) +
    (typeof tag === "string" && tag !== name ? ` [${tag}]` : "");
  const prefix = bare ?? (label === "Object" || label === `Array(${size})` ? "" : label);
  const [open, close] = [(prefix && `${prefix} `) + (list ? "[" : "{"), list ? "]" : "}"];
  if (tooDeep && (size || keys.length > 0)) return name ? `[${name}]` : label;

  const level = walk.parents.length;
  if (size || keys.length > 0) walk.deepest = level;
  walk.parents.push(value);
  const properties = keys.map((key) => property(value, key, walk));
  const parts = [...items(value, list, walk), ...(walk.sorted ? properties.toSorted() : properties)];
  walk.parents.pop();
  if (parts.length === 0) return open + close;

  const lines = list && walk.compact && parts.length > 6 ? columns(parts, value, level, walk) : parts;
  const width = parts.reduce((sum, part) => sum + part.length + 2, open.length + level * 2 + 10);
  const shallow = walk.compact === true || walk.deepest - level < Number(walk.compact);
  if (
    lines === parts &&
    shallow &&
    width <= walk.breakLength &&
    ![open, ...parts].some((part) => part.includes("\n"))
  ) {
    return `${open} ${parts.join(", ")} ${close}`;
  }
  return `${open}\n  ${lines.join(",\n").replaceAll("\n", "\n  ")}\n${close}`;
}

function items(value: any, list: boolean, walk: Walk): string[] {
  if (types.isMap(value))
    return Array.from(value as Map<unknown, unknown>, ([key, item]) => `${show(key, walk)} => ${show(item, walk)}`);
  if (types.isSet(value)) return Array.from(value, (item) => show(item, walk));
  if (types.isWeakMap(value) || types.isWeakSet(value)) return ["<items unknown>"];
  if (types.isAnyArrayBuffer(value)) return [`byteLength: ${value.byteLength}`];
  if (!list) return [];
  const shown: string[] = [];
  let index = 0;
  while (index < value.length && shown.length < (walk.maxArrayLength ?? Infinity)) {
    const start = index;
    while (index < value.length && !(index in value)) index++;
    shown.push(
      index > start ? `<${index - start} empty item${index - start > 1 ? "s" : ""}>` : show(value[index++], walk),
    );
  }
  return index < value.length ? [...shown, `... ${more(value.length - index, "item")}`] : shown;
}

function property(owner: object, key: string | symbol, walk: Walk): string {
  const { value, get, set, enumerable } = Object.getOwnPropertyDescriptor(owner, key)!;
  const name =
    typeof key === "symbol" || !enumerable ? `[${String(key)}]` : /^[a-z_]\w*$/i.test(key) ? key : quote(key);
  return `${name}: ${get || set ? `[${[get && "Getter", set && "Setter"].filter(Boolean).join("/")}]` : show(value, walk)}`;
}

/** Lays the short items of a long list out in a roughly square grid. */
function columns(parts: string[], list: ArrayLike<unknown>, level: number, walk: Walk): string[] {
  const widest = parts.reduce((most, part) => Math.max(most, part.length), 0) + 2;
  const count = Math.min(
    Math.round(Math.sqrt(2.5 * parts.length * Math.max(widest - 3, 1)) / Math.max(widest - 3, 1)),
    Math.floor((walk.breakLength - level * 2) / widest),
    12,
  );
  if (count < 3 || parts.some((part) => part.includes("\n"))) return parts;
  const align = (part: string, i: number, row: string[]) =>
    typeof list[0] === "number"
      ? part.padStart(widest - 2)
      : i === 0
        ? part
        : " ".repeat(widest - 2 - row[i - 1].length) + part;
  return Array.from({ length: Math.ceil(parts.length / count) }, (_, row) =>
    parts
      .slice(row * count, (row + 1) * count)
      .map(align)
      .join(", "),
  );
}

const colors: Record<string, [number, number]> = {
  reset: [0, 0],
  bold: [1, 22],
  dim: [2, 22],
  italic: [3, 23],
  underline: [4, 24],
  blink: [5, 25],
  inverse: [7, 27],
  hidden: [8, 28],
  strikethrough: [9, 29],
  gray: [90, 39],
  grey: [90, 39],
  bgGray: [100, 49],
};
for (const [i, name] of ["Black", "Red", "Green", "Yellow", "Blue", "Magenta", "Cyan", "White"].entries()) {
  const plain = name.toLowerCase();
  Object.assign(colors, {
    [plain]: [30 + i, 39],
    [`${plain}Bright`]: [90 + i, 39],
    [`bg${name}`]: [40 + i, 49],
    [`bg${name}Bright`]: [100 + i, 49],
  });
}

export = Object.assign(inspect, { custom, defaultOptions, colors, styles: {} });
