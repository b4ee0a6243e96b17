import support = require("../support");

export = { ...support.lacking("domain", "create createDomain"), active: null };
