// Prints docs/modules.md.
import { builtinModules } from "node:module";
import { isUnsupported } from "plugfold:host";

console.log(`# Built-in modules

Every name below can be imported, and throws an error that names it and the plugin when it is called. A module's other
names work, within the limits in [Node and Bun APIs](node.md) and [Web APIs](web.md).

This page is generated: \`UPDATE_DOCS=1 cargo test -p plugfold-node support_table\`.

| Module | Names that work | Names that throw |
|---|---|---|`);
for (const name of builtinModules) {
  const members = Object.entries(await import(name)).filter(([key]) => key !== "default");
  const lacking = members.filter(([, value]) => isUnsupported(value)).map(([key]) => key);
  console.log(`| \`${name}\` | ${members.length - lacking.length} | ${lacking.join(", ")} |`);
}
