//! Runs the files of `tests/scripts`, each of which also passes under Bun.

use std::path::Path;

macro_rules! scripts {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(concat!("tests/scripts/", stringify!($name), ".mjs"));
            plugfold_sandbox::run_script([plugfold_node::LAYER, plugfold_web::LAYER], &file).unwrap();
        }
    )*};
}

scripts!(basics, bun, crypto, fetch, http, intl, names, streams, url, wasm, websocket, zlib);
