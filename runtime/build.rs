//! Has the linker put the code that a start runs side by side.
//!
//! The system maps a program's pages 64 KiB or more at a time, so code that lies scattered makes nearly the whole
//! binary resident. `benches/record-start.sh` writes the list. A stale one costs memory and nothing else.

use std::env;

fn main() {
    let var = |name| env::var(name).unwrap_or_default();
    // Not every linker reads such a script, so one that the user has chosen is left alone.
    let own_linker = !var("RUSTC_LINKER").is_empty() || var("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if var("TARGET").ends_with("-linux-gnu") && var("PROFILE") == "release" && !own_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/start.ld", var("CARGO_MANIFEST_DIR"));
    }
    println!("cargo::rerun-if-changed=start.ld");
}
