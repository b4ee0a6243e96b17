import support = require("../support");

/** `structuredClone` looks for this. */
const UNCLONEABLE = Symbol.for("plugfold.uncloneable");

export = {
  ...support.lacking(
    "worker_threads",
    "Worker getEnvironmentData isMarkedAsUntransferable markAsUntransferable moveMessagePortToContext " +
      "postMessageToThread receiveMessageOnPort setEnvironmentData",
  ),
  BroadcastChannel: support.deferred(() => BroadcastChannel),
  MessageChannel: support.deferred(() => MessageChannel),
  MessagePort: support.deferred(() => MessagePort),
  SHARE_ENV: Symbol.for("nodejs.worker_threads.SHARE_ENV"),
  markAsUncloneable: (value: unknown) => void Reflect.defineProperty(Object(value), UNCLONEABLE, { value: true }),
  isInternalThread: false,
  isMainThread: true,
  parentPort: null,
  resourceLimits: {},
  threadId: 0,
  threadName: "",
  workerData: null,
};
