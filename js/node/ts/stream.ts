import buffers = require("./buffer/class");
import base = require("./stream/base");
import duplex = require("./stream/duplex");
import pipes = require("./stream/pipeline");
import Readable = require("./stream/readable");
import Writable = require("./stream/writable");
import support = require("./support");

const adapters = () => require<typeof import("./stream/adapters")>("./stream/adapters");
const kind = (objectMode: boolean) => (objectMode ? "objects" : "bytes");

export = Object.assign(base.Base, duplex, {
  Readable,
  Writable,
  Stream: base.Base,
  addAbortSignal: base.addAbortSignal,
  compose: (...stages: unknown[]) => adapters().compose(...stages),
  duplexPair: (options?: object) => adapters().duplexPair(options),
  destroy: (stream: { destroy(error: Error): void }, error?: Error) => stream.destroy(error ?? support.abortError()),
  eos: pipes.finished,
  finished: pipes.finished,
  pipeline: pipes.pipeline,
  promises: pipes.promises,
  getDefaultHighWaterMark: (objectMode: boolean) => base.highWaterMarks[kind(objectMode)],
  setDefaultHighWaterMark: (objectMode: boolean, value: number) => void (base.highWaterMarks[kind(objectMode)] = value),
  isDestroyed: (stream: any) => Boolean(stream?.destroyed),
  isDisturbed: Readable.isDisturbed,
  isErrored: (stream: any) => Boolean(stream?.errored),
  isReadable: (stream: any) => stream?.readable === true,
  isWritable: (stream: any) => stream?.writable === true,
  _isArrayBufferView: ArrayBuffer.isView,
  _isUint8Array: (value: unknown) => value instanceof Uint8Array,
  _uint8ArrayToBuffer: buffers.wrap,
});
