// Turns a `$` template into a script for the system's shell.
//
// A value never enters the command's text. It is assigned to a variable, and the command refers to that variable, so
// the shell does not parse it. The quoting that is tracked here only decides how the reference is spelt.

/** The tokens that open or close quoting, and those that Bun's shell takes more literally than the system's. */
const TOKEN = /\\[^]|\$\(|\$\?|\$\{[^}]*\}|\$[A-Za-z_]\w*|\[\[?\s|(?<=^|\s)#|[^]/g;
/** Bash evaluates what it finds here as arithmetic, where a subscript can run a command. */
const ARITHMETIC = /\(\(.*__value\d.*\)\)|\[\[(?=.*__value\d).*\s-(?:eq|ne|[lg][te]|v)\s/s;

const quote = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;

class Script {
  #values: string[] = [];
  #command = "";
  /** The quotes, substitutions and comments that are open, innermost last. */
  #open: string[] = [];

  source(text: string): void {
    this.#command += text.replace(TOKEN, (token) => this.#token(token));
  }

  #token(token: string): string {
    const inside = this.#open.at(-1);
    if (inside === "'") {
      if (token.includes("'")) this.#open.pop();
    } else if (token === inside || (inside === "(" && token === ")") || (inside === "#" && token === "\n"))
      this.#open.pop();
    else if (inside === "#") return token;
    else if (token === "$(" || token === "`") this.#open.push(token.at(-1)!);
    else if (inside === '"') return token;
    else if (["'", '"', "(", "#"].includes(token)) this.#open.push(token);
    // Bun splits no variable into words, and has no wildcard but the star.
    else if (/^\$[A-Za-z_]/.test(token)) return `\${${token.slice(1)}:+"${token}"}`;
    else if (token === "?" || token === "[") return `\\${token}`;
    return token;
  }

  value(text: string): void {
    if (text.includes("\0")) throw new TypeError("The shell cannot be given a value that contains a null byte");
    const reference = `\${__value${this.#values.push(text)}}`;
    const inside = this.#open.at(-1);
    if (inside !== "'") this.#command = this.#command.replace(/(?<!\\)\$$/, "\\$");
    this.#command += inside === '"' ? reference : inside === "'" ? `'"${reference}"'` : `"${reference}"`;
  }

  /** Whether the next value is the target of an output redirection. */
  get redirectsOutput(): boolean {
    return this.#command.trimEnd().endsWith(">");
  }

  toString(): string {
    if (ARITHMETIC.test(this.#command) && this.#values.some((value) => value.includes("["))) {
      throw new TypeError("A shell command that does arithmetic cannot be given a value that contains a bracket");
    }
    return this.#values.map((value, index) => `__value${index + 1}=${quote(value)}; `).join("") + this.#command;
  }

  static escape(text: string): string {
    return /^[\w./:@%+-]+$/.test(text) ? text : `"${text.replace(/["$`\\]/g, "\\$&")}"`;
  }
}

export = Script;
