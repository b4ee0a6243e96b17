// `define` exists for its types, so a plugin that imports it needs nothing installed.

export = { define: <Plugin>(plugin: Plugin): Plugin => plugin }
