// The `navigator` global. Libraries read it as they load, so this file requires nothing else.
import host = require("plugfold:host");

const ops = host.native<{ userAgent(): string; platform(): string; cores(): number }>("navigator");

export = {
  navigator: {
    userAgent: ops.userAgent(),
    platform: ops.platform(),
    get hardwareConcurrency(): number {
      return ops.cores();
    },
    [Symbol.toStringTag]: "Navigator",
  },
};
