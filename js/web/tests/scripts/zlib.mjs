import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import zlib from "node:zlib";
import { collect, same, test } from "./support.mjs";

const text = "é compresses well. ".repeat(20_000);

for (const [pack, unpack] of [
  ["gzip", "gunzip"],
  ["deflate", "inflate"],
  ["deflateRaw", "inflateRaw"],
  ["gzip", "unzip"],
  ["deflate", "unzip"],
  ["brotliCompress", "brotliDecompress"],
]) {
  await test(`${pack} and ${unpack}`, async () => {
    const options = { params: { [zlib.constants.BROTLI_PARAM_QUALITY]: 2 } };
    const packed = await promisify(zlib[pack])(text, options);
    same(zlib[`${unpack}Sync`](packed).toString(), text);
    const stream = zlib[`create${unpack[0].toUpperCase()}${unpack.slice(1)}`]();
    same(await collect(Readable.from([packed.subarray(0, 3), packed.subarray(3)]).pipe(stream)), text);
    assert.throws(() => zlib[`${unpack}Sync`](packed.subarray(0, -5)), { code: "Z_BUF_ERROR" });
    assert.throws(() => zlib[`${unpack}Sync`](packed, { maxOutputLength: 1000 }), { code: "ERR_BUFFER_TOO_LARGE" });
  });
}

await test("the synchronous interface that tar uses", () => {
  const gzip = new zlib.Gzip();
  gzip._handle.close = gzip.close = () => {};
  same(zlib.gunzipSync(gzip._processChunk(Buffer.from("a"), zlib.constants.Z_FINISH)).toString(), "a");
});

await test("data from elsewhere", () => {
  same(
    zlib.gunzipSync(Buffer.from("H4sIAAAAAAAAA0sEAEO+t+gBAAAAH4sIAAAAAAAAA0sCAPnvvnEBAAAA", "base64")).toString(),
    "ab",
  );
  assert.throws(() => zlib.inflateSync("not deflate"), { code: "Z_DATA_ERROR" });
  assert.throws(() => zlib.gunzipSync("not gzip at all"), { code: "Z_DATA_ERROR" });
  same(zlib.crc32("b", zlib.crc32("a")), zlib.crc32("ab"));
});
