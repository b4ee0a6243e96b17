// Sends a request, over the network or to a handler in this process, and follows redirects.
import host = require("plugfold:host");
import shared = require("../shared");
import content = require("./content");
import messages = require("./messages");
import type { BodyOps, FetchOps, Handler, Reader, Transport, WireRequest, WireResponse } from "./wire";

type Request = InstanceType<typeof messages.Request>;
type Response = InstanceType<typeof messages.Response>;
/** The standard options, and those that Bun adds. */
type Init = ConstructorParameters<typeof messages.Request>[1] & {
  proxy?: string | { url: string };
  unix?: string;
  tls?: object;
};

const ops = host.native<FetchOps>("fetch");
const bodies = host.native<BodyOps>("body");

const MAX_REDIRECTS = 20;
const CODINGS: Record<string, string> = { gzip: "gzip", "x-gzip": "gzip", deflate: "deflate", br: "brotli" };

/** With a `handler`, every request goes to it. Without one, only those to a routed origin do. */
async function fetch(handler: Handler | undefined, input: unknown, init?: Init): Promise<Response> {
  const request = new messages.Request(input, init);
  const { headers, signal } = request;
  let { method } = request;
  let url = new URL(request.url);
  let body = content.contents.get(request);
  signal.throwIfAborted();
  if (body && (method === "GET" || method === "HEAD"))
    throw new TypeError("Request with GET/HEAD method cannot have body.");
  if (url.protocol === "data:" || url.protocol === "file:") return local(url);
  let route = handler ?? ops.route(url.origin);
  const transport = transportOf(init);

  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    if (url.protocol !== "http:" && url.protocol !== "https:")
      throw new TypeError(`fetch cannot get a URL of scheme ${url.protocol}`);
    url.hash = "";
    const again = body?.repeatable ? body.clone() : undefined;
    const answer = await send(
      { method, url: url.href, headers: [...headers.entries()], body: await body?.payload() },
      signal,
      route,
      transport,
    );
    const location = answer.headers.find(([name]) => name === "location")?.[1];
    if (!messages.REDIRECTS.includes(answer.status) || location === undefined || request.redirect === "manual")
      return respond(answer, request, url.href, hops > 0);
    bodies.cancel(answer.body);
    if (request.redirect === "error")
      throw shared.coded(TypeError, "UnexpectedRedirect", `fetch was redirected by ${url.origin}`);

    if (answer.status === 303 ? method !== "HEAD" : answer.status < 303 && method === "POST") {
      method = "GET";
      body = undefined;
      for (const name of ["type", "length", "encoding", "language", "location"]) headers.delete(`content-${name}`);
    } else if (body && !(body = again)) throw new TypeError("fetch cannot follow a redirect with a streamed body");
    const next = new URL(
      /[^ -~]/.test(location) ? shared.fromUtf8(Uint8Array.from(location, (char) => char.charCodeAt(0))) : location,
      url,
    );
    if (next.origin !== url.origin) {
      for (const name of ["authorization", "proxy-authorization", "cookie", "host"]) headers.delete(name);
      // A route needs no credentials, so no server may steer a request onto one.
      route = handler;
    }
    url = next;
  }
  throw shared.coded(TypeError, "TooManyRedirects", `fetch was redirected more than ${MAX_REDIRECTS} times`);
}

function transportOf(init?: Init): Transport {
  const proxy = typeof init?.proxy === "object" ? init.proxy?.url : init?.proxy;
  return {
    proxy: proxy || undefined,
    unix: init?.unix,
    tls: init?.tls && (require("../net/secure") as typeof import("../net/secure")).tlsOptions(init.tls),
  };
}

async function send(
  request: WireRequest,
  signal: AbortSignal,
  route: Handler | undefined,
  transport: Transport,
): Promise<WireResponse<Reader>> {
  const token = bodies.token();
  const abort = (): void => bodies.abort(token);
  if (signal.aborted) abort();
  signal.addEventListener("abort", abort);
  try {
    const answer = await (route ? ops.handle(request, token, route) : ops.send(request, token, transport));
    signal.throwIfAborted();
    return answer;
  } catch (error) {
    signal.throwIfAborted();
    // Bun puts the code on the error, and Node on its cause.
    const { message, code } = error as Error & { code?: string };
    throw Object.assign(new TypeError(`fetch failed: ${message}`, { cause: error }), { code });
  } finally {
    signal.removeEventListener("abort", abort);
  }
}

function respond(answer: WireResponse<Reader>, request: Request, url: string, redirected: boolean): Response {
  const origin = { url, redirected, type: "basic" };
  if (request.method === "HEAD" || messages.BODILESS.includes(answer.status))
    return messages.received(null, answer, origin);
  const body = new content.Remote(answer.body, request.signal);
  // Rust undoes gzip, which is all that it asks for. The caller may have asked for more.
  const coding = CODINGS[answer.headers.find(([name]) => name === "content-encoding")?.[1].toLowerCase() ?? ""];
  return messages.received(
    coding ? body.stream().pipeThrough(new DecompressionStream(coding as "gzip")) : body,
    answer,
    origin,
  );
}

async function local(url: URL): Promise<Response> {
  const answer = (body: Uint8Array, headers: object): Response =>
    messages.received(
      body,
      { status: 200, statusText: "OK", headers },
      { url: url.href, redirected: false, type: "basic" },
    );
  if (url.protocol === "file:") return answer(await require("node:fs/promises").readFile(url), {});
  const [, type, base64, data] = /^([^,]*?)(;\s*base64)?,(.*)$/is.exec(url.pathname + url.search) ?? [];
  if (data === undefined) throw new TypeError("fetch failed: the data URL has no comma");
  const bytes = host.native<{ percentDecode(text: string): Uint8Array }>("url").percentDecode(data);
  return answer(base64 ? Uint8Array.fromBase64(shared.fromUtf8(bytes)) : bytes, {
    "content-type": type || "text/plain;charset=US-ASCII",
  });
}

export = { fetch };
