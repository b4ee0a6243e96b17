// Conversions between Node streams, web streams and generators.
import support = require("../support");
import duplex = require("./duplex");
import pipes = require("./pipeline");
import Readable = require("./readable");
import Writable = require("./writable");

type Done = (error?: Error | null) => void;

function report(work: Promise<unknown>, done: Done, error?: Error | null): void {
  work.then(
    () => support.nextTick(done, error),
    (failure) => support.nextTick(done, error ?? failure),
  );
}

function readableFromWeb(web: ReadableStream, options?: object): any {
  const reader = web.getReader();
  return new Readable({
    ...options,
    read() {
      reader.read().then(
        ({ value, done }) => support.nextTick(() => this.push(done ? null : value)),
        (error) => this.destroy(error),
      );
    },
    destroy: (error: Error | null, done: Done) => report(reader.cancel(error), done, error),
  });
}

function readableToWeb(stream: any): ReadableStream {
  let cancelled = false;
  return new ReadableStream({
    start(controller) {
      stream.pause().on("data", (chunk: unknown) => {
        controller.enqueue(chunk instanceof Uint8Array && !stream.readableObjectMode ? new Uint8Array(chunk) : chunk);
        if (controller.desiredSize! <= 0) stream.pause();
      });
      pipes.finished(
        stream,
        { writable: false },
        (error) => cancelled || (error ? controller.error(error) : controller.close()),
      );
    },
    pull: () => void stream.resume(),
    cancel() {
      cancelled = true;
      stream.destroy();
    },
  });
}

function writableFromWeb(web: WritableStream, options?: object): any {
  const writer = web.getWriter();
  return new Writable({
    ...options,
    write: (chunk, _encoding, done) => report(writer.write(chunk), done),
    final: (done: Done) => report(writer.close(), done),
    destroy: (error: Error | null, done: Done) => report(writer.abort(error), done, error),
  });
}

function writableToWeb(stream: any): WritableStream {
  const settling = (act: (done: Done) => void) =>
    new Promise<void>((resolve, reject) => act((error) => (error ? reject(error) : resolve())));
  return new WritableStream({
    start: (controller) => void stream.on("error", (error: Error) => controller.error(error)),
    write: (chunk) => settling((done) => stream.write(chunk, done)),
    close: () => settling((done) => stream.end(done)),
    abort: (reason) => void stream.destroy(reason),
  });
}

/** A duplex stream that writes to `input` and reads from `output`. Either may be missing. */
function join(input: any, output: any): any {
  const joined = new duplex.Duplex({
    readable: Boolean(output),
    writable: Boolean(input),
    readableObjectMode: output?.readableObjectMode,
    writableObjectMode: input?.writableObjectMode,
    read: () => output.resume(),
    write: (chunk: unknown, encoding: string, done: Done) => input.write(chunk, encoding, done),
    final: (done: Done) => input.end(done),
    destroy(error: Error | null, done: Done) {
      for (const inner of [input, output]) inner?.destroy(error);
      done(error);
    },
  });
  output
    ?.pause()
    .on("data", (chunk: unknown) => joined.push(chunk) || output.pause())
    .on("end", () => joined.push(null));
  for (const inner of [input, output]) inner?.on("error", (error: Error) => joined.destroy(error));
  return joined;
}

function duplexFrom(source: any): any {
  if (source instanceof duplex.Duplex) return source;
  if (pipes.isStream(source)) return source.write ? join(source, undefined) : join(undefined, source);
  if (typeof source === "function") {
    const input = new duplex.PassThrough({ objectMode: true });
    return join(input, readerOf(source(input)));
  }
  if (typeof source?.getWriter === "function") return join(writableFromWeb(source), undefined);
  if (source?.readable || source?.writable)
    return join(source.writable && duplexFrom(source.writable), source.readable && duplexFrom(source.readable));
  return join(undefined, readerOf(source));
}

function readerOf(source: any): unknown {
  if (typeof source?.then !== "function") return Readable.from(source);
  return Readable.from(
    (async function* () {
      const value = await source;
      if (value !== undefined) yield value;
    })(),
  );
}

function compose(...stages: unknown[]): any {
  const streams = stages.map(duplexFrom);
  if (streams.length === 1) return streams[0];
  const joined = join(
    streams[0].writable ? streams[0] : undefined,
    streams.at(-1).readable ? streams.at(-1) : undefined,
  );
  pipes.pipeline(streams, (error?: Error) => error && joined.destroy(error));
  return joined;
}

function duplexPair(options?: object): unknown[] {
  const pair: any[] = [0, 1].map(
    (index) =>
      new duplex.Duplex({
        ...options,
        read: () => held[index]?.(),
        write(chunk: unknown, _encoding: string, done: Done) {
          held[1 - index] = () => ((held[1 - index] = undefined), done());
          if (pair[1 - index].push(chunk)) held[1 - index]?.();
        },
        final: (done: Done) => (pair[1 - index].push(null), done()),
      }),
  );
  const held: ((() => void) | undefined)[] = [];
  return pair;
}

export = { compose, duplexFrom, duplexPair, join, readableFromWeb, readableToWeb, writableFromWeb, writableToWeb };
