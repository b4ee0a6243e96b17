// The globals that this layer supplies.

type Buffer = ReturnType<typeof import("./buffer/class").wrap>;
type BufferEncoding = string;

declare const Buffer: typeof import("./buffer/class").Buffer;

declare const process: {
  argv: string[];
  env: Record<string, string | undefined>;
  execPath: string;
  pid: number;
  platform: string;
  revision: string;
  versions: Record<string, string>;
  cwd(): string;
  emitWarning(warning: string | Error, type?: string, code?: string): void;
  nextTick(callback: Function, ...args: unknown[]): void;
};
