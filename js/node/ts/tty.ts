import support = require("./support");

// A plugin's standard streams lead to the output sink, never to a terminal.
export = { ...support.lacking("tty", "ReadStream WriteStream"), isatty: () => false };
