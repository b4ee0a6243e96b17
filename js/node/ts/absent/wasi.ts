import support = require("../support");

export = support.lacking("wasi", "WASI");
