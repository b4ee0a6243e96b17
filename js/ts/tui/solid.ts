// Stands in for `@opentui/solid`, whose renderer is native code: both its JSX runtime, and the functions that
// Solid's own compiler emits calls to. Everything builds inert elements, read once.

import type { Callback, Props } from "./types"

import sandbox = require("plugfold:host")

const RENDERER = `render testRender useRenderer onResize onAnimationTick useTerminalDimensions useKeyboard useKeyHandler
  usePaste onFocus onBlur useSelectionHandler useTimeline extend getComponentCatalogue Portal Slot createSlot`

const jsx = (type: unknown, props: Props) => ({ type, props })

/** Keeps getters, through which compiled components take their props. */
function mergeProps(...sources: unknown[]): Props {
  const each = sources.map((source) => Object.getOwnPropertyDescriptors((typeof source === "function" ? source() : source) ?? {}))
  return Object.defineProperties({}, Object.assign({}, ...each))
}

function insert({ props }: Props, child: unknown, before?: unknown) {
  const at = props.children.indexOf(before)
  props.children.splice(at < 0 ? props.children.length : at, 0, child)
}

export = {
  ...Object.fromEntries(RENDERER.split(/\s+/).map((name) => [name, sandbox.unsupported(`@opentui/solid's ${name}`)])),
  jsx,
  jsxs: jsx,
  jsxDEV: jsx,
  Fragment: (props: Props) => props.children,
  Dynamic: ({ component, ...props }: Props) => jsx(component, props),
  createComponent: jsx,
  createElement: (type: string) => jsx(type, { children: [] }),
  createTextNode: String,
  insert,
  insertNode: insert,
  mergeProps,
  setProp: ({ props }: Props, name: string, value: unknown) => (props[name] = value),
  spread: (element: Props, props: unknown) => void (element.props = mergeProps(element.props, props)),
  effect: (update: Callback, initial: unknown) => void update(initial),
  memo: (compute: Callback) => compute,
  use: (directive: Callback, element: unknown, argument: unknown) => directive(element, argument),
}
