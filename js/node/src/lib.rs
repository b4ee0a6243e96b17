//! Node's and Bun's system APIs for plugfold sandboxes: files, processes, streams and SQLite.
//!
//! The native half is here. The TypeScript in `ts/` gives it Node's shape, and each of its files is
//! loaded when a plugin first needs it.

mod child;
mod fs;
mod glob;
mod os;
mod process;
mod sqlite;
mod system;
mod text;
mod watch;

use plugfold_sandbox::Layer;

/// The modules and globals of this crate. It expects the web layer beside it.
pub const LAYER: Layer = Layer {
    name: "node",
    files: Files::get,
    modules: &[
        ("bun", "bun.ts"),
        ("bun:jsc", "absent/jsc.ts"),
        ("bun:sqlite", "sqlite/bun.ts"),
        ("bun:test", "absent/test.ts"),
        ("node:assert", "assert.ts"),
        ("node:assert/strict", "assert/strict.ts"),
        ("node:buffer", "buffer.ts"),
        ("node:child_process", "child_process.ts"),
        ("node:cluster", "absent/cluster.ts"),
        ("node:console", "console.ts"),
        ("node:constants", "constants.ts"),
        ("node:diagnostics_channel", "diagnostics_channel.ts"),
        ("node:domain", "absent/domain.ts"),
        ("node:events", "events.ts"),
        ("node:fs", "fs.ts"),
        ("node:fs/promises", "fs/promises.ts"),
        ("node:inspector", "absent/inspector.ts"),
        ("node:inspector/promises", "absent/inspector.ts"),
        ("node:module", "module.ts"),
        ("node:os", "os.ts"),
        ("node:path", "path.ts"),
        ("node:path/posix", "path.ts"),
        ("node:path/win32", "path/win32.ts"),
        ("node:process", "process.ts"),
        ("node:punycode", "punycode.ts"),
        ("node:readline", "readline.ts"),
        ("node:readline/promises", "readline/promises.ts"),
        ("node:repl", "absent/repl.ts"),
        ("node:sqlite", "sqlite/node.ts"),
        ("node:stream", "stream.ts"),
        ("node:stream/consumers", "stream/consumers.ts"),
        ("node:stream/promises", "stream/promises.ts"),
        ("node:string_decoder", "string_decoder.ts"),
        ("node:sys", "util.ts"),
        ("node:test", "absent/test.ts"),
        ("node:trace_events", "absent/trace_events.ts"),
        ("node:tty", "tty.ts"),
        ("node:util", "util.ts"),
        ("node:util/types", "util/types.ts"),
        ("node:v8", "absent/v8.ts"),
        ("node:vm", "absent/vm.ts"),
        ("node:wasi", "absent/wasi.ts"),
        ("node:worker_threads", "absent/worker_threads.ts"),
    ],
    globals: &[
        ("Buffer", "buffer/class.ts", "Buffer"),
        ("Bun", "bun.ts", ""),
        ("console", "console.ts", ""),
        ("process", "process.ts", ""),
    ],
    natives: &[
        ("child", child::ops),
        ("formats", text::formats),
        ("fs", fs::ops),
        ("glob", glob::ops),
        ("os", os::ops),
        ("process", process::ops),
        ("sqlite", sqlite::ops),
        ("system", system::ops),
        ("strings", text::ops),
        ("watch", watch::ops),
    ],
};

#[derive(rust_embed::Embed)]
#[folder = "ts"]
struct Files;
