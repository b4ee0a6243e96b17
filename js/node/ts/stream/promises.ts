import pipes = require("./pipeline");

export = pipes.promises;
