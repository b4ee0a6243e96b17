(host, modules, globals) => {
  const require = host.createRequire("");
  const list = (names) => names.map((name) => `\`${name}\``).join(" ");
  // Constants differ between systems, and there are hundreds.
  const constant = (name, value) => /^[A-Z]/.test(name) && typeof value === "number";

  function row(name) {
    const exports = require(name);
    const names = Object.keys(exports).filter((key) => !key.startsWith("_") && !constant(key, exports[key]));
    const { works = [], throws = [] } = Object.groupBy(names.sort(), (key) => (host.isUnsupported(exports[key]) ? "throws" : "works"));
    return `| \`${name}\` | ${list(works)} | ${list(throws)} |`;
  }

  const lookUp = (path) => path.split(".").reduce((holder, step) => holder[step], globalThis);
  const { present = [], absent = [] } = Object.groupBy(globals, (name) => (host.isUnsupported(lookUp(name)) ? "absent" : "present"));

  return `# Node, Bun and web APIs

What plugins can use besides the language itself. A name under *Throws* can be imported; calling it throws an error that
names it and the plugin. So does an option that a present name lacks.

This page is written from the code by \`UPDATE_DOCS=1 cargo test -p plugfold-js support_table\`.

## Modules

Numeric constants are left out. The global \`Bun\` is the module \`bun\`.

| Module | Present | Throws |
|---|---|---|
${modules.filter((name) => /^(node:|bun)/.test(name)).map(row).join("\n")}

## Globals

${list(present)}
${absent.length > 0 ? `\nThese throw: ${list(absent)}\n` : ""}`;
}
