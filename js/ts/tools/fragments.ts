// Checks an argument against a fragment of JSON Schema. Keywords that are not listed here accept any value.

interface Issue {
  message: string
  path: PropertyKey[]
}

const kind = (value: unknown) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value)
const isOfType = (value: unknown, type: string) => (type === "integer" ? Number.isInteger(value) : type === kind(value))
const isEqual = (a: any, b: any): boolean =>
  Object(a) === a && kind(a) === kind(b)
    ? Object.keys({ ...a, ...b }).every((key) => isEqual(a[key], b[key]))
    : a === b

/** For each keyword, the kind of value that it speaks of if only one, and whether a value meets it. */
const KEYWORDS: Record<string, [string | undefined, (value: any, given: any) => boolean]> = {
  type: [undefined, (value, types) => [types].flat().some((type) => isOfType(value, type))],
  enum: [undefined, (value, options) => [options].flat().some((option) => isEqual(value, option))],
  const: [undefined, isEqual],
  anyOf: [undefined, (value, options) => [options].flat().some((option) => parse(option, value).issues.length === 0)],
  minimum: ["number", (value, least) => value >= least],
  maximum: ["number", (value, most) => value <= most],
  minLength: ["string", (value, least) => [...value].length >= least],
  maxLength: ["string", (value, most) => [...value].length <= most],
  minItems: ["array", (value, least) => value.length >= least],
  maxItems: ["array", (value, most) => value.length <= most],
  required: ["object", (value, names) => !Array.isArray(names) || names.every((name) => name in value)],
}

/** The value with its defaults filled in. A fragment cannot say that it is optional, so a missing value passes. */
function parse(schema: any, given: unknown): { value: unknown; issues: Issue[] } {
  if (kind(schema) !== "object") return { value: given, issues: [] }
  if (given === undefined) return { value: structuredClone(schema.default), issues: [] }
  if (given === null && schema.nullable === true) return { value: given, issues: [] }

  const issues: Issue[] = []
  const part = (key: PropertyKey, schema: unknown, given: unknown) => {
    const parsed = parse(schema, given)
    for (const { message, path } of parsed.issues) issues.push({ message, path: [key, ...path] })
    return parsed.value
  }
  let value: any = given
  if (Array.isArray(given)) value = given.map((item, index) => (index < (schema.prefixItems?.length ?? 0) ? item : part(index, schema.items, item)))
  else if (kind(given) === "object") {
    const fields = Object.entries(schema.properties ?? {}).map(([key, field]) => [key, part(key, field, value[key])])
    value = { ...value, ...Object.fromEntries(fields.filter(([, field]) => field !== undefined)) }
  }
  for (const [keyword, [only, meets]] of Object.entries(KEYWORDS)) {
    if (schema[keyword] === undefined || (only && only !== kind(value)) || meets(value, schema[keyword])) continue
    issues.push({ message: `expected ${keyword} ${JSON.stringify(schema[keyword])}`, path: [] })
  }
  return { value, issues }
}

export = { parse }
