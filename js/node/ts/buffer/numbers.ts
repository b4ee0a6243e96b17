// Buffer's `readUInt16LE`, `writeDoubleBE` and their many siblings.
import support = require("../support");

/** Node's name, DataView's name, and the width in bytes. */
const KINDS: [string, string, number][] = [
  ["UInt8", "Uint8", 1],
  ["Int8", "Int8", 1],
  ["UInt16", "Uint16", 2],
  ["Int16", "Int16", 2],
  ["UInt32", "Uint32", 4],
  ["Int32", "Int32", 4],
  ["Float", "Float32", 4],
  ["Double", "Float64", 8],
  ["BigUInt64", "BigUint64", 8],
  ["BigInt64", "BigInt64", 8],
];

function view(bytes: Uint8Array, offset: number, width: number): any {
  if (!Number.isInteger(offset) || offset < 0 || offset + width > bytes.length) {
    throw support.outOfRange("offset", `>= 0 and <= ${bytes.length - width}`, offset);
  }
  return new DataView(bytes.buffer, bytes.byteOffset + offset, width);
}

function checkFits(name: string, value: number | bigint, width: number): void {
  const span = 2 ** (8 * width);
  const min = name.includes("UInt") ? 0 : -span / 2;
  if (name.includes("Int") && (value < min || value >= min + span))
    throw support.outOfRange("value", `>= ${min} and < ${min + span}`, value);
}

function install(prototype: Record<string, unknown>): void {
  const define = (name: string, read: Function, write: Function) => {
    for (const spelling of [name, name.replace("UInt", "Uint")]) {
      prototype[`read${spelling}`] = read;
      prototype[`write${spelling}`] = write;
    }
  };
  for (const [order, little] of [
    ["LE", true],
    ["BE", false],
  ] as const) {
    for (const [name, kind, width] of KINDS) {
      const [get, set] = [`get${kind}`, `set${kind}`];
      define(
        width === 1 ? name : name + order,
        function (this: Uint8Array, offset = 0) {
          return view(this, offset, width)[get](0, little);
        },
        function (this: Uint8Array, value: number | bigint, offset = 0) {
          checkFits(name, value, width);
          view(this, offset, width)[set](0, value, little);
          return offset + width;
        },
      );
    }
    for (const name of ["UInt", "Int"]) {
      define(
        name + order,
        function (this: Uint8Array, offset: number, width: number) {
          const data = view(this, offset, width);
          let value = 0;
          for (let i = 0; i < width; i++) value = value * 256 + data.getUint8(little ? width - 1 - i : i);
          return name === "Int" && value >= 256 ** width / 2 ? value - 256 ** width : value;
        },
        function (this: Uint8Array, value: number, offset: number, width: number) {
          checkFits(name, value, width);
          const data = view(this, offset, width);
          for (let i = 0; i < width; i++) data.setUint8(little ? i : width - 1 - i, Math.floor(value / 256 ** i));
          return offset + width;
        },
      );
    }
  }
}

export = install;
