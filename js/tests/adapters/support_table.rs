//! `docs/support.md` is written from the layers themselves. `UPDATE_DOCS=1` rewrites it.

use std::path::Path;

use plugfold_sandbox::{Deadline, Host, HostOptions, executor, require, rquickjs::Function};

#[test]
fn the_support_table_is_current() {
    let host = Host::new(HostOptions { layers: plugfold_js::layers(), ..HostOptions::default() });
    let (modules, globals) = host.supplied();
    let sandbox = host.sandbox("support").unwrap();
    let written = executor().block_on(async {
        let deadline = Deadline::new("describing the layers", None);
        let page = sandbox.call(
            &deadline,
            |ctx| {
                ctx.eval::<Function, _>(include_str!("support_table.js"))?.call((
                    require(ctx, "plugfold:host")?,
                    modules,
                    globals,
                ))
            },
            |_, page| page.get::<String>(),
        );
        page.await.unwrap()
    });
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/support.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&file, &written).unwrap();
    }
    let current = std::fs::read_to_string(file).unwrap() == written;
    assert!(current, "docs/support.md is stale: run `UPDATE_DOCS=1 cargo test -p plugfold-js support_table`");
}
