// node:http2, which can be imported but not used. Libraries read its header names as they load.
import shared = require("../shared");

const PSEUDO_HEADERS = ["authority", "method", "path", "protocol", "scheme", "status"];
const HEADERS = ["content-length", "content-type", "expect", "te", "user-agent"];
const named = (name: string): string => `HTTP2_HEADER_${name.toUpperCase().replaceAll("-", "_")}`;

export = {
  ...shared.lacking(
    "http2",
    `ClientHttp2Session Http2ServerRequest Http2ServerResponse connect createSecureServer createServer getDefaultSettings getPackedSettings
     getUnpackedSettings performServerHandshake`,
  ),
  constants: Object.fromEntries([
    ...PSEUDO_HEADERS.map((name) => [named(name), `:${name}`]),
    ...HEADERS.map((name) => [named(name), name]),
  ]),
  sensitiveHeaders: Symbol.for("nodejs.http2.sensitiveHeaders"),
};
