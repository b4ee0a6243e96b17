//! Keeps the manual's table of modules true. `UPDATE_DOCS=1` rewrites it.

use std::path::Path;

use crate::containment::Plugin;

#[test]
fn the_manual_lists_what_each_module_lacks() {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/modules.md");
    let wanted = Plugin::new().run(include_str!("support-table.mjs")).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&page, &wanted).unwrap();
    }
    assert_eq!(std::fs::read_to_string(page).unwrap(), wanted, "run this test with UPDATE_DOCS=1");
}
