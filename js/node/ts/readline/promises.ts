import readline = require("../readline");

export = readline.promises;
