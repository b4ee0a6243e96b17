//! The loader of TUI plugins.

use std::{path::PathBuf, sync::Arc};

use plugfold_core::{ConfigAccess, Context, Declaration, Loaded, Loader, Location, Problem, Snapshot, Target};
use plugfold_npm::Npm;
use serde_json::Value;

use super::{
    JsLoader,
    entry::{Entry, Half},
};
use crate::TuiAttach;

/// Imports the plugins of `tui.json`, into sandboxes that have what OpenCode's TUI supplies.
#[derive(Clone)]
pub struct TuiLoader(JsLoader);

impl TuiLoader {
    /// A loader with the options and the transport of `server`.
    pub fn new(server: &JsLoader, attach: TuiAttach) -> Self {
        let loader = JsLoader::with(server.0.options.clone(), Some(attach));
        server.0.transport.get().into_iter().for_each(|transport| loader.set_transport(transport.clone()));
        Self(loader)
    }

    /// The file or folder that a declaration stands for, installed if need be.
    ///
    /// # Errors
    /// If it does not exist or cannot be installed.
    pub async fn place(&self, declaration: &Declaration) -> Result<PathBuf, Problem> {
        match &declaration.target {
            Target::Path(path) if path.exists() => Ok(path.clone()),
            Target::Path(path) => Ok(Entry::local(path, Half::Tui)?.file),
            Target::Package(_) => self.npm().package(&self.0.spec(declaration)?).await,
        }
    }

    /// Like [`Loader::load`].
    pub async fn load(&self, declarations: &[Declaration]) -> Vec<Loaded> {
        self.0.load(declarations, Arc::new(NoConfigHook)).await
    }

    /// What installs its packages.
    pub fn npm(&self) -> &Npm {
        self.0.npm()
    }
}

/// Only V1 server plugins read or edit the config through their loader.
struct NoConfigHook;

impl ConfigAccess for NoConfigHook {
    fn so_far(&self, _: &Context) -> Value {
        Value::Null
    }

    fn edit(&self, _: &Context, _: &Value, _: &Value, _: Location) {}

    fn published(&self, _: &Snapshot) -> Value {
        Value::Null
    }
}
