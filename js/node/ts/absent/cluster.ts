import support = require("../support");

export = {
  ...support.lacking("cluster", "Worker disconnect fork setupMaster setupPrimary"),
  SCHED_NONE: 1,
  SCHED_RR: 2,
  schedulingPolicy: 2,
  isMaster: true,
  isPrimary: true,
  isWorker: false,
  settings: {},
  workers: {},
};
