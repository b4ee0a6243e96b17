import assert from "node:assert";
import { Buffer as Imported, isUtf8 } from "node:buffer";
import { StringDecoder } from "node:string_decoder";
import { same, test } from "./support.mjs";

await test("encodings", () => {
  const bytes = Buffer.from("é😀?>");
  same(
    ["hex", "base64", "base64url", "latin1"].map((name) => bytes.toString(name)),
    ["c3a9f09f98803f3e", "w6nwn5iAPz4=", "w6nwn5iAPz4", "Ã©ð\x9f\x98\x80?>"],
  );
  for (const name of ["hex", "base64", "base64url", "binary", "utf16le", "UTF-8"])
    same(Buffer.from(bytes.toString(name), name), bytes);
  same([Buffer.from("YW Jj\n-_", "base64").toString("hex"), Buffer.from("61z62", "hex").toString()], ["616263fb", "a"]);
  same(
    [Buffer.from("\ud83d").toString("hex"), Buffer.from([0xff, 0x61]).toString(), Buffer.from("\ufeffa").toString()],
    ["efbfbd", "\ufffda", "\ufeffa"],
  );
  same([Buffer.byteLength("é😀"), isUtf8(bytes), isUtf8(Buffer.from([0xff]))], [6, true, false]);
  assert.throws(() => bytes.toString("nope"), { code: "ERR_UNKNOWN_ENCODING" });
});

await test("views share memory and copies do not", () => {
  const bytes = Buffer.from("abcd");
  const copy = Buffer.from(bytes);
  bytes.slice(1, 3).fill("x");
  Buffer.from(bytes.buffer, bytes.byteOffset, 1)[0] = 0x7a;
  same(
    [String(bytes), String(copy), Buffer.isBuffer(bytes.map((byte) => byte)), Imported === Buffer],
    ["zxxd", "abcd", true, true],
  );
  same(
    [String(Buffer.concat([bytes, new Uint8Array([33])], 5)), String(Buffer.from(JSON.parse(JSON.stringify(copy))))],
    ["zxxd!", "abcd"],
  );
  same([bytes.copy(copy, 2), String(copy), bytes.compare(copy), bytes.equals(bytes)], [2, "abzx", 1, true]);
  same([Buffer.alloc(3).write("aé😀"), Buffer.alloc(2).write("aé"), String(Buffer.alloc(5, "ab"))], [3, 1, "ababa"]);
});

await test("searching", () => {
  const bytes = Buffer.from("ab\r\nab");
  same(
    [
      bytes.indexOf("ab", 1),
      bytes.indexOf(10),
      bytes.indexOf("ab", -2),
      bytes.indexOf("x"),
      bytes.lastIndexOf("ab"),
      bytes.lastIndexOf("ab", 3),
    ],
    [4, 3, 4, -1, 4, 0],
  );
});

await test("numbers", () => {
  const bytes = Buffer.alloc(8);
  same([bytes.writeInt16BE(-2), bytes.writeUIntLE(0x010203, 2, 3), bytes.toString("hex")], [2, 5, "fffe030201000000"]);
  same([bytes.readUInt16LE(0), bytes.readIntBE(0, 3), bytes.readBigUInt64BE()], [0xfeff, -509, 0xfffe030201000000n]);
  assert.throws(() => bytes.readUInt32LE(5), RangeError);
  assert.throws(() => bytes.writeUInt8(256), RangeError);
});

await test("a character split between chunks", () => {
  for (const name of ["utf8", "utf16le", "base64"]) {
    const [bytes, decoder] = [Buffer.from("a😀é€", name === "utf16le" ? name : "utf8"), new StringDecoder(name)];
    const pieces = [...[...bytes].map((byte) => decoder.write(Buffer.of(byte))), decoder.end()];
    same(pieces.join(""), bytes.toString(name));
  }
  same(new StringDecoder().end(Buffer.from([0xe2, 0x82])), "\ufffd");
});
