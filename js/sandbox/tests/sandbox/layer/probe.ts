import type { Absent } from "./absent";
import host = require("plugfold:host");

const ops = host.native<Absent>("probe");

export = {
  ...ops,
  host,
  lacking: host.unsupported("probe.lacking"),
  shout(this: string): string {
    return this.toUpperCase();
  },
  get costly(): boolean {
    return (globalThis.paid = true);
  },
};
