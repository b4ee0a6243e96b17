import support = require("../support");

export = {
  ...support.lacking(
    "worker_threads",
    "BroadcastChannel Worker getEnvironmentData isMarkedAsUntransferable markAsUntransferable moveMessagePortToContext " +
      "postMessageToThread receiveMessageOnPort setEnvironmentData",
  ),
  MessageChannel: support.deferred(() => MessageChannel),
  MessagePort: support.deferred(() => MessagePort),
  SHARE_ENV: Symbol.for("nodejs.worker_threads.SHARE_ENV"),
  // HTTP libraries mark every object that they make, if this exists.
  markAsUncloneable: undefined,
  isInternalThread: false,
  isMainThread: true,
  parentPort: null,
  resourceLimits: {},
  threadId: 0,
  threadName: "",
  workerData: null,
};
