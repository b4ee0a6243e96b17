import host = require("plugfold:host");

const ops = host.native<{ punycode(text: string, decode: boolean): string }>("formats");
const encode = (text: string) => ops.punycode(text, false);
const decode = (text: string) => ops.punycode(text, true);
/** Changes each label of a domain, and leaves the first half of a mail address alone. */
const eachLabel = (name: string, change: (label: string) => string) =>
  name.replace(/[^@]*$/, (domain) =>
    domain
      .split(/[.\u3002\uff0e\uff61]/)
      .map(change)
      .join("."),
  );

export = {
  decode,
  encode,
  version: "2.1.0",
  toASCII: (name: string) => eachLabel(name, (label) => (/\P{ASCII}/u.test(label) ? `xn--${encode(label)}` : label)),
  toUnicode: (name: string) =>
    eachLabel(name, (label) => (label.startsWith("xn--") ? decode(label.slice(4).toLowerCase()) : label)),
  ucs2: {
    decode: (text: string) => Array.from(text, (character) => character.codePointAt(0)),
    encode: (points: number[]) => String.fromCodePoint(...points),
  },
};
