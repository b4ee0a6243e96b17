import flavour = require("./path/flavour");

const posix = flavour({ sep: "/", delimiter: ":", rootOf: (path) => (path[0] === "/" ? "/" : "") });
// A drive, with or without a separator; a network share; or a lone separator.
const WINDOWS_ROOT = /^(?:[a-z]:[\\/]?|[\\/]{2}[^\\/]+[\\/]+[^\\/]+[\\/]?|[\\/])?/i;
const win32 = flavour({ sep: "\\", delimiter: ";", rootOf: (path) => WINDOWS_ROOT.exec(path)![0] });

const both = { posix, win32 };
Object.assign(win32, both);
export = Object.assign(posix, both);
