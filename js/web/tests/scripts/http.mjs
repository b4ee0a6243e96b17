import assert from "node:assert/strict";
import dns from "node:dns/promises";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { pipeline } from "node:stream/promises";
import { Readable } from "node:stream";
import tls from "node:tls";
import { collect, event, failure, listening, same, test } from "./support.mjs";

const [cert, key] = ["cert", "key"].map((name) =>
  readFileSync(new URL(`./localhost-${name}.pem`, import.meta.url), "utf8"),
);

await test("a TCP echo, half closed", () =>
  listening(
    net.createServer({ allowHalfOpen: true }, (socket) => socket.pipe(socket)),
    async (_, port) => {
      const seen = [];
      const socket = net.connect(port, "127.0.0.1");
      for (const name of ["connect", "end", "close"]) socket.on(name, () => seen.push(name));
      let size = 0;
      socket.on("data", (chunk) => (size += chunk.length)).end(Buffer.alloc(1 << 20));
      await event(socket, "close");
      same([size, seen], [1 << 20, ["connect", "end", "close"]]);
    },
  ));

await test("a port that is taken, and one that is free again", async () => {
  const first = net.createServer();
  let taken;
  await listening(first, async (_, port) => {
    taken = port;
    same((await event(net.createServer().listen(port, "127.0.0.1"), "error")).code, "EADDRINUSE");
  });
  same((await event(net.connect(taken, "127.0.0.1"), "error")).code, "ECONNREFUSED");
  same((await event(http.get({ host: "127.0.0.1", port: taken }), "error")).code, "ECONNREFUSED");
  await failure(fetch(`http://127.0.0.1:${taken}`));
  same(
    [net.isIP("::1"), net.isIP("1.2.3.4"), net.isIP("1.2.3"), (await dns.lookup("localhost", 4)).address],
    [6, 4, 0, "127.0.0.1"],
  );
});

await test("a login callback answers, then closes its server", async () => {
  const server = http.createServer((request, response) => {
    response.writeHead(200, { "Content-Type": "text/html" });
    assert.throws(() => response.setHeader("late", "1"), { code: "ERR_HTTP_HEADERS_SENT" });
    response.end(request.url);
    server.close();
  });
  await event(server.listen(0, "127.0.0.1"), "listening");
  const closed = event(server, "close");
  same(await (await fetch(`http://127.0.0.1:${server.address().port}/callback?code=1`)).text(), "/callback?code=1");
  await closed;
});

await test("what was written goes out though the socket is destroyed at once", async () => {
  await listening(
    http.createServer((request, response) => (response.end("bye"), request.socket.destroy())),
    async (origin) => same(await (await fetch(origin)).text(), "bye"),
  );
  await listening(
    net.createServer((socket) => socket.once("data", () => (socket.write("bye"), socket.destroy()))),
    async (_, port) => {
      const socket = net.connect(port, "127.0.0.1");
      socket.write("hi");
      same(await collect(socket), "bye");
    },
  );
});

await test("a client streams up and down", () =>
  listening(
    http.createServer((request, response) =>
      pipeline(request, response.setHeader("x-seen", `${request.method} ${request.headers.authorization}`)),
    ),
    async (origin) => {
      const request = http.request(origin, { method: "POST", auth: "a:b" });
      Readable.from(Array.from({ length: 20 }, () => "x".repeat(50_000))).pipe(request);
      const response = await event(request, "response");
      same(
        [response.statusCode, response.headers["x-seen"], (await collect(response)).length, response.complete],
        [200, "POST Basic YTpi", 1_000_000, true],
      );
      assert.throws(() => http.request(origin, { headers: { a: "b\nc" } }), { code: "ERR_INVALID_CHAR" });
    },
  ));

await test("a timeout, and a server that hangs up", () =>
  listening(
    http.createServer((request) => request.url === "/drop" && request.socket.destroy()),
    async (origin) => {
      const waiting = http.get(origin, { timeout: 20 });
      await event(waiting, "timeout");
      same((await event(waiting.destroy(new Error("too slow")), "error")).message, "too slow");
      same((await event(http.get(`${origin}/drop`), "error")).code, "ECONNRESET");
    },
  ));

await test("an upgrade hands over the socket", () => {
  const server = http.createServer().on("upgrade", (_, socket) => {
    socket.write("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n");
    socket.once("data", (data) => socket.end(`echo ${data}`));
  });
  return listening(server, async (origin) => {
    const socket = await new Promise((resolve) =>
      http
        .get(origin, { headers: { connection: "upgrade", upgrade: "echo" } })
        .on("upgrade", (_, opened) => resolve(opened)),
    );
    socket.write("hi");
    same(await collect(socket), "echo hi");
  });
});

await test("TLS checks the certificate and the name", () =>
  listening(
    https.createServer({ cert, key }, (_, response) => response.end("secret")),
    async (_, port) => {
      const url = `https://localhost:${port}/`;
      same(await collect(await event(https.get(url, { ca: cert }), "response")), "secret");
      same(
        await collect(
          await event(https.get(url, { agent: new https.Agent({ rejectUnauthorized: false }) }), "response"),
        ),
        "secret",
      );
      same(await (await fetch(url, { tls: { ca: cert } })).text(), "secret");
      assert.match((await event(https.get(url), "error")).code, /SIGN/);
      assert.match((await failure(fetch(url))).code, /SIGN/);
      same(
        (await event(tls.connect({ host: "127.0.0.1", port, ca: cert, servername: "other.invalid" }), "error")).code,
        "ERR_TLS_CERT_ALTNAME_INVALID",
      );
      const wrapped = tls.connect({ socket: net.connect(port, "127.0.0.1"), servername: "localhost", ca: cert });
      wrapped.write("GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
      assert.match(await collect(wrapped), /^HTTP\/1.1 200 OK.*secret$/s);
      const plain = net.connect(port, "127.0.0.1");
      same(new tls.TLSSocket(plain).encrypted, true);
      plain.destroy();
    },
  ));

await test("a block list", () => {
  const list = new net.BlockList();
  list.addSubnet("10.1.0.0", 16);
  list.addRange("fd00::1", "fd00::ff", "ipv6");
  same(
    [["10.1.2.3"], ["10.2.0.0"], ["::ffff:10.1.0.9", "ipv6"], ["fd00::20", "ipv6"], ["fd00::100", "ipv6"], ["no"]].map(
      (address) => list.check(...address),
    ),
    [true, false, true, true, false, false],
  );
  assert.throws(() => list.addAddress("::1"), { code: "ERR_INVALID_ADDRESS" });
});
