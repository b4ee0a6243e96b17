// WebAssembly. Rust knows each function, memory, table and global by its number in a machine.
import host = require("plugfold:host");
import shared = require("./shared");

type Type = { kind: "function" | "memory" | "table" | "global"; params: string[]; results: string[] };
type Callable = (...args: unknown[]) => unknown;
type Place = { machine: Machine; id: number; type: string };
type Limits = { initial?: number; maximum?: number };
type Imports = Record<string, Record<string, unknown>>;

const ops = host.native<{
  validate(bytes: Uint8Array): boolean;
  compile(bytes: Uint8Array): object;
  imports(module: object): { module: string; name: string; type: Type }[];
  exports(module: object): { name: string; type: Type }[];
  customSections(module: object, name: string): Uint8Array[];
  machine(): object;
  instantiate(machine: Machine, module: object, imports: number[]): [name: string, id: number][];
  describe(machine: Machine, id: number): Type;
  import(machine: Machine, params: string[], results: string[]): number;
  memory(machine: Machine, initial: number, maximum: number | undefined): number;
  table(machine: Machine, functions: boolean, initial: number, maximum: number | undefined): number;
  global(machine: Machine, type: string, mutable: boolean, value: unknown): number;
  call(machine: Machine, id: number, args: unknown[]): unknown[];
  get(machine: Machine, id: number, index: number): unknown;
  set(machine: Machine, id: number, index: number, type: string, value: unknown): void;
  grow(machine: Machine, id: number, by: number): number;
  buffer(machine: Machine, id: number): ArrayBuffer;
}>("wasm");

class CompileError extends Error {}
class LinkError extends Error {}
class RuntimeError extends Error {}
const errors = { CompileError, LinkError, RuntimeError };
for (const type of Object.values(errors)) type.prototype.name = type.name;

/** Rust names the class that an error should have. */
function classified(error: unknown): unknown {
  const type = error instanceof Error && errors[Reflect.get(error, "wasm") as keyof typeof errors];
  return type ? new type(error.message) : error;
}

function classifying<T>(run: () => T): T {
  try {
    return run();
  } catch (error) {
    throw classified(error);
  }
}

const modules = new WeakMap<object, object>();
const places = new WeakMap<object, Place>();

function placeOf(item: unknown): Place {
  const place = places.get(item as object);
  if (!place) throw new TypeError("The value is not a WebAssembly object");
  return place;
}

/** Objects that can be linked together. An instance has its own unless it imports one, and is freed with it. */
class Machine {
  /** Where objects that are made on their own go, until an instance imports them. */
  static open?: Machine;

  readonly native = ops.machine();
  readonly lent: [memory: number, buffer: ArrayBuffer][] = [];
  #objects = new Map<number, object>();
  #imports = new Map<number, [Callable, Type]>();
  #references: unknown[] = [];
  #numbers = new Map<unknown, number>();

  invoke = (id: number, args: unknown[]): unknown[] => {
    const [callee, { params, results }] = this.#imports.get(id) as [Callable, Type];
    const returned = callee(...args.map((arg, index) => this.outward(arg, params[index])));
    const all = results.length > 1 ? [...(returned as Iterable<unknown>)] : [returned];
    return results.map((type, index) => this.inward(all[index], type));
  };

  import(callee: Callable, type: Type): number {
    const id = ops.import(this, type.params, type.results);
    this.#imports.set(id, [callee, type]);
    return id;
  }

  register<T extends object>(object: T, id: number, type = ""): T {
    this.#objects.set(id, object);
    places.set(object, { machine: this, id, type });
    return object;
  }

  object(id: number): object {
    const known = this.#objects.get(id);
    if (known) return known;
    const type = ops.describe(this, id);
    const made =
      type.kind === "function"
        ? this.#function(id, type)
        : Object.create({ memory: Memory, table: Table, global: Global }[type.kind].prototype);
    return this.register(made, id, type.results[0]);
  }

  inward(value: unknown, type?: string): unknown {
    if (type !== "anyfunc" && type !== "externref") return value;
    if (value === null) return undefined;
    if (type === "externref") {
      if (!this.#numbers.has(value)) this.#numbers.set(value, this.#references.push(value) - 1);
      return this.#numbers.get(value);
    }
    const { machine, id } = placeOf(value);
    return machine === this ? id : this.import(value as Callable, ops.describe(machine, id));
  }

  outward(value: unknown, type?: string): unknown {
    if (type !== "anyfunc" && type !== "externref") return value;
    if (value === undefined) return null;
    return type === "externref" ? this.#references[value as number] : this.object(value as number);
  }

  #function(id: number, { params, results }: Type): Callable {
    const callee = this.#imports.get(id)?.[0];
    const call = (...args: unknown[]): unknown => {
      if (callee) return callee(...args);
      const given = params.map((type, index) => this.inward(args[index], type));
      const values = classifying(() => ops.call(this, id, given)).map((value, index) =>
        this.outward(value, results[index]),
      );
      return values.length > 1 ? values : values[0];
    };
    return Object.defineProperty(call, "length", { value: params.length });
  }
}

function nativeOf(module: unknown): object {
  const native = modules.get(module as object);
  if (!native) throw shared.wrongType("module", "a WebAssembly.Module", module);
  return native;
}

class Module {
  constructor(bytes: unknown) {
    modules.set(
      this,
      classifying(() => ops.compile(shared.view(bytes, "bytes"))),
    );
  }

  static imports(module: Module): object[] {
    return ops.imports(nativeOf(module)).map(({ type, ...names }) => ({ ...names, kind: type.kind }));
  }

  static exports(module: Module): object[] {
    return ops.exports(nativeOf(module)).map(({ name, type }) => ({ name, kind: type.kind }));
  }

  static customSections(module: Module, name: string): ArrayBufferLike[] {
    return ops.customSections(nativeOf(module), name).map((section) => section.buffer);
  }
}

class Instance {
  readonly exports: Record<string, unknown>;

  constructor(module: Module, imports?: Imports) {
    const wanted = ops.imports(nativeOf(module)).map(({ module: from, name, type }) => {
      const source = imports?.[from];
      if (!source) throw new TypeError(`The import object has no module "${from}"`);
      return { label: `"${from}" "${name}"`, type, value: source[name] };
    });
    const machine = wanted
      .map(({ type, value }) => type.kind !== "function" && places.get(value as object))
      .find((place) => place) || { machine: new Machine() };
    const owner = machine.machine;
    if (owner === Machine.open) Machine.open = undefined;
    const ids = wanted.map(({ label, type, value }) => {
      const place = places.get(value as object);
      if (place?.machine === owner) return place.id;
      if (type.kind === "function" && typeof value === "function") return owner.import(value as Callable, type);
      if (place)
        throw new LinkError(
          `The import ${label} belongs to another instance than the first imported object, which is not supported`,
        );
      if (type.kind !== "global" || value === undefined)
        throw new LinkError(`The import ${label} must be a ${type.kind}`);
      return ops.global(owner, `${type.results[0]}`, false, owner.inward(value, type.results[0]));
    });
    const exports = classifying(() => ops.instantiate(owner, nativeOf(module), ids)).map(([name, id]) => [
      name,
      owner.object(id),
    ]);
    this.exports = Object.freeze(Object.setPrototypeOf(Object.fromEntries(exports), null));
  }
}

class Memory {
  constructor({ initial = 0, maximum, shared: isShared }: Limits & { shared?: boolean }) {
    if (isShared) host.unsupported("A shared WebAssembly.Memory")();
    const machine = (Machine.open ??= new Machine());
    machine.register(this, ops.memory(machine, initial, maximum));
  }

  get buffer(): ArrayBuffer {
    const { machine, id } = placeOf(this);
    const known = machine.lent.find(([memory]) => memory === id);
    if (known) return known[1];
    // A buffer that took these bytes over would outlive them.
    const pinned = { value: host.unsupported("Transferring the buffer of a WebAssembly.Memory") };
    return Object.defineProperties(ops.buffer(machine, id), { transfer: pinned, transferToFixedLength: pinned });
  }

  grow(pages: number): number {
    const { machine, id } = placeOf(this);
    return ops.grow(machine, id, pages);
  }
}

function read(item: object, index: number): unknown {
  const { machine, id, type } = placeOf(item);
  return machine.outward(ops.get(machine, id, index), type);
}

function write(item: object, index: number, value: unknown): void {
  const { machine, id, type } = placeOf(item);
  ops.set(machine, id, index, type, machine.inward(type === "anyfunc" ? (value ?? null) : value, type));
}

class Table {
  constructor({ element, initial = 0, maximum }: Limits & { element: string }, value?: unknown) {
    const machine = (Machine.open ??= new Machine());
    const type = element === "externref" ? element : "anyfunc";
    machine.register(this, ops.table(machine, type === "anyfunc", 0, maximum), type).grow(initial, value);
  }

  get length(): number {
    return this.grow(0);
  }

  get(index: number): unknown {
    return read(this, index);
  }

  set(index: number, value?: unknown): void {
    write(this, index, value);
  }

  grow(count: number, value?: unknown): number {
    const { machine, id, type } = placeOf(this);
    const start = ops.grow(machine, id, count);
    if (value || type === "externref")
      for (let index = start; index < start + count; index++) write(this, index, value);
    return start;
  }
}

class Global {
  constructor(
    { value: type, mutable }: { value: string; mutable?: boolean },
    value: unknown = { i32: 0, i64: 0n, f32: 0, f64: 0 }[type] ?? null,
  ) {
    const machine = (Machine.open ??= new Machine());
    machine.register(this, ops.global(machine, type, Boolean(mutable), machine.inward(value, type)), type);
  }

  get value(): unknown {
    return read(this, 0);
  }

  set value(value: unknown) {
    write(this, 0, value);
  }

  valueOf(): unknown {
    return this.value;
  }
}

async function instantiate(source: unknown, imports?: Imports): Promise<object> {
  if (source instanceof Module) return new Instance(source, imports);
  const module = new Module(source);
  return { module, instance: new Instance(module, imports) };
}

for (const type of [Module, Instance, Memory, Table, Global])
  Object.defineProperty(type.prototype, Symbol.toStringTag, { value: `WebAssembly.${type.name}` });

export = {
  WebAssembly: {
    ...errors,
    ...shared.lacking("WebAssembly", "Tag Exception"),
    Module,
    Instance,
    Memory,
    Table,
    Global,
    instantiate,
    validate: (bytes: unknown) => ops.validate(shared.view(bytes, "bytes")),
    compile: async (bytes: unknown) => new Module(bytes),
    compileStreaming: async (response: Response | Promise<Response>) => new Module(await (await response).bytes()),
    instantiateStreaming: async (response: Response | Promise<Response>, imports?: Imports) =>
      instantiate(await (await response).bytes(), imports),
    [Symbol.toStringTag]: "WebAssembly",
  },
};
