// Request and Response.
import shared = require("../shared");
import content = require("./content");
import fields = require("./headers");

type Headers = InstanceType<typeof fields.Headers>;
type Content = InstanceType<typeof content.Content>;
type RequestInit = Partial<typeof REQUEST_DEFAULTS> & {
  method?: string;
  headers?: unknown;
  body?: unknown;
  signal?: AbortSignal | null;
};
type ResponseInit = { status?: number; statusText?: string; headers?: unknown };
type Origin = { url: string; redirected: boolean; type: string };

const { contents } = content;
const REQUEST_DEFAULTS = {
  redirect: "follow",
  cache: "default",
  credentials: "same-origin",
  mode: "cors",
  referrer: "about:client",
  referrerPolicy: "",
  integrity: "",
  keepalive: false,
  destination: "",
  duplex: "half",
};
const REDIRECTS = [301, 302, 303, 307, 308];
const BODILESS = [101, 204, 205, 304];

function attach(message: Request | Response, body: Content | undefined): void {
  if (!body) return;
  contents.set(message, body);
  if (body.type && !message.headers.has("content-type")) message.headers.set("content-type", body.type);
}

const contentOf = (body: unknown): Content | undefined =>
  body === undefined || body === null ? undefined : new content.Content(body);

class Request extends content.Body {
  #url: string;
  #method: string;
  #headers: Headers;
  #options: typeof REQUEST_DEFAULTS;
  #signal?: AbortSignal | null;

  declare readonly redirect: string;

  constructor(input: unknown, given?: RequestInit | null) {
    super();
    const init = given ?? {};
    const base = input instanceof Request ? input : undefined;
    const url = base ? base.#url : URL.parse(`${input}`)?.href;
    if (url === undefined) throw shared.coded(TypeError, "ERR_INVALID_URL", `Failed to parse URL from ${input}`);
    const method = `${init.method ?? base?.method ?? "GET"}`;
    if (!fields.TOKEN.test(method)) throw new TypeError(`'${method}' is not a valid HTTP method`);
    this.#url = url;
    this.#method = /^(get|head|post|put|patch|delete|options)$/i.test(method) ? method.toUpperCase() : method;
    this.#headers = new fields.Headers(init.headers ?? base?.headers);
    this.#signal = init.signal === undefined && base ? base.#signal : init.signal;
    this.#options = { ...(base ? base.#options : REQUEST_DEFAULTS) };
    for (const option in REQUEST_DEFAULTS) {
      if (Reflect.get(init, option) !== undefined) Reflect.set(this.#options, option, Reflect.get(init, option));
    }
    attach(this, contentOf(init.body) ?? (base && contents.get(base)?.transfer()));
  }

  get url(): string {
    return this.#url;
  }

  get method(): string {
    return this.#method;
  }

  get headers(): Headers {
    return this.#headers;
  }

  get signal(): AbortSignal {
    return (this.#signal ??= new AbortController().signal);
  }

  clone(): Request {
    const copy = new Request(this.#url, {
      ...this.#options,
      method: this.#method,
      headers: this.#headers,
      signal: this.#signal,
    });
    attach(copy, contents.get(this)?.clone());
    return copy;
  }

  static {
    for (const option in REQUEST_DEFAULTS) {
      Object.defineProperty(Request.prototype, option, {
        configurable: true,
        get(this: Request): unknown {
          return Reflect.get(this.#options, option);
        },
      });
    }
  }
}

/** Makes a response as it was received, free of the constructor's checks. */
let received: (body: unknown, init: Required<ResponseInit>, origin: Origin) => Response;

class Response extends content.Body {
  #status: number;
  #statusText: string;
  #headers: Headers;
  #origin: Origin = { url: "", redirected: false, type: "default" };

  constructor(body?: unknown, init?: ResponseInit | null) {
    super();
    const status = Number(init?.status ?? 200);
    if (status !== 101 && !(status >= 200 && status <= 599))
      throw new RangeError(`The status provided (${status}) must be 101 or in the range of [200, 599]`);
    this.#status = status;
    this.#statusText = `${init?.statusText ?? ""}`;
    this.#headers = new fields.Headers(init?.headers ?? undefined);
    attach(this, contentOf(body));
  }

  static json(value: unknown, init?: ResponseInit): Response {
    const text = JSON.stringify(value);
    if (text === undefined) throw new TypeError("Value is not JSON serializable");
    const response = new Response(shared.utf8(text), init);
    if (!response.headers.has("content-type")) response.headers.set("content-type", "application/json;charset=utf-8");
    return response;
  }

  static redirect(url: unknown, status = 302): Response {
    if (!REDIRECTS.includes(status)) throw new RangeError(`Invalid redirect status ${status}`);
    return new Response(null, { status, headers: { location: URL.parse(`${url}`)?.href ?? url } });
  }

  static error(): Response {
    return received(null, { status: 0, statusText: "", headers: [] }, { url: "", redirected: false, type: "error" });
  }

  get status(): number {
    return this.#status;
  }

  get statusText(): string {
    return this.#statusText;
  }

  get ok(): boolean {
    return this.#status >= 200 && this.#status <= 299;
  }

  get headers(): Headers {
    return this.#headers;
  }

  get url(): string {
    return this.#origin.url;
  }

  get redirected(): boolean {
    return this.#origin.redirected;
  }

  get type(): string {
    return this.#origin.type;
  }

  clone(): Response {
    const copy = received(null, this, this.#origin);
    attach(copy, contents.get(this)?.clone());
    return copy;
  }

  static {
    received = (body, { status, statusText, headers }, origin) => {
      const response = new Response(body, { statusText, headers });
      response.#status = status;
      response.#origin = origin;
      return response;
    };
  }
}

shared.webInterface(Request, ["method", "url", "headers", "bodyUsed"]);
shared.webInterface(Response, ["status", "statusText", "ok", "url", "redirected", "headers", "bodyUsed"]);

export = {
  Request,
  Response,
  REDIRECTS,
  BODILESS,
  received: (...args: Parameters<typeof received>) => received(...args),
};
