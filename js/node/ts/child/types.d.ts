/** "inherit" leads to the output sink, or for input to nothing. A number is a descriptor. */
export type Channel = "pipe" | "ignore" | "inherit" | number;

export interface Request {
  file: string;
  args: string[];
  stdio: Channel[];
  argv0?: string;
  cwd?: unknown;
  env?: Record<string, unknown> | null;
  detached?: boolean;
  uid?: number;
  gid?: number;
}

export interface Bounds {
  timeout?: number;
  maxBuffer?: number;
  killSignal?: string | number;
}

export interface Exit {
  code: number | null;
  signal: string | null;
}

export interface Finished extends Exit {
  pid: number;
  /** Stdout and stderr, where they were pipes. */
  output: (Buffer | null)[];
  /** Why the process was cut short, if it was. */
  errno?: number;
}
