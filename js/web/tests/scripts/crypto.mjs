import assert from "node:assert/strict";
import crypto, { createHash, createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { Readable, Transform } from "node:stream";
import { pipeline } from "node:stream/promises";
import { bytes, failure, hex, same, test } from "./support.mjs";

const { subtle } = globalThis.crypto;
const pem = readFileSync(new URL("./localhost-key.pem", import.meta.url), "utf8");

await test("digests", async () => {
  same(
    ["md5", "sha1", "SHA-256", "sha512"].map((name) => createHash(name).update("é").digest("base64url").slice(0, 12)),
    ["Zt3Nl8_eq7L2", "vxW-cXrBsIC0", "SplVfkAzw1Od", "nirShjPyRFG9"],
  );
  same(
    createHmac("sha256", "key").update("6869", "hex").digest("hex"),
    "1c9dc82e5f8e5ed5a0180aad33b8204dea12fde2fb62ffb5e963035bf324a7a4",
  );
  const hash = createHash("sha256");
  await pipeline(Readable.from(["a", "b"]), hash);
  same([hash instanceof Transform, hash.digest("hex")], [true, hex(await subtle.digest("SHA-256", bytes("ab")))]);
  assert.throws(() => hash.update("c"), { code: "ERR_CRYPTO_HASH_FINALIZED" });
  assert.throws(() => createHash("none"));
  assert.throws(() => createHash("md5").update(1), { code: "ERR_INVALID_ARG_TYPE" });
});

await test("random values", () => {
  assert.notDeepEqual(crypto.randomBytes(16), crypto.randomBytes(16));
  same(new Set(Array.from({ length: 200 }, () => crypto.randomInt(-1, 2))), new Set([-1, 0, 1]));
  assert.match(globalThis.crypto.randomUUID(), /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
  const words = new Uint32Array(6);
  globalThis.crypto.getRandomValues(words.subarray(1, 5));
  same([words[0], words[5], words.some(Boolean)], [0, 0, true]);
  same([crypto.timingSafeEqual(bytes("a"), bytes("a")), crypto.timingSafeEqual(bytes("a"), bytes("b"))], [true, false]);
});

await test("key derivation", async () => {
  same(hex(crypto.pbkdf2Sync("pw", "salt", 10, 8, "sha256")), "72aecd14244887c3");
  same(hex(crypto.scryptSync("pw", "salt", 8, { N: 16 })), "c5d06c368e4a07b8");
  same(hex(crypto.hkdfSync("sha256", "pw", "salt", "info", 8)), "2b9cf2a102537a60");
  const base = await subtle.importKey("raw", bytes("pw"), "PBKDF2", false, ["deriveKey"]);
  const key = await subtle.deriveKey(
    { name: "PBKDF2", hash: "SHA-256", salt: bytes("salt"), iterations: 10 },
    base,
    { name: "AES-GCM", length: 128 },
    true,
    ["encrypt"],
  );
  same(hex(await subtle.exportKey("raw", key)), hex(crypto.pbkdf2Sync("pw", "salt", 10, 16, "sha256")));
});

const sealed = {
  "aes-256-gcm": [12, "arm7LGojqZy97N3oPsut0cmP8SxC", "075ab00dfbabdc5c7ff2069d07091655"],
  "aes-128-gcm": [16, "hM9pEsZBFZjnVv97dFljmkywb/D1", "bbe58ed01322ed406327134537c19cd9"],
  "aes-192-cbc": [16, "qH/3qv5kt5AegQdsMZ4f263ijjtmr3QqJnr3YgC5voA=", ""],
  "aes-256-ctr": [16, "D8FglgTLgmm71hSVcW4E3M6X8Jc2", ""],
};

for (const [name, [size, expected, tag]] of Object.entries(sealed)) {
  await test(name, async () => {
    const [key, iv, aad] = [Buffer.alloc(name.slice(4, 7) / 8, 1), Buffer.alloc(size, 2), bytes("aad")];
    const cipher = crypto.createCipheriv(name, key, iv);
    if (tag) cipher.setAAD(aad);
    same(
      cipher.update("more than", "utf8", "base64") +
        cipher.update(" a block: é", "utf8", "base64") +
        cipher.final("base64"),
      expected,
    );
    const open = (given) => {
      const decipher = crypto.createDecipheriv(name, key, iv);
      if (tag) decipher.setAAD(aad).setAuthTag(Buffer.from(given, "hex"));
      return decipher.update(expected, "base64", "utf8") + decipher.final("utf8");
    };
    same(open(tag), "more than a block: é");
    if (!tag) return;
    same(hex(cipher.getAuthTag()), tag);
    assert.throws(() => open("00".repeat(16)), /authenticate/);
    const webKey = await subtle.importKey("raw", key, "AES-GCM", false, ["encrypt", "decrypt"]);
    const box = await subtle.encrypt(
      { name: "AES-GCM", iv, additionalData: aad },
      webKey,
      bytes("more than a block: é"),
    );
    same(hex(box), hex(Buffer.from(expected, "base64")) + tag);
    same((await failure(subtle.decrypt({ name: "AES-GCM", iv }, webKey, box))).name, "OperationError");
  });
}

await test("RSA signs a token", async () => {
  const signature = crypto.createSign("RSA-SHA256").update("claims").sign(pem);
  same(createHash("md5").update(signature).digest("hex"), "f4d012ba0201998e59cc31f57c552cbc");
  const key = await subtle.importKey(
    "jwk",
    crypto.createPublicKey(pem).export({ format: "jwk" }),
    { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" },
    true,
    ["verify"],
  );
  same(
    [
      await subtle.verify(key.algorithm, key, signature, bytes("claims")),
      await subtle.verify(key.algorithm, key, signature, bytes("other")),
    ],
    [true, false],
  );
});

await test("other signatures", async () => {
  for (const algorithm of [
    { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" },
    { name: "Ed25519" },
    { name: "HMAC", hash: "SHA-512" },
  ]) {
    const key = await subtle.generateKey(algorithm, true, ["sign", "verify"]);
    const signature = await subtle.sign(algorithm, key.privateKey ?? key, bytes("a"));
    const checker = await subtle.importKey(
      "raw",
      await subtle.exportKey("raw", key.publicKey ?? key),
      algorithm,
      false,
      ["verify"],
    );
    same(
      [
        signature.byteLength,
        await subtle.verify(algorithm, checker, signature, bytes("a")),
        await subtle.verify(algorithm, checker, signature, bytes("b")),
      ],
      [64, true, false],
    );
  }
  const jwk = {
    kty: "EC",
    x: "X8E9UFns2cQytb9da3IbIW4cdU-FKOF0WWcphQV677Y",
    y: "AEuO5GL5Y4ctI4GHhW_fZlAjRb-Zej-Ru6jtDbVCiJc",
    crv: "P-256",
    d: "ByzrxGwHhcsKca8OFhbbfUtSi6JNKvyePtMg2sQssqc",
  };
  const key = crypto.createPrivateKey({ key: jwk, format: "jwk" });
  assert.ok(
    crypto.verify(
      "sha256",
      bytes("a"),
      crypto.createPublicKey(key).export({ type: "spki", format: "pem" }),
      crypto.sign("sha256", bytes("a"), key),
    ),
  );
});
