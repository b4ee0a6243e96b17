// node:url. The API that predates URL is in ./legacy, which loads when it is first called.
import host = require("plugfold:host");
import shared = require("../shared");
import web = require("./url");

type WebURL = InstanceType<typeof web.URL>;

const ops = host.native<{ domainToASCII(domain: string): string; domainToUnicode(domain: string): string }>("url");
const legacy = (): typeof import("./legacy") => require("./legacy");

function fileURLToPath(input: string | WebURL): string {
  if (typeof input !== "string" && !input?.href)
    throw shared.wrongType("path", "of type string or an instance of URL", input);
  const url = typeof input === "string" ? new web.URL(input) : input;
  if (url.protocol !== "file:")
    throw shared.coded(TypeError, "ERR_INVALID_URL_SCHEME", "The URL must be of scheme file");
  if (url.hostname)
    throw shared.coded(TypeError, "ERR_INVALID_FILE_URL_HOST", 'File URL host must be "localhost" or empty');
  if (/%2f/i.test(url.pathname))
    throw shared.coded(TypeError, "ERR_INVALID_FILE_URL_PATH", "File URL path must not include encoded / characters");
  return decodeURIComponent(url.pathname);
}

function pathToFileURL(path: string): WebURL {
  if (typeof path !== "string") throw shared.wrongType("path", "of type string", path);
  const absolute: string = require("node:path").resolve(path);
  const slash = path.endsWith("/") && absolute !== "/" ? "/" : "";
  return new web.URL(`file://${absolute.replace(/[%\\?#\s[\]^|]/g, encodeURIComponent)}${slash}`);
}

function urlToHttpOptions(url: WebURL): Record<string, unknown> {
  const { protocol, hash, search, pathname, href } = url;
  return {
    protocol,
    hostname: url.hostname.replace(/^\[|\]$/g, ""),
    hash,
    search,
    pathname,
    path: pathname + search,
    href,
    ...(url.port && { port: Number(url.port) }),
    ...((url.username || url.password) && {
      auth: `${decodeURIComponent(url.username)}:${decodeURIComponent(url.password)}`,
    }),
  };
}

/** What `parse` returns. */
class Url {
  protocol: string | null = null;
  slashes: boolean | null = null;
  auth: string | null = null;
  host: string | null = null;
  port: string | null = null;
  hostname: string | null = null;
  hash: string | null = null;
  search: string | null = null;
  query: string | object | null = null;
  pathname: string | null = null;
  path: string | null = null;
  href: string | null = null;

  format(): string {
    return legacy().format(this);
  }

  resolve(relative: string): string {
    return legacy().resolve(this.format(), relative);
  }
}

const parse = (input: string | Url, parseQuery?: boolean, slashesDenoteHost?: boolean): Url =>
  input instanceof Url ? input : legacy().parse(new Url(), input, parseQuery, slashesDenoteHost);

export = {
  ...web,
  ...shared.lacking("url", "URLPattern"),
  Url,
  fileURLToPath,
  fileURLToPathBuffer: (url: string | WebURL): Buffer => Buffer.from(fileURLToPath(url)),
  pathToFileURL,
  urlToHttpOptions,
  domainToASCII: ops.domainToASCII,
  domainToUnicode: ops.domainToUnicode,
  parse,
  format: (url: string | object, options?: object): string =>
    legacy().format(typeof url === "string" ? parse(url) : url, options),
  resolve: (from: string, to: string): string => legacy().resolve(from, to),
  resolveObject: (from: string, to: string): Url => parse(legacy().resolve(from, to)),
};
