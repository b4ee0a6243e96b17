import support = require("../support");

export = { ...support.lacking("inspector", "Session close console open waitForDebugger"), url: () => undefined };
