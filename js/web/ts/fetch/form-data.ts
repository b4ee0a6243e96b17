// FormData, and its two encodings.
import host = require("plugfold:host");
import shared = require("../shared");

type Entry = [name: string, value: string | File];
type Part = { name: string; filename?: string; type?: string; data: Uint8Array };

function entry(name: unknown, value: unknown, filename?: string): Entry {
  if (typeof value !== "object" || !(value instanceof Blob)) return [`${name}`, `${value}`];
  if (value instanceof File && filename === undefined) return [`${name}`, value];
  return [`${name}`, new File([value], filename ?? Reflect.get(value, "name") ?? "blob", { type: value.type })];
}

class FormData {
  #entries: Entry[] = [];

  append(name: unknown, value: unknown, filename?: string): void {
    this.#entries.push(entry(name, value, filename));
  }

  set(name: unknown, value: unknown, filename?: string): void {
    const first = this.#entries.findIndex(([known]) => known === `${name}`);
    this.delete(name);
    this.#entries.splice(first < 0 ? Infinity : first, 0, entry(name, value, filename));
  }

  get(name: unknown): string | File | null {
    return this.getAll(name)[0] ?? null;
  }

  getAll(name: unknown): (string | File)[] {
    return this.#entries.filter(([known]) => known === `${name}`).map(([, value]) => value);
  }

  has(name: unknown): boolean {
    return this.get(name) !== null;
  }

  delete(name: unknown): void {
    this.#entries = this.#entries.filter(([known]) => known !== `${name}`);
  }

  *entries(): Generator<Entry> {
    for (const [name, value] of this.#entries) yield [name, value];
  }
}

/** The multipart encoding of a form, and its content type. */
function encode(form: FormData): [Blob, string] {
  const boundary = `----formdata-${crypto.randomUUID()}`;
  const quoted = (text: string): string => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;
  const parts = [...form.entries()].flatMap(([name, value]) => {
    const head = `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(name)}`;
    if (typeof value === "string") return [`${head}\r\n\r\n${value.replace(/\r\n|[\r\n]/g, "\r\n")}\r\n`];
    return [
      `${head}; filename=${quoted(value.name)}\r\nContent-Type: ${value.type || "application/octet-stream"}\r\n\r\n`,
      value,
      "\r\n",
    ];
  });
  return [new Blob([...parts, `--${boundary}--\r\n`]), `multipart/form-data; boundary=${boundary}`];
}

function decode(bytes: Uint8Array, contentType: string): FormData {
  const form = new FormData();
  if (/^application\/x-www-form-urlencoded/i.test(contentType)) {
    for (const [name, value] of new URLSearchParams(shared.fromUtf8(bytes))) form.append(name, value);
    return form;
  }
  for (const { name, filename, type, data } of host
    .native<{ parse(bytes: Uint8Array, contentType: string): Part[] }>("multipart")
    .parse(bytes, contentType)) {
    form.append(
      name,
      filename === undefined ? shared.fromUtf8(data) : new File([data as Uint8Array<ArrayBuffer>], filename, { type }),
    );
  }
  return form;
}

shared.pairInterface(FormData);

export = { FormData, encode, decode };
