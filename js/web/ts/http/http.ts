// node:http.
import host = require("plugfold:host");
import shared = require("../shared");
import checks = require("./headers");
import common = require("./module");
import type { HttpOps } from "../net/wire";

const messages = (): typeof import("./messages") => require("./messages");

const METHODS = `ACL BIND CHECKOUT CONNECT COPY DELETE GET HEAD LINK LOCK M-SEARCH MERGE MKACTIVITY MKCALENDAR MKCOL MOVE NOTIFY OPTIONS PATCH POST
  PROPFIND PROPPATCH PURGE PUT QUERY REBIND REPORT SEARCH SOURCE SUBSCRIBE TRACE UNBIND UNLINK UNLOCK UNSUBSCRIBE`;

export = Object.assign(
  common.httpModule(false),
  checks,
  shared.lacking("http", "_connectionListener setGlobalProxyFromEnv setMaxIdleHTTPParsers"),
  {
    ClientRequest: shared.deferredClass(() => common.client().ClientRequest),
    ServerResponse: shared.deferredClass(() => common.server().ServerResponse),
    IncomingMessage: shared.deferredClass(() => messages().IncomingMessage),
    OutgoingMessage: shared.deferredClass(() => messages().OutgoingMessage as never),
    WebSocket: shared.deferredClass(() => require("../websocket/client").WebSocket),
    CloseEvent: shared.deferredClass(() => require("../events").CloseEvent),
    MessageEvent: shared.deferredClass(() => require("../events").MessageEvent),
    METHODS: METHODS.split(/\s+/),
    STATUS_CODES: host.native<HttpOps>("http").reasons(),
    maxHeaderSize: 16384,
  },
);
