// Reads the inert elements that JSX makes here: `{type, props}`, with nothing behind them that draws.

import type { Props } from "./types"

const TEXT_TAGS = new Set(["text", "span", "b", "i", "u", "em", "strong", "a"])

/** Calls accessors and components until an element of a named type, a list or a plain value is left. */
function resolve(node: any): any {
  if (typeof node === "function") return resolve(node())
  if (typeof node?.type === "function") return resolve(node.type(node.props))
  if (!Array.isArray(node)) return node
  const items = node.flatMap(resolve).filter(isVisible)
  return items.length > 1 ? items : items[0]
}

function isVisible(node: unknown): boolean {
  return node !== undefined && node !== null && typeof node !== "boolean"
}

/** The text inside a node, whatever its elements are. Each one that is not inline gets lines of its own. */
function text(node: unknown): string {
  const flatten = (node: any, inline: boolean): string => {
    const found = resolve(node)
    if (Array.isArray(found)) return found.map((item) => flatten(item, inline)).join(inline ? "" : "\n")
    if (found?.type === "br") return "\n"
    if (found?.props) return flatten(found.props.content ?? found.props.children, TEXT_TAGS.has(found.type))
    return isVisible(found) ? String(found) : ""
  }
  return flatten(node, false)
}

/** What a route or a slot shows, if that is only text. */
function draw(node: unknown): string {
  const found = resolve(node)
  const other = [found].flat().find((item) => item?.props && !TEXT_TAGS.has(item.type))
  if (other) throw undrawable(other)
  return text(found)
}

function undrawable(node: Props | undefined): Error {
  const what = typeof node?.type === "string" ? `<${node.type}>` : "this content"
  return new Error(
    `plugfold cannot draw ${what}: it has no Solid or OpenTUI renderer, and shows only text, toasts, and the alert, confirm, prompt and select dialogs`,
  )
}

export = { resolve, text, draw, undrawable }
