import support = require("../support");

export = support.lacking(
  "repl",
  "REPLServer REPL_MODE_SLOPPY REPL_MODE_STRICT Recoverable isValidSyntax repl start writer",
);
