import support = require("../support");
import base = require("./base");
import Readable = require("./readable");
import Writable = require("./writable");

type Options = Record<string, any>;
type Done = (error?: Error | null, output?: unknown) => void;
type Both = InstanceType<typeof Readable> & InstanceType<typeof Writable>;

const adapters = () => require<typeof import("./adapters")>("./adapters");

class DuplexClass extends (Readable as unknown as new (options?: Options) => Both) {
  declare allowHalfOpen: boolean;

  constructor(options?: Options) {
    super(options);
    addWritableSide(this, options);
  }

  static from(source: unknown): unknown {
    return adapters().duplexFrom(source);
  }

  static fromWeb(
    { readable, writable }: { readable: ReadableStream; writable: WritableStream },
    options?: Options,
  ): unknown {
    return adapters().join(
      adapters().writableFromWeb(writable, options),
      adapters().readableFromWeb(readable, options),
    );
  }

  static toWeb(stream: unknown): { readable: ReadableStream; writable: WritableStream } {
    return { readable: adapters().readableToWeb(stream), writable: adapters().writableToWeb(stream) };
  }
}
base.mixIn(DuplexClass, Writable);

function addWritableSide(stream: DuplexClass, options?: Options): void {
  Writable.prepare(stream, options);
  stream.allowHalfOpen = options?.allowHalfOpen !== false;
  if (options?.readable === false) Object.assign(stream._readableState, { ended: true, endEmitted: true });
  if (options?.writable === false)
    Object.assign(stream._writableState, { ending: true, ended: true, finalCalled: true, finished: true });
}

function initDuplex(stream: DuplexClass, options?: Options): void {
  Reflect.apply(Readable, stream, [options]);
  addWritableSide(stream, options);
}

const Duplex = support.callable(DuplexClass, initDuplex);
/** The callback of a write that waits until the output has been read. */
const HELD = Symbol("held");

class TransformClass extends Duplex {
  declare [HELD]?: () => void;
  _flush?(done: Done): void;

  constructor(options?: Options) {
    super(options);
    endOutputLast(this);
  }

  _transform(_chunk: any, _encoding: string, _done: Done): void {
    throw support.coded(Error, "ERR_METHOD_NOT_IMPLEMENTED", "The _transform() method is not implemented");
  }

  _write(chunk: any, encoding: string, done: Done): void {
    const output = this._readableState;
    const before = output.length;
    this._transform(chunk, encoding, (error, value) => {
      if (error) return done(error);
      if (value !== undefined && value !== null) this.push(value);
      if (this._writableState.ended || output.length === before || output.length < output.highWaterMark) done();
      else this[HELD] = done;
    });
  }

  _read(): void {
    const held = this[HELD];
    this[HELD] = undefined;
    held?.();
  }
}

/** Flushes and ends the output after any `_final` that a subclass has. */
function endOutputLast(stream: TransformClass): void {
  const own = stream._final;
  const flush = (done: Done) => {
    const end: Done = (error, value) => {
      if (error) return done(error);
      if (value !== undefined && value !== null) stream.push(value);
      stream.push(null);
      done();
    };
    if (stream._flush) stream._flush(end);
    else end();
  };
  stream._final = own ? (done) => own.call(stream, (error) => (error ? done(error) : flush(done))) : flush;
}

function initTransform(stream: TransformClass, options?: Options): void {
  initDuplex(stream, options);
  endOutputLast(stream);
}

const Transform = support.callable(TransformClass, initTransform);

class PassThrough extends Transform {
  _transform(chunk: unknown, _encoding: string, done: Done): void {
    done(null, chunk);
  }
}

for (const [Class, value] of [
  [DuplexClass, "Duplex"],
  [TransformClass, "Transform"],
])
  Object.defineProperty(Class, "name", { value });

export = { Duplex, Transform, PassThrough: support.callable(PassThrough, initTransform) };
