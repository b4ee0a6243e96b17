import sandbox = require("plugfold:host")

/** `members`, plus a function that throws, naming itself, for any other name that a plugin reads. */
function partial<T extends object>(members: T, name: string): T {
  const isProbe = (key: string | symbol) => typeof key === "symbol" || key === "then" || key === "toJSON"
  return new Proxy(members, {
    get: (_, key) => (key in members || isProbe(key) ? Reflect.get(members, key) : sandbox.unsupported(`${name}.${String(key)}`)),
  })
}

export = partial
