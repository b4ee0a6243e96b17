//! What `navigator` tells.

use std::env::consts::{ARCH, OS};

use plugfold_sandbox::Ops;
use rquickjs::Result;

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.pure("userAgent", || concat!("plugfold/", env!("CARGO_PKG_VERSION")))?;
    ops.pure("platform", || if OS == "macos" { "MacIntel".into() } else { format!("Linux {ARCH}") })?;
    ops.sync("cores", || std::thread::available_parallelism().map_or(1, usize::from))
}
