// plugfold:fetch, the JavaScript half of the calls in `src/bridge.rs`.
import host = require("plugfold:host");
import client = require("./client");
import content = require("./content");
import fields = require("./headers");
import type { BodyOps, Caller, WireRequest, WireResponse } from "./wire";

const bodies = host.native<BodyOps>("body");

/** The options with which Rust's request is made. Its signal fires if the caller leaves. */
function initOf(request: WireRequest, caller: Caller): RequestInit {
  const controller = new AbortController();
  bodies.abandoned(caller).then((left) => left && controller.abort());
  const { method, headers, body } = request;
  const bodiless = !body || method === "GET" || method === "HEAD";
  const data = bodiless ? undefined : body instanceof Uint8Array ? body : new content.Remote(body);
  return { method, headers, body: data as never, signal: controller.signal };
}

/** Accepts the Response of any library. */
async function toWire(response: Response): Promise<WireResponse> {
  if (typeof response?.status !== "number" || !response.headers)
    throw new TypeError(`Expected a Response, but got ${response === null ? null : typeof response}`);
  const body = content.contents.get(response) ?? (response.body ? new content.Content(response.body) : undefined);
  return {
    status: response.status,
    statusText: response.statusText ?? "",
    headers: [...new fields.Headers(response.headers).entries()],
    body: await body?.payload(),
  };
}

/** Calls a plugin's `fetch` as a model SDK does: with a URL string, a record of headers and, if it is text, a string body. */
async function invoke(
  fetch: (url: string, init: object) => Promise<Response>,
  request: WireRequest<WireRequest["body"] | string>,
  caller: Caller,
): Promise<WireResponse> {
  const text = typeof request.body === "string" ? request.body : undefined;
  const init = initOf({ ...request, body: text === undefined ? (request.body as WireRequest["body"]) : null }, caller);
  const headers = Object.fromEntries(new fields.Headers(request.headers).entries());
  return toWire(
    await fetch(request.url, {
      ...init,
      headers,
      body: text ?? (init.body instanceof content.Remote ? init.body.stream() : init.body),
    }),
  );
}

export = { fetch: client.fetch, invoke, initOf, toWire };
