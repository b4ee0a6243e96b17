// Stands in for `@opentui/core`, which is native code. Plugins use its colours and attributes as they load.

import sandbox = require("plugfold:host")

const RENDERER = `createCliRenderer CliRenderer Renderable BoxRenderable TextRenderable InputRenderable TextareaRenderable
  SelectRenderable ScrollBoxRenderable MarkdownRenderable CodeRenderable SyntaxStyle StyledText KeyEvent MouseEvent
  t fg bg bold dim italic underline`
const ATTRIBUTES = ["BOLD", "DIM", "ITALIC", "UNDERLINE", "BLINK", "INVERSE", "HIDDEN", "STRIKETHROUGH"]

/** A colour, with each channel from 0 to 1. */
class RGBA {
  r = 0
  g = 0
  b = 0
  a = 0

  static fromValues(r: number, g: number, b: number, a = 1): RGBA {
    return Object.assign(new RGBA(), { r, g, b, a })
  }

  static fromInts(r: number, g: number, b: number, a = 255): RGBA {
    return RGBA.fromValues(r / 255, g / 255, b / 255, a / 255)
  }

  static fromHex(hex: string): RGBA {
    const digits = /^#?([\da-f]{3,4}|[\da-f]{6}|[\da-f]{8})$/i.exec(hex)?.[1]
    if (!digits) throw new TypeError(`${JSON.stringify(hex)} is not a hexadecimal colour`)
    const pairs = (digits.length < 6 ? digits.replace(/./g, "$&$&") : digits).match(/../g)!
    return RGBA.fromInts(...(pairs.map((pair) => Number.parseInt(pair, 16)) as [number, number, number]))
  }

  toInts(): number[] {
    return [this.r, this.g, this.b, this.a].map((channel) => Math.round(channel * 255))
  }
}

export = {
  ...Object.fromEntries(RENDERER.split(/\s+/).map((name) => [name, sandbox.unsupported(`@opentui/core's ${name}`)])),
  RGBA,
  parseColor: (color: string | RGBA) => (typeof color !== "string" ? color : color === "transparent" ? new RGBA() : RGBA.fromHex(color)),
  TextAttributes: { NONE: 0, ...Object.fromEntries(ATTRIBUTES.map((name, bit) => [name, 1 << bit])) },
}
