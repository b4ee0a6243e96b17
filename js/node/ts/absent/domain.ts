import support = require("../support");

export = { ...support.lacking("domain", "Domain create createDomain"), active: null };
