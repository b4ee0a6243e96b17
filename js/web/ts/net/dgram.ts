// node:dgram, which can be imported but not used.
import shared = require("../shared");

export = shared.lacking("dgram", "Socket createSocket");
