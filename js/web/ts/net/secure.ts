// TLS options, from the forms that Node and Bun accept.
import host = require("plugfold:host");
import shared = require("../shared");
import type { TlsOptions } from "../fetch/wire";

type Given = {
  rejectUnauthorized?: boolean;
  ca?: unknown;
  cert?: unknown;
  key?: unknown;
  pfx?: unknown;
  ALPNProtocols?: unknown;
  secureContext?: { options: Given };
};

function pem(source: unknown): string | undefined {
  if (!source) return undefined;
  if (Array.isArray(source)) return source.map(pem).join("\n");
  if (typeof source === "string") return source;
  // Bun also takes a Bun.file().
  return shared.isBinary(source)
    ? shared.fromUtf8(shared.view(source))
    : require("node:fs").readFileSync((source as { name: string }).name, "utf8");
}

function tlsOptions(given: Given): TlsOptions {
  const { rejectUnauthorized, ca, cert, key, pfx, ALPNProtocols } = { ...given, ...given.secureContext?.options };
  if (pfx) host.unsupported("The TLS option pfx")();
  return {
    rejectUnauthorized,
    ca: pem(ca),
    cert: pem(cert),
    key: pem(key),
    alpn: Array.isArray(ALPNProtocols) ? ALPNProtocols : undefined,
  };
}

export = { tlsOptions };
