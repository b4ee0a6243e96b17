//! The layer's behaviour, as scripts see it.

mod containment;

use std::path::Path;

fn script(name: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/layer/scripts").join(name.replace('_', "-") + ".mjs");
    if let Err(problem) = plugfold_sandbox::run_script([plugfold_node::LAYER, plugfold_web::LAYER], file) {
        panic!("{problem}");
    }
}

macro_rules! scripts {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            script(stringify!($name));
        }
    )*};
}

scripts!(basics buffer bun_api bun_shell bun_sqlite child events fs stream util);
