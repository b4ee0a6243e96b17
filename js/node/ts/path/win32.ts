import path = require("../path");

export = path.win32;
