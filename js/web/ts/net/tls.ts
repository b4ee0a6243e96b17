// node:tls.
import shared = require("../shared");

const classes = (): typeof import("./tls-socket") => require("./tls-socket");

/** Holds options until a connection needs them. */
class SecureContext {
  readonly options: object;

  constructor(options: object = {}) {
    this.options = options;
  }
}

export = {
  ...shared.lacking(
    "tls",
    "checkServerIdentity convertALPNProtocols getCACertificates getCiphers parseCertString setDefaultCACertificates",
  ),
  TLSSocket: shared.deferredClass(() => classes().TLSSocket),
  Server: shared.deferredClass(() => classes().Server),
  SecureContext,
  connect: (...args: unknown[]): object => new (classes().TLSSocket)().connect(...args),
  createServer: (...args: unknown[]): object => Reflect.construct(classes().Server, args),
  createSecureContext: (options?: object) => new SecureContext(options),
  // The system's certificates are used, so none are bundled.
  rootCertificates: [],
  CLIENT_RENEG_LIMIT: 3,
  CLIENT_RENEG_WINDOW: 600,
  DEFAULT_CIPHERS: "",
  DEFAULT_ECDH_CURVE: "auto",
  DEFAULT_MIN_VERSION: "TLSv1.2",
  DEFAULT_MAX_VERSION: "TLSv1.3",
};
