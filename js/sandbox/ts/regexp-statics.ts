// `RegExp.$1` and its kin, which QuickJS lacks. Recording every match is slow, so this is loaded only for a file that
// mentions them.

const { exec } = RegExp.prototype;
let last: RegExpExecArray | undefined;

// oxlint-disable-next-line no-extend-native
RegExp.prototype.exec = function (this: RegExp, text: string): RegExpExecArray | null {
  const match = exec.call(this, text);
  if (match) last = match;
  return match;
};

function define(name: string, read: (match: RegExpExecArray) => string | undefined): void {
  Object.defineProperty(RegExp, name, { get: () => (last && read(last)) ?? "", configurable: true });
}

for (let group = 1; group <= 9; group++) define(`$${group}`, (match) => match[group]);
define("lastMatch", (match) => match[0]);
define("leftContext", (match) => match.input.slice(0, match.index));
define("rightContext", (match) => match.input.slice(match.index + match[0].length));

export = {};
