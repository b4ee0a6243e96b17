// `util.parseArgs`.
import support = require("../support");

type Options = Record<string, { type: "string" | "boolean"; short?: string; multiple?: boolean; default?: unknown }>;

interface Config {
  args?: string[];
  options?: Options;
  strict?: boolean;
  allowPositionals?: boolean;
  allowNegative?: boolean;
  tokens?: boolean;
}

type Token =
  | { kind: "option"; name: string; rawName: string; index: number; value?: string; inlineValue?: boolean }
  | { kind: "positional"; index: number; value: string }
  | { kind: "option-terminator"; index: number };

function tokenize(args: string[], options: Options): Token[] {
  const tokens: Token[] = [];
  let ended = false;
  for (let next = 0; next < args.length;) {
    const index = next++;
    const arg = args[index];
    const option = (name: string, rawName: string, inline?: string) => {
      const value = inline ?? (options[name]?.type === "string" ? args[next++] : undefined);
      tokens.push({
        kind: "option",
        name,
        rawName,
        index,
        value,
        inlineValue: value === undefined ? undefined : inline !== undefined,
      });
    };
    if (ended || !/^-./.test(arg)) tokens.push({ kind: "positional", index, value: arg });
    else if (arg === "--") ended = tokens.push({ kind: "option-terminator", index }) > 0;
    else if (arg.startsWith("--")) {
      const [, name, inline] = /^--(.[^=]*)(?:=(.*))?$/s.exec(arg)!;
      option(name, `--${name}`, inline);
    } else {
      for (let at = 1; at < arg.length; at++) {
        const name = Object.keys(options).find((each) => options[each].short === arg[at]) ?? arg[at];
        const takesRest = options[name]?.type === "string";
        option(name, `-${arg[at]}`, (takesRest && arg.slice(at + 1)) || undefined);
        if (takesRest) break;
      }
    }
  }
  return tokens;
}

function refuse(code: string, message: string): never {
  throw support.coded(TypeError, `ERR_PARSE_ARGS_${code}`, message);
}

function parseArgs(config: Config = {}) {
  const { args = process.argv.slice(2), strict = true, allowPositionals = !strict } = config;
  const options: Options = Object.assign(Object.create(null), config.options);
  const tokens = tokenize(args, options);
  const values: Record<string, any> = Object.create(null);
  const positionals: string[] = [];
  for (const token of tokens) {
    if (token.kind === "positional") {
      if (!allowPositionals)
        refuse(
          "UNEXPECTED_POSITIONAL",
          `Unexpected argument '${token.value}'. This command does not take positional arguments`,
        );
      positionals.push(token.value);
    }
    if (token.kind !== "option") continue;
    const negated = config.allowNegative && token.name.startsWith("no-") && token.value === undefined;
    if (negated) token.name = token.name.slice(3);
    const { name, rawName, value } = token;
    const known = options[name];
    if (strict && !known) refuse("UNKNOWN_OPTION", `Unknown option '${rawName}'`);
    if (strict && known.type === "boolean" && value !== undefined)
      refuse("INVALID_OPTION_VALUE", `Option '${rawName}' does not take an argument`);
    if (strict && known.type === "string" && (value === undefined || (!token.inlineValue && /^-./.test(value)))) {
      refuse("INVALID_OPTION_VALUE", `Option '${rawName} <value>' argument missing`);
    }
    if (known?.multiple) (values[name] ??= []).push(value ?? !negated);
    else values[name] = value ?? !negated;
  }
  for (const [name, option] of Object.entries(options))
    if (option.default !== undefined) values[name] ??= option.default;
  return config.tokens ? { values, positionals, tokens } : { values, positionals };
}

export = parseArgs;
