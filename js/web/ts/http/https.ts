// node:https.
import common = require("./module");

export = common.httpModule(true);
