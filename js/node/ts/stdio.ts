// A plugin's standard streams. The host's own may carry a protocol, so output goes to the sink and input is empty.
import host = require("plugfold:host");
import Readable = require("./stream/readable");
import Writable = require("./stream/writable");

const ops = host.native<{ print(fd: number, data: Uint8Array): void }>("process");

function output(fd: number) {
  const stream = new Writable({
    write(chunk, _encoding, done) {
      ops.print(fd, chunk);
      done();
    },
  });
  return Object.assign(stream, { fd, isTTY: undefined, _isStdio: true });
}

function input() {
  const stream = new Readable({
    read() {
      this.push(null);
    },
  });
  return Object.assign(stream, { fd: 0, isTTY: undefined, ref: () => stream, unref: () => stream });
}

export = { input, output };
