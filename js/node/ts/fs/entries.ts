import args = require("./arguments");

const { constants } = args;
const MODE = Symbol("mode");

class Kind {
  declare [MODE]: number;
  declare mode?: any;

  #is(type: string): boolean {
    return (Number(this.mode ?? this[MODE]) & constants.S_IFMT) === constants[type];
  }

  isFile(): boolean {
    return this.#is("S_IFREG");
  }

  isDirectory(): boolean {
    return this.#is("S_IFDIR");
  }

  isSymbolicLink(): boolean {
    return this.#is("S_IFLNK");
  }

  isBlockDevice(): boolean {
    return this.#is("S_IFBLK");
  }

  isCharacterDevice(): boolean {
    return this.#is("S_IFCHR");
  }

  isFIFO(): boolean {
    return this.#is("S_IFIFO");
  }

  isSocket(): boolean {
    return this.#is("S_IFSOCK");
  }
}

const FIELDS = ["dev", "mode", "nlink", "uid", "gid", "rdev", "blksize", "ino", "size", "blocks"];
const TIMES = ["atime", "mtime", "ctime", "birthtime"];

class Stats extends Kind {
  [field: string]: any;

  /** `numbers` holds the fields, then seconds and nanoseconds for each time. */
  constructor(numbers: number[] = [], bigint = false) {
    super();
    for (let i = 0; i < FIELDS.length; i++) this[FIELDS[i]] = bigint ? BigInt(numbers[i] ?? 0) : (numbers[i] ?? 0);
    for (let i = 0; i < TIMES.length; i++) {
      const [seconds = 0, nanos = 0] = numbers.slice(FIELDS.length + 2 * i);
      const millis = seconds * 1000 + nanos / 1e6;
      this[`${TIMES[i]}Ms`] = bigint ? BigInt(Math.floor(millis)) : millis;
      if (bigint) this[`${TIMES[i]}Ns`] = BigInt(seconds) * 1_000_000_000n + BigInt(nanos);
      this[TIMES[i]] = new Date(Math.round(millis));
    }
  }
}

class Dirent extends Kind {
  name: string;
  parentPath: string;

  constructor(name: string, mode: number, parentPath: string) {
    super();
    this.name = name;
    this.parentPath = parentPath;
    Object.defineProperty(this, MODE, { value: mode });
  }

  get path(): string {
    return this.parentPath;
  }
}

export = { Dirent, Stats };
