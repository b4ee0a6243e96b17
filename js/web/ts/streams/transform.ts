// TransformStream, and the text and compression streams that are built on it.
import shared = require("../shared");

type Strategy = ConstructorParameters<typeof import("./queue").Queue>[0];
type Source = InstanceType<typeof import("./source").Source>;
type Transformer = {
  start?(controller: TransformStreamDefaultController): unknown;
  transform?(chunk: unknown, controller: TransformStreamDefaultController): unknown;
  flush?(controller: TransformStreamDefaultController): unknown;
  cancel?(reason: unknown): unknown;
};

class TransformStream {
  #readable: object;
  #writable: object;

  constructor(given?: Transformer | null, writableStrategy?: Strategy, readableStrategy?: Strategy) {
    // Libraries extend this class as they load, so the two halves wait until one is made.
    const readables: typeof import("./readable") = require("./readable");
    const writables: typeof import("./writable") = require("./writable");
    const transformer = given ?? {};
    const started = Promise.withResolvers<unknown>();
    let demand = Promise.withResolvers<void>();
    let ending: Promise<unknown> | undefined;

    const failWrites = (error: unknown): void => {
      sink.fail(error);
      demand.resolve();
    };
    const fail = (error: unknown): never => {
      controller.error(error);
      throw error;
    };
    /** Only the first of flush, abort and cancel reaches the transformer. */
    const end = (call: () => unknown, then: () => void): Promise<unknown> =>
      (ending ??= Promise.try(call).then(then, fail));

    const writable = new writables.WritableStream(
      {
        start: () => started.promise,
        async write(chunk) {
          while (source.open && !source.hungry && sink.state === "writable")
            await (demand = Promise.withResolvers()).promise;
          if (sink.state !== "writable") throw sink.error;
          await Promise.try(() =>
            transformer.transform ? transformer.transform(chunk, controller) : controller.enqueue(chunk),
          ).catch(fail);
        },
        close: () =>
          end(
            () => transformer.flush?.(controller),
            () => source.open && source.close(),
          ),
        abort: (reason) =>
          end(
            () => transformer.cancel?.(reason),
            () => source.fail(reason),
          ),
      },
      writableStrategy,
    );
    const readable = new readables.ReadableStream(
      {
        start: () => started.promise,
        pull: () => demand.resolve(),
        cancel: (reason) =>
          end(
            () => transformer.cancel?.(reason),
            () => failWrites(reason),
          ),
      },
      { highWaterMark: readableStrategy?.highWaterMark ?? 0, size: readableStrategy?.size },
    );
    const sink = writables.sinkOf(writable);
    const source = readables.sourceOf(readable) as Source;
    const controller = new TransformStreamDefaultController(source, failWrites);
    this.#readable = readable;
    this.#writable = writable;
    started.resolve(transformer.start?.(controller));
  }

  get readable(): object {
    return this.#readable;
  }

  get writable(): object {
    return this.#writable;
  }
}

class TransformStreamDefaultController {
  #source: Source;
  #failWrites: (error: unknown) => void;

  constructor(source: Source, failWrites: (error: unknown) => void) {
    this.#source = source;
    this.#failWrites = failWrites;
  }

  get desiredSize(): number | null {
    return this.#source.desiredSize;
  }

  enqueue(chunk?: unknown): void {
    this.#source.enqueue(chunk);
  }

  error(error?: unknown): void {
    this.#source.fail(error);
    this.#failWrites(error);
  }

  terminate(): void {
    if (this.#source.open) this.#source.close();
    this.#failWrites(new TypeError("The TransformStream has been terminated"));
  }
}

/** A transformer that passes on whatever `convert` makes of each chunk, and of the end, unless that is empty. */
function converting(convert: (chunk: unknown, last: boolean) => { length: number }): Transformer {
  const pass = (output: { length: number }, controller: TransformStreamDefaultController): unknown =>
    output.length && controller.enqueue(output);
  return {
    transform: (chunk, controller) => pass(convert(chunk, false), controller),
    flush: (controller) => pass(convert(undefined, true), controller),
  };
}

class TextEncoderStream extends TransformStream {
  readonly encoding = "utf-8";

  constructor() {
    let held = "";
    super(
      converting((chunk, last) => {
        const text = last ? held : `${held}${chunk}`;
        // The first half of a surrogate pair waits for its second.
        held = !last && /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
        return shared.utf8(text.slice(0, text.length - held.length));
      }),
    );
  }
}

class TextDecoderStream extends TransformStream {
  constructor(label?: string, options?: { fatal?: boolean; ignoreBOM?: boolean }) {
    const decoder = new TextDecoder(label as "utf-8", options);
    super(converting((chunk, last) => decoder.decode(chunk as Uint8Array, { stream: !last })));
    Object.assign(this, { encoding: decoder.encoding, fatal: decoder.fatal, ignoreBOM: decoder.ignoreBOM });
  }
}

function coding(format: string, compress: boolean): Transformer {
  if (!["gzip", "deflate", "deflate-raw", "brotli"].includes(format))
    throw shared.coded(TypeError, "ERR_INVALID_ARG_VALUE", `The compression format "${format}" is not supported`);
  const { Codec }: typeof import("../zlib/codec") = require("../zlib/codec");
  const codec = new Codec(format, compress);
  return converting((chunk, last) => (last ? codec.finish() : codec.write(shared.bytesOf(chunk))));
}

class CompressionStream extends TransformStream {
  constructor(format: string) {
    super(coding(format, true));
  }
}

class DecompressionStream extends TransformStream {
  constructor(format: string) {
    super(coding(format, false));
  }
}

const classes = {
  TransformStream,
  TransformStreamDefaultController,
  TextEncoderStream,
  TextDecoderStream,
  CompressionStream,
  DecompressionStream,
};
for (const type of Object.values(classes)) shared.webInterface<object>(type);

export = classes;
