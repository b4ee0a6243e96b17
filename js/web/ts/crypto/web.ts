// The `crypto` global. Libraries read it as they load, so SubtleCrypto waits until it is used.
import host = require("plugfold:host");
import shared = require("../shared");

const ops = host.native<{ bytes(length: number): Uint8Array; uuid(): string }>("random");

class Crypto {
  getRandomValues = <T extends ArrayBufferView>(target: T): T => {
    if (!ArrayBuffer.isView(target) || /Float|DataView/.test(Reflect.get(target, Symbol.toStringTag) as string)) {
      throw new DOMException("The data argument must be an integer-type TypedArray", "TypeMismatchError");
    }
    shared.view(target).set(ops.bytes(target.byteLength));
    return target;
  };

  randomUUID = (): string => ops.uuid();

  get subtle(): unknown {
    return require("./subtle").subtle;
  }
}

function randomUUIDv7(time = Date.now()): string {
  return `${time.toString(16).padStart(12, "0").replace(/^.{8}/, "$&-")}-7${ops.uuid().slice(15)}`;
}

shared.webInterface(Crypto);

export = { Crypto, crypto: new Crypto(), randomBytes: ops.bytes, randomUUIDv7 };
