// What the parts of a TUI plugin's `api` share.

export type Callback = (...args: any[]) => unknown
export type Props = Record<string, any>

/** One activation's link to the host. Each operation is a variant of `Request` in the runtime. */
export interface Link {
  plugin: string
  /** Gives the answer, or for a slow operation a promise of it. */
  send<T = void>(op: string, fields?: object): T
  /** Makes a function callable by the host, under the number returned, until it is released. */
  keep(callback: Callback): number
  release(id: number): void
  /** Registers what `describe` returns, and gives the function that undoes it. */
  register(op: string, describe: (keep: Link["keep"]) => object): () => void
}
