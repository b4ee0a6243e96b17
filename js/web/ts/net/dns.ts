// node:dns.
import promises = require("./dns-promises");

type Callback = (error: unknown, ...results: unknown[]) => void;

function withCallback<A extends unknown[]>(run: (...args: A) => Promise<unknown>): (...args: unknown[]) => void {
  const call = (...args: unknown[]): void => {
    const callback = args.pop() as Callback;
    // One address is passed as two arguments: the address and its family.
    run(...(args as A)).then(
      (result) => callback(null, ...(Array.isArray(result) ? [result] : Object.values(result as object))),
      callback,
    );
  };
  return Object.assign(call, { [Symbol.for("nodejs.util.promisify.custom")]: run });
}

export = {
  ...promises,
  promises,
  lookup: withCallback(promises.lookup),
  resolve: withCallback(promises.resolve),
  resolve4: withCallback(promises.resolve4),
  resolve6: withCallback(promises.resolve6),
  ADDRCONFIG: 32,
  ALL: 16,
  V4MAPPED: 8,
};
