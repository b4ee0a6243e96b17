// `Date`, changed only so that the host knows when the clock is read.

import host = require("./host");

const clock = host.native<{ Date: DateConstructor; now(): number }>("clock");
const Original = clock.Date;

const Watched = new Proxy(Original, {
  apply: (): string => new Original(clock.now()).toString(),
  construct: (_, args: unknown[], target: Function): object =>
    Reflect.construct(Original, args.length === 0 ? [clock.now()] : args, target === Watched ? Original : target),
}) as DateConstructor;

Original.now = clock.now;
Original.prototype.constructor = Watched;

export = Watched;
