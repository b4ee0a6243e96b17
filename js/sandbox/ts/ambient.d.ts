// What every layer file can use without importing it, beyond the language and the web's globals.

interface Require {
  <T = any>(specifier: string): T;
  resolve(specifier: string, options?: { paths?: string[] }): string;
  cache: Record<string, { exports: unknown }>;
}

/** Inside a function, this loads a module only when it is needed. */
declare function require<T = any>(specifier: string): T;

declare const module: {
  exports: unknown;
  /** Only `plugfold:host` has this. */
  natives(name: string): unknown;
};

declare function setImmediate<A extends unknown[]>(callback: (...args: A) => void, ...args: A): unknown;
declare function clearImmediate(immediate: unknown): void;

interface ErrorConstructor {
  captureStackTrace(target: object, above?: Function): void;
  stackTraceLimit: number;
}
