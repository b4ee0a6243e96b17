// `finished` and `pipeline`. They accept any object that behaves like a stream.
import support = require("../support");
import Readable = require("./readable");
import Writable = require("./writable");

type Callback = (error?: Error | null, value?: unknown) => void;

interface Options {
  readable?: boolean;
  writable?: boolean;
  signal?: AbortSignal;
  end?: boolean;
}

const isStream = (value: any) =>
  typeof value?.on === "function" && (typeof value.pipe === "function" || typeof value.write === "function");

function finished(stream: any, options: Options | Callback, callback?: Callback): () => void {
  if (typeof options === "function") return finished(stream, {}, options);
  if (!isStream(stream)) throw support.wrongType("stream", "an instance of Stream", stream);
  const { _readableState: input, _writableState: output } = stream;
  let reading = (options?.readable ?? Boolean(input ?? stream.readable)) && !input?.endEmitted;
  let writing = (options?.writable ?? typeof stream.write === "function") && !output?.finished;
  const side = input ?? output;
  // A stream that is about to close itself is waited for, so that its file or socket is really closed.
  const willClose = () =>
    side?.autoDestroy &&
    side.emitClose &&
    (input?.endEmitted ?? true) &&
    (output?.finished ?? true) &&
    !side.closeEmitted;
  let settled = false;
  const settle = (error?: Error | null) => {
    if (settled) return;
    settled = true;
    stopWaiting();
    callback!.call(stream, error);
  };
  const check = () => !reading && !writing && !willClose() && settle();
  const listeners = Object.entries({
    end: () => ((reading = false), check()),
    finish: () => ((writing = false), check()),
    error: settle,
    close: () =>
      settle(
        side?.errored ??
          (reading || writing ? support.coded(Error, "ERR_STREAM_PREMATURE_CLOSE", "Premature close") : undefined),
      ),
  });
  for (const [name, listener] of listeners) stream.on(name, listener);
  const stopWaiting = support.onAbort(options?.signal, () =>
    support.nextTick(settle, support.abortError(options.signal)),
  );
  support.nextTick(side?.closeEmitted || side?.errorEmitted ? listeners[3][1] : check);
  return () => {
    settled = true;
    stopWaiting();
    for (const [name, listener] of listeners) stream.removeListener(name, listener);
  };
}

function run(stages: any[], { signal, end = true }: Options, callback: Callback): any {
  if (stages.length < 2) throw support.coded(TypeError, "ERR_MISSING_ARGS", 'The "streams" argument must be specified');
  const streams: any[] = [];
  let controller: AbortController | undefined;
  let [pending, result, settled] = [0, undefined as unknown, false];
  const step = (error?: Error | null) => {
    if (settled || (!error && --pending > 0)) return;
    settled = true;
    stopWaiting();
    if (error) {
      controller?.abort();
      for (const stream of streams) if (!stream._isStdio) stream.destroy?.(error);
    }
    support.nextTick(callback, error ?? undefined, result);
  };
  const stopWaiting = support.onAbort(signal, () => support.nextTick(step, support.abortError(signal)));

  let previous: any;
  for (const [index, given] of stages.entries()) {
    const last = index === stages.length - 1;
    const context = typeof given === "function" && { signal: (controller ??= new AbortController()).signal };
    const stage = !context ? given : index === 0 ? given(context) : given(previous, context);
    pending++;
    if (last && context && typeof stage?.then === "function") {
      stage.then((value: unknown) => ((result = value), step()), step);
      return stage;
    }
    const receives = index > 0 && !context;
    const stream = isStream(stage) ? stage : receives ? fromWeb(stage) : Readable.from(stage);
    const leftOpen = last && receives && (!end || stream._isStdio);
    streams.push(stream);
    if (leftOpen) finished(previous, { writable: false }, step);
    else finished(stream, { readable: !last || !receives, writable: receives }, step);
    if (leftOpen && !stream._isStdio) stream.once("error", step);
    if (receives) previous.pipe(stream, { end: !leftOpen });
    else if (last) stream.resume();
    previous = stream;
  }
  return previous;
}

function fromWeb(web: any): unknown {
  return typeof web?.getWriter === "function"
    ? Writable.fromWeb(web)
    : require<typeof import("./adapters")>("./adapters").duplexFrom(web);
}

const listed = (args: any[]): any[] => (args.length === 1 && Array.isArray(args[0]) ? args[0] : args);

function pipeline(...args: any[]): any {
  const callback = support.needFunction("callback", args.pop());
  return run(listed(args), {}, callback);
}

const promises = {
  finished: (stream: unknown, options: Options = {}) =>
    new Promise<void>(
      (resolve, reject) => void finished(stream, options, (error) => (error ? reject(error) : resolve())),
    ),
  pipeline(...args: any[]): Promise<unknown> {
    const options =
      args.at(-1) === undefined || Object.getPrototypeOf(args.at(-1)) === Object.prototype ? args.pop() : undefined;
    return new Promise(
      (resolve, reject) =>
        void run(listed(args), options ?? {}, (error, value) => (error ? reject(error) : resolve(value))),
    );
  },
};

const custom = Symbol.for("nodejs.util.promisify.custom");
export = {
  isStream,
  promises,
  finished: Object.assign(finished, { [custom]: promises.finished }),
  pipeline: Object.assign(pipeline, { [custom]: promises.pipeline }),
};
