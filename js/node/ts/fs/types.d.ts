/** An op, its arguments, the system call that a failure names, and the paths that it names. */
export type Call = [op: string, args: unknown[], syscall: string, path?: unknown, dest?: string];

/** A file operation that has not been told yet whether to block. */
export type Steps<T = void> = Generator<Call, T, any>;

export type PathLike = string | Uint8Array | URL;

export type Options = Record<string, any>;
