import { event, same, test } from "./support.mjs";

const next = (socket, type) => new Promise((resolve) => socket.addEventListener(type, resolve, { once: true }));
const closes = [];
const server = Bun.serve({
  port: 0,
  hostname: "127.0.0.1",
  fetch: (request, self) =>
    request.url.endsWith("/ws") && self.upgrade(request, { data: request.headers.get("x-name") })
      ? undefined
      : new Response("no", { status: 400 }),
  websocket: {
    open(socket) {
      socket.subscribe("all");
      socket.send(`hello ${socket.data}`);
    },
    message(socket, message) {
      if (message === "leave") socket.close(4001, "as asked");
      else if (message === "vanish") socket.terminate();
      else if (message === "tell") socket.publish("all", `from ${socket.data}`);
      else socket.send(message);
    },
    close: (_, code, reason) => closes.shift()?.([code, reason]),
  },
});
const url = `ws://127.0.0.1:${server.port}/ws`;

async function join(name) {
  const socket = new WebSocket(url, { protocols: ["chat"], headers: { "x-name": name } });
  same(socket.readyState, WebSocket.CONNECTING);
  same((await next(socket, "message")).data, `hello ${name}`);
  same([socket.readyState, socket.protocol], [WebSocket.OPEN, "chat"]);
  return socket;
}

await test("messages keep their kind and order, and the client's close reaches the server", async () => {
  const [socket, echoes, large] = [await join("a"), [], "é".repeat(300_000)];
  const all = new Promise((resolve) => (socket.onmessage = ({ data }) => echoes.push(data) === 3 && resolve()));
  for (const message of [large, Uint8Array.of(1, 2), "last"]) socket.send(message);
  await all;
  same(echoes, [large, Buffer.of(1, 2), "last"]);
  const seen = new Promise((resolve) => closes.push(resolve));
  socket.close(4000, "done");
  same([(await next(socket, "close")).wasClean, await seen], [true, [4000, "done"]]);
});

await test("a topic reaches the others, and the server can close or drop a socket", async () => {
  const [a, b] = [await join("a"), await join("b")];
  same(server.subscriberCount("all"), 2);
  a.send("tell");
  same((await next(b, "message")).data, "from a");
  a.send("leave");
  const { code, reason } = await next(a, "close");
  same([code, reason, a.readyState], [4001, "as asked", WebSocket.CLOSED]);
  b.send("vanish");
  same((await next(b, "close")).code, 1006);
});

await test("a refused handshake is an error and then a close", async () => {
  const socket = new WebSocket(`${url}/other`);
  const [failed, closed] = await Promise.all([next(socket, "error"), next(socket, "close")]);
  same([failed.type, closed.wasClean, (await fetch(url.replace("ws", "http"))).status], ["error", false, 400]);
});

await test("the handshake is that of RFC 6455", async () => {
  const socket = (await import("node:net")).connect(server.port, "127.0.0.1");
  const fields = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n";
  socket.write(`GET /ws HTTP/1.1\r\nHost: a\r\n${fields}Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n`);
  same(String(await event(socket, "data")).includes("s3pPLMBiTxaQ9kYGzzhZRbK+xOo="), true);
  socket.destroy();
});

await test("a forced stop ends the sockets", async () => {
  const closed = next(await join("c"), "close");
  void server.stop(true);
  await closed;
});
