// node:stream/web.
import queue = require("./queue");
import readable = require("./readable");
import source = require("./source");
import transform = require("./transform");
import writable = require("./writable");

export = {
  ...transform,
  ByteLengthQueuingStrategy: queue.ByteLengthQueuingStrategy,
  CountQueuingStrategy: queue.CountQueuingStrategy,
  ReadableStream: readable.ReadableStream,
  ReadableStreamBYOBReader: readable.ReadableStreamBYOBReader,
  ReadableStreamDefaultReader: readable.ReadableStreamDefaultReader,
  ReadableByteStreamController: source.ReadableByteStreamController,
  ReadableStreamBYOBRequest: source.ReadableStreamBYOBRequest,
  ReadableStreamDefaultController: source.ReadableStreamDefaultController,
  WritableStream: writable.WritableStream,
  WritableStreamDefaultController: writable.WritableStreamDefaultController,
  WritableStreamDefaultWriter: writable.WritableStreamDefaultWriter,
};
