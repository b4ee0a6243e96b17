import host = require("plugfold:host");
import steps = require("../fs/steps");
import paths = require("../path");
import support = require("../support");
import type { Options, Steps } from "../fs/types";

const ops = host.native<{ matches(pattern: string, path: string): boolean }>("glob");

class Glob {
  #pattern: string;

  constructor(pattern: string) {
    this.#pattern = support.needString("pattern", pattern);
  }

  *#find(given: string | Options = {}): Steps<string[]> {
    const {
      cwd,
      absolute,
      dot = false,
      onlyFiles = true,
      followSymlinks = false,
    } = typeof given === "string" ? ({ cwd: given } as Options) : given;
    const root = paths.resolve(cwd ?? ".");
    const found: string[] = yield ["glob", [root, this.#pattern, { dot, onlyFiles, followSymlinks }], "open", root];
    return absolute ? found.map((path) => paths.resolve(root, path)) : found;
  }

  async *scan(options?: string | Options): AsyncGenerator<string> {
    yield* await steps.runAsync(this.#find(options));
  }

  scanSync(options?: string | Options): Iterable<string> {
    return steps.runSync(this.#find(options)).values();
  }

  match(path: string): boolean {
    return ops.matches(this.#pattern, support.needString("path", path));
  }
}

export = Glob;
