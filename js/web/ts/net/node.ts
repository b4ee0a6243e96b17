// node:net. The classes need node:stream, so they load when one is first used.
import host = require("plugfold:host");
import shared = require("../shared");
import type { NetOps } from "./wire";

const ops = host.native<NetOps>("net");
const sockets = (): typeof import("./socket") => require("./socket");
const servers = (): typeof import("./server") => require("./server");

const isIP = (text: unknown): number => ops.ipVersion(`${text}`);
const connect = (...args: unknown[]): object => new (sockets().Socket)(sockets().normalise(args)[0]).connect(...args);

const Socket = shared.deferredClass(() => sockets().Socket);

export = {
  ...shared.lacking("net", "SocketAddress _setSimultaneousAccepts"),
  BlockList: shared.deferredClass(() => require("./block-list").BlockList),
  Socket,
  Stream: Socket,
  Server: shared.deferredClass(() => servers().Server),
  connect,
  createConnection: connect,
  createServer: (...args: unknown[]): object => Reflect.construct(servers().Server, args),
  _normalizeArgs: (args: unknown[]) => sockets().normalise(args),
  isIP,
  isIPv4: (text: unknown) => isIP(text) === 4,
  isIPv6: (text: unknown) => isIP(text) === 6,
  // A connection always tries each address in turn, so these settings change nothing.
  getDefaultAutoSelectFamily: () => true,
  setDefaultAutoSelectFamily: shared.ignore,
  getDefaultAutoSelectFamilyAttemptTimeout: () => 250,
  setDefaultAutoSelectFamilyAttemptTimeout: shared.ignore,
};
