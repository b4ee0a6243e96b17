// Toasts, dialogs, routes and slots.

import type { Callback, Link, Props } from "./types"
import elements = require("./elements")

type Answer = { type: "dismiss" | "confirm" | "cancel" } | { type: "text" | "choice"; value: string | number }

interface Open {
  callback?: number
  onClose?: Callback
}

const KINDS = { DialogAlert: "alert", DialogConfirm: "confirm", DialogPrompt: "prompt", DialogSelect: "select" }

function create(link: Link) {
  let open: Open | undefined
  let size = "medium"

  function clear() {
    const closing = open
    if (!closing) return
    open = undefined
    size = "medium"
    if (closing.callback) link.release(closing.callback)
    link.send("closeDialog")
    closing.onClose?.()
  }

  function replace(render: unknown, onClose?: Callback) {
    clear()
    let element = elements.resolve(render)
    const frame = element?.type === "Dialog" ? element.props : undefined
    if (frame) element = elements.resolve(frame.children)
    const kind = KINDS[element?.type as keyof typeof KINDS]
    if (!kind) throw elements.undrawable(element)

    const props: Props = element.props
    const self: Open = (open = { onClose })
    // A busy prompt takes no answer: the plugin replaces it when its work is done.
    if (props.busy) return toast({ title: props.title, message: props.busyText ?? "Working…" })
    const options: Props[] = [...(props.options ?? [])].filter((option) => !option.disabled)
    self.callback = link.keep(async (answer: Answer) => {
      try {
        if (answer.type === "dismiss") await frame?.onClose?.()
        await respond(props, options, answer)
      } finally {
        if (open === self) clear()
      }
    })
    link.send("dialog", { callback: self.callback, dialog: describe(kind, props, options) })
  }

  const toast = (toast: Props) => void link.send("toast", { toast: { ...toast, message: String(toast.message) } })
  const components = [...Object.keys(KINDS), "Dialog", "Prompt", "Slot"].map((type) => [type, (props: Props) => ({ type, props })])
  const dialog = {
    replace,
    clear,
    setSize: (to: string) => void (size = to),
    get size() {
      return size
    },
    get open() {
      return open !== undefined || link.send<boolean>("dialogOpen")
    },
    get depth() {
      return Number(this.open)
    },
  }
  return { ...Object.fromEntries(components), toast, dialog }
}

function describe(type: string, props: Props, options: Props[]) {
  const { text } = elements
  const current = options.findIndex(({ value }) => JSON.stringify(value) === JSON.stringify(props.current))
  return {
    type,
    title: text(props.title),
    message: text(props.message ?? props.description),
    placeholder: text(props.placeholder),
    value: text(props.value),
    current: props.current !== undefined && current >= 0 ? current : undefined,
    options: options.map((option) => ({
      title: text(option.title),
      description: text(option.description),
      category: text(option.category),
      footer: text(option.footer),
    })),
  }
}

async function respond(props: Props, options: Props[], answer: Answer) {
  if (answer.type === "choice") {
    const option = options[answer.value as number]!
    await Promise.all([option.onSelect?.(), props.onSelect?.(option)])
  } else if (answer.type === "text") await props.onConfirm?.(answer.value)
  else if (answer.type === "confirm") await props.onConfirm?.()
  else await props.onCancel?.()
}

function routes(link: Link) {
  return {
    register: (routes: { name: string; render: Callback }[]) =>
      link.register("routes", (keep) => ({
        routes: routes.map((route) => [route.name, keep((params) => elements.draw(route.render({ params: params ?? undefined })))]),
      })),
    navigate: (name: string, params?: Props) => void link.send("navigate", { place: { name, params } }),
    get current() {
      return link.send<Props>("place")
    },
  }
}

function slots(link: Link, context: object) {
  let count = 0
  function register(plugin: { order?: number; slots: Record<string, Callback>; setup?: Callback; dispose?: Callback }) {
    const id = count++ ? `${link.plugin}:${count - 1}` : link.plugin
    const renderers = Object.entries(plugin.slots).filter(([, render]) => render)
    plugin.setup?.(context)
    link.register("slots", (keep) => ({
      name: id,
      order: plugin.order,
      slots: renderers.map(([name, render]) => [name, keep((props) => elements.draw(render(context, props ?? {})))]),
    }))
    if (plugin.dispose) link.send("cleanup", { callback: link.keep(() => plugin.dispose?.()) })
    return id
  }
  return { register }
}

export = { create, routes, slots }
