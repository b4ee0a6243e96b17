// The `args` of a tool as JSON Schema, and as a function that checks a call against them.

import fragments = require("./fragments")

type Json = Record<string, unknown>

interface Issue {
  message: string
  path?: readonly (PropertyKey | { key: PropertyKey })[]
}

interface ZodType {
  description?: string
  meta?(): Json | undefined
  safeParseAsync(value: unknown): Promise<{ success: true; data: Json } | { success: false; error: { issues: Issue[] } }>
}

/** The part of zod 4 that is used here. */
interface Zod {
  object(shape: Json): ZodType
  toJSONSchema(schema: ZodType, options: object): Json & { properties: Json }
}

/** A type of another library, zod 3 among them, that follows the Standard Schema interface. */
interface StandardType {
  description?: string
  isOptional?(): boolean
  "~standard": {
    validate(value: unknown): Promise<{ value?: unknown; issues?: Issue[] }>
    jsonSchema?: { input(options: { target: string }): Json }
  }
}

interface Schema {
  parameters: Json
  parse(args: Json): Promise<Json>
  /** What about these `args` OpenCode does not accept. */
  caveat?: string
}

const has = (value: unknown, key: string): boolean => Object(value) === value && key in (value as object)
const isZod = (value: unknown): value is ZodType => has(value, "_zod")
const isStandard = (value: unknown): value is StandardType => has(value, "~standard")

/** `loadZod` is called only if an argument is a zod type, since zod costs more than all the rest. */
function compile(declared: unknown, loadZod: () => Zod): Schema {
  if (isStandard(declared)) {
    if (!has(declared, "shape")) throw new TypeError("args must be an object with one type for each argument")
    const schema = compile((declared as unknown as { shape: Json }).shape, loadZod)
    return { ...schema, caveat: "its args are a z.object(), where OpenCode needs the plain object inside it" }
  }
  const entries = Object.entries(declared ?? {})
  const typed = entries.filter(([, type]) => isZod(type))
  const others = entries.filter(([, type]) => !isZod(type))
  const own = typed.length > 0 ? fromZod(Object.fromEntries(typed), loadZod()) : empty()
  if (others.length === 0) return own

  const properties = { ...(own.parameters.properties as Json), ...Object.fromEntries(others.map(fragment)) }
  const isRequired = ([name, type]: [string, unknown]) =>
    isZod(type)
      ? (own.parameters.required as string[] | undefined)?.includes(name)
      : !(isStandard(type) && type.isOptional?.())
  const foreign = others.some(([, type]) => isStandard(type))
  return {
    parameters: {
      ...(typed.length > 0 ? own.parameters : { type: "object" }),
      properties: Object.fromEntries(entries.map(([name]) => [name, properties[name]])),
      required: entries.filter(isRequired).map(([name]) => name),
    },
    async parse(args) {
      const parsed = { ...args, ...(await own.parse(args)) }
      for (const [name, type] of others) {
        const checked = isStandard(type) ? type["~standard"].validate(args[name]) : fragments.parse(type, args[name])
        const { value, issues } = await checked
        if (issues?.length) throw invalid(issues.map(({ message, path = [] }) => ({ message, path: [name, ...path] })))
        if (value !== undefined) parsed[name] = value
      }
      return parsed
    },
    caveat: foreign
      ? "its args have types that are not zod 4, so the model may not be told their shape; use tool.schema"
      : typed.length > 0
        ? "its args mix zod types with JSON Schema, which OpenCode garbles"
        : undefined,
  }
}

function empty(): Schema {
  const parameters = { $schema: "https://json-schema.org/draft/2020-12/schema", type: "object", properties: {} }
  return { parameters, parse: async () => ({}) }
}

function fromZod(shape: Json, zod: Zod): Schema {
  const object = zod.object(shape)
  // A plugin that bundles zod keeps its descriptions in its own copy's registry, so each type is asked itself.
  const metadata = { get: (type: ZodType) => type.meta?.() }
  return {
    parameters: zod.toJSONSchema(object, { io: "input", metadata }),
    async parse(args) {
      const result = await object.safeParseAsync(args)
      if (!result.success) throw invalid(result.error.issues)
      return result.data
    },
  }
}

function fragment([name, type]: [string, unknown]): [string, unknown] {
  if (isStandard(type)) {
    const { $schema: _, ...schema } = type["~standard"].jsonSchema?.input({ target: "draft-2020-12" }) ?? {}
    return [name, { description: type.description, ...schema }]
  }
  if (typeof type === "boolean" || (typeof type === "object" && type !== null && !Array.isArray(type))) return [name, type]
  throw new TypeError(`the argument "${name}" is neither a zod type nor a JSON Schema`)
}

function invalid(issues: Issue[]): Error {
  const line = ({ message, path = [] }: Issue) => {
    const name = path.map((step) => String(typeof step === "object" ? step.key : step)).join(".")
    return name ? `${name}: ${message}` : message
  }
  return new Error(`invalid arguments: ${issues.map(line).join("; ")}`)
}

export = { compile }
