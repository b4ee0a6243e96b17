// node:dns/promises. Names are looked up by the system, which only knows addresses.
import host = require("plugfold:host");
import shared = require("../shared");
import type { NetOps } from "./wire";

type Found = { address: string; family: number };
type Options = number | { family?: number | string; all?: boolean; order?: string };

const ops = host.native<NetOps>("net");

const CODES = `ADDRGETNETWORKPARAMS BADFAMILY BADFLAGS BADHINTS BADNAME BADQUERY BADRESP BADSTR CANCELLED CONNREFUSED DESTRUCTION FILE FORMERR
  LOADIPHLPAPI NODATA NOMEM NONAME NOTFOUND NOTIMP NOTINITIALIZED REFUSED SERVFAIL TIMEOUT`;

let defaultOrder = "verbatim";

async function lookup(hostname: string, given?: Options): Promise<Found | Found[]> {
  const { family, all, order = defaultOrder } = typeof given === "number" ? { family: given } : (given ?? {});
  const wanted = Number(`${family ?? 0}`.at(-1));
  const found = (await ops.lookup(hostname)).filter((entry) => !wanted || entry.family === wanted);
  if (order !== "verbatim") found.sort((a, b) => (a.family - b.family) * (order === "ipv4first" ? 1 : -1));
  if (!found[0])
    throw Object.assign(shared.coded(Error, "ENOTFOUND", `getaddrinfo ENOTFOUND ${hostname}`), {
      syscall: "getaddrinfo",
      hostname,
    });
  return all ? found : found[0];
}

const addresses =
  (family: number) =>
  async (hostname: string): Promise<string[]> =>
    ((await lookup(hostname, { family, all: true })) as Found[]).map((entry) => entry.address);

export = {
  ...Object.fromEntries(CODES.split(/\s+/).map((name) => [name, `E${name}`])),
  ...shared.lacking(
    "dns",
    `Resolver getServers setServers lookupService reverse resolveAny resolveCaa resolveCname resolveMx resolveNaptr resolveNs resolvePtr
     resolveSoa resolveSrv resolveTlsa resolveTxt`,
  ),
  EOF: "EOF",
  lookup,
  resolve: (hostname: string, type = "A") =>
    type === "A" || type === "AAAA"
      ? addresses(type === "A" ? 4 : 6)(hostname)
      : host.unsupported(`dns.resolve of ${type} records`)(),
  resolve4: addresses(4),
  resolve6: addresses(6),
  getDefaultResultOrder: () => defaultOrder,
  setDefaultResultOrder: (order: string) => void (defaultOrder = order),
};
