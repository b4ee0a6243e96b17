// Writes the small WebAssembly modules that the tests run.
const sized = (items) => [items.length, ...items]
const list = (...items) => [items.length, ...items.flat()]
const name = (text) => sized([...new TextEncoder().encode(text)])
const section = (id, ...items) => [id, ...sized(list(...items))]
const signature = (params, results) => [0x60, ...sized(params), ...sized(results)]
const body = (...code) => sized([0, ...code, 0x0b])
const [I32, I64, EXTERNREF] = [0x7f, 0x7e, 0x6f]

/** Imports `env.back(i32) -> i32`. */
export const sample = Uint8Array.from([
  0, 0x61, 0x73, 0x6d, 1, 0, 0, 0,
  ...section(1, signature([I32], [I32]), signature([I64], [I64]), signature([], []), signature([EXTERNREF], [EXTERNREF])),
  ...section(2, [...name("env"), ...name("back"), 0, 0]),
  ...section(3, 0, 0, 0, 1, 2, 3),
  ...section(5, [0, 1]),
  ...section(7, ...["relay", "load", "grow", "twice", "spin", "pass"].map((text, index) => [...name(text), 0, index + 1]), [...name("memory"), 2, 0]),
  ...section(
    10,
    body(0x20, 0, 0x10, 0, 0x41, 1, 0x6a), // back(n) + 1
    body(0x20, 0, 0x2d, 0, 0), // the byte at n
    body(0x20, 0, 0x40, 0), // memory.grow(n)
    body(0x20, 0, 0x20, 0, 0x7c), // n + n
    body(0x03, 0x40, 0x0c, 0, 0x0b), // loops for ever
    body(0x20, 0),
  ),
])
