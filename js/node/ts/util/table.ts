// The text of `console.table`.
import inspect = require("./inspect");

function table(data: unknown, only?: string[]): unknown {
  if (typeof data !== "object" || data === null) return data;
  const entries = data instanceof Map || data instanceof Set ? Object.entries([...data]) : Object.entries(data);
  const records = entries.map(([, row]) => (typeof row === "object" && row !== null ? row : { Values: row }));
  const columns = only ?? [...new Set(records.flatMap((record) => Object.keys(record)))];
  const cell = (record: any, column: string) =>
    column in record ? inspect(record[column], { depth: 0, breakLength: Infinity }) : "";
  const rows = [
    ["(index)", ...columns],
    ...records.map((record, i) => [entries[i][0], ...columns.map((column) => cell(record, column))]),
  ];
  const widths = rows[0].map((_, i) => rows.reduce((widest, row) => Math.max(widest, row[i].length), 0));
  const rule = ([left, middle, right]: string) =>
    left + widths.map((width) => "─".repeat(width + 2)).join(middle) + right;
  const [head, ...body] = rows.map((row) => `│ ${row.map((text, i) => text.padEnd(widths[i])).join(" │ ")} │`);
  return [rule("┌┬┐"), head, rule("├┼┤"), ...body, rule("└┴┘")].join("\n");
}

export = table;
