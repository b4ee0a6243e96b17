import args = require("./fs/arguments");
import system = require("./system");

export = { ...system.tables.errno, ...system.tables.signals, ...args.constants };
