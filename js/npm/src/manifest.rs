//! `package.json`, on disk or as a registry describes it.

use std::{collections::BTreeMap, env::consts, path::Path};

use plugfold_core::{Location, Problem};
use serde_json::Value;

use crate::problem;

/// A `package.json`.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    /// Its whole content. Published manifests bend every rule, so no shape is imposed.
    pub json: Value,
}

/// How much a package needs one of its dependencies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    Required,
    Optional,
    Peer,
}

impl Manifest {
    /// Reads the manifest in `folder`, if there is one.
    pub fn read(folder: &Path) -> Result<Option<Self>, Problem> {
        let file = folder.join("package.json");
        let failed =
            |cause: &dyn std::fmt::Display| problem("package-manifest", format!("cannot read package.json: {cause}"));
        let bytes = plugfold_io::file::read(&file).map_err(|error| failed(&error).at(Location::file(&file)))?;
        let parsed = bytes.map(|bytes| Self::parse(&bytes)).transpose();
        parsed.map_err(|error| failed(&error).at(Location::line(&file, error.line() as u32)))
    }

    pub(crate) fn parse(bytes: &[u8]) -> serde_json::Result<Self> {
        Ok(Self { json: plugfold_io::file::json(bytes)? })
    }

    /// The `version` field.
    pub fn version(&self) -> Option<&str> {
        self.json["version"].as_str()
    }

    /// What must be installed with it, by name. Bundled dependencies and optional peers need not be.
    pub(crate) fn dependencies(&self, development: bool) -> BTreeMap<&str, (&str, Need)> {
        let peers = self.peers().filter(|(name, _)| self.json["peerDependenciesMeta"][name]["optional"] != true);
        let rows = (peers.map(|row| (row, Need::Peer)))
            .chain(self.table("devDependencies").filter(|_| development).map(|row| (row, Need::Required)))
            .chain(self.table("dependencies").map(|row| (row, Need::Required)))
            .chain(self.table("optionalDependencies").map(|row| (row, Need::Optional)));
        rows.filter(|((name, _), need)| development || *need == Need::Peer || !self.bundles(name))
            .map(|((name, wanted), need)| (name, (wanted, need)))
            .collect()
    }

    pub(crate) fn peers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.table("peerDependencies")
    }

    fn table(&self, key: &str) -> impl Iterator<Item = (&str, &str)> {
        self.json[key]
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(name, wanted)| Some((name.as_str(), wanted.as_str()?)))
    }

    fn bundles(&self, name: &str) -> bool {
        let mut lists = ["bundleDependencies", "bundledDependencies"].into_iter();
        lists.any(|key| self.json[key] == true || self.list(key).contains(&name))
    }

    fn list(&self, key: &str) -> Vec<&str> {
        let value = &self.json[key];
        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str).collect()
    }

    /// Whether `os`, `cpu` and `libc` allow this machine.
    pub(crate) fn fits_platform(&self) -> bool {
        let os = if consts::OS == "macos" { "darwin" } else { consts::OS };
        let cpu = match consts::ARCH {
            "x86_64" => "x64",
            "x86" => "ia32",
            "aarch64" => "arm64",
            "powerpc64" => "ppc64",
            other => other,
        };
        let libc = if cfg!(target_env = "musl") { "musl" } else { "glibc" };
        [("os", os), ("cpu", cpu), ("libc", libc)].into_iter().all(|(key, here)| {
            let (denied, allowed): (Vec<_>, Vec<_>) =
                self.list(key).into_iter().partition(|item| item.starts_with('!'));
            denied.iter().all(|item| &item[1..] != here)
                && (allowed.is_empty() || allowed.contains(&here) || allowed.contains(&"any"))
        })
    }
}
