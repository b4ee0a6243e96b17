import support = require("../support");

export = { ...support.lacking("trace_events", "createTracing"), getEnabledCategories: () => undefined };
