//! From a path or an installed package to the file to import.

use std::path::{Path, PathBuf};

use plugfold_core::{Location, Problem, Stage};
use plugfold_npm::Manifest;
use serde_json::Value;

/// The release of OpenCode whose behaviour plugfold follows, and against which `engines.opencode` is checked.
pub const OPENCODE_VERSION: &str = "1.19.5";

const EXTENSIONS: [&str; 5] = ["ts", "tsx", "js", "mjs", "cjs"];

/// The file to import.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    /// Its real path.
    pub file: PathBuf,
    /// The version in its package's manifest.
    pub version: Option<String>,
}

/// Which half of a package is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Half {
    Server,
    Tui,
}

impl Entry {
    /// The entry of a local file or folder. A file is its own entry, whatever manifest lies beside it.
    pub fn local(path: &Path, half: Half) -> Result<Self, Problem> {
        if path.is_dir() && path.join("package.json").is_file() {
            return Package::read(path)?.entry(half, true);
        }
        let file = script(path).and_then(|file| file.canonicalize().ok()).ok_or_else(|| {
            let problem = if path.is_dir() {
                Problem::error("plugin-not-found", format!("{} has no package.json and no index file", path.display()))
                    .help("add an index.ts to the folder, or name the plugin's file")
            } else if path.exists() {
                Problem::error("plugin-not-found", format!("{} is not a regular file", path.display()))
            } else {
                Problem::error("plugin-not-found", format!("{} does not exist", path.display()))
                    .help("a path is relative to the config file that declares it")
            };
            problem.during(Stage::Install)
        })?;
        Ok(Self { file, version: None })
    }

    /// The entry of an installed package, if this host is one that it supports.
    pub fn package(folder: &Path, half: Half) -> Result<Self, Problem> {
        let package = Package::read(folder)?;
        let entry = package.entry(half, false)?;
        package.check_engine()?;
        Ok(entry)
    }

    /// The files whose appearance or change could give a local path another entry.
    pub fn candidates(path: &Path) -> Vec<PathBuf> {
        let mut files = vec![path.to_owned()];
        if path.is_dir() {
            files = std::iter::once(path.join("package.json")).chain(with_extensions(&path.join("index"))).collect();
        } else if path.extension().is_none() {
            files.extend(with_extensions(path));
        }
        files
    }
}

struct Package {
    root: PathBuf,
    manifest: Value,
}

impl Package {
    fn read(folder: &Path) -> Result<Self, Problem> {
        let manifest = Manifest::read(folder).map_err(|problem| Problem { stage: Some(Stage::Entry), ..problem })?;
        let root = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        Ok(Self { root, manifest: manifest.unwrap_or_default().json })
    }

    fn entry(&self, half: Half, is_local: bool) -> Result<Entry, Problem> {
        let key = if half == Half::Server { "./server" } else { "./tui" };
        let export = &self.manifest["exports"][key];
        let exported = [export, &export["import"], &export["default"]].into_iter().find_map(Value::as_str);
        let main =
            self.manifest["main"].as_str().map(str::trim).filter(|main| half == Half::Server && !main.is_empty());
        let file = match exported.or(main) {
            Some(named) => script(&self.root.join(named)).ok_or_else(|| {
                self.problem("entry-missing", format!("the entry {named:?} does not exist"))
                    .help("build the package, or correct its package.json")
            })?,
            None => self.unnamed(half, is_local).ok_or_else(|| {
                self.problem("entry-missing", "the package has no entry for OpenCode to load")
                    .help(format!("set exports[{key:?}]{}", if half == Half::Server { " or main" } else { "" }))
            })?,
        };
        let file = file.canonicalize().map_err(|error| self.problem("entry-missing", error))?;
        if !file.starts_with(&self.root) {
            return Err(self.problem("entry-outside", format!("the entry {} is outside its package", file.display())));
        }
        Ok(Entry { file, version: self.manifest["version"].as_str().map(str::to_owned) })
    }

    /// What Bun finds when it imports the folder itself. OpenCode does not try that with a package that has
    /// `exports`, and never reads `exports["."]`, which is as likely to be a library.
    fn unnamed(&self, half: Half, is_local: bool) -> Option<PathBuf> {
        if !self.manifest["exports"].is_null() {
            return index(&self.root).filter(|_| is_local);
        }
        let module = self.manifest["module"].as_str().filter(|_| half == Half::Server);
        module.and_then(|module| script(&self.root.join(module))).or_else(|| index(&self.root))
    }

    fn check_engine(&self) -> Result<(), Problem> {
        let Some(range) = self.manifest["engines"]["opencode"].as_str() else { return Ok(()) };
        if plugfold_npm::satisfies(OPENCODE_VERSION, range) == Some(true) {
            return Ok(());
        }
        let name = self.manifest["name"].as_str().unwrap_or("the package");
        let message = format!("{name} needs OpenCode {range}, and plugfold follows {OPENCODE_VERSION}");
        Err(Problem::error("plugin-incompatible", message)
            .during(Stage::Compatibility)
            .help("declare a version of the plugin that supports it"))
    }

    fn problem(&self, code: &str, message: impl std::fmt::Display) -> Problem {
        Problem::error(code, message).during(Stage::Entry).at(Location::file(self.root.join("package.json")))
    }
}

/// The file that a path stands for: itself, itself with an extension, its TypeScript twin, or its index file.
fn script(path: &Path) -> Option<PathBuf> {
    if path.is_file() {
        return Some(path.to_owned());
    }
    let twin = path.extension().is_some_and(|extension| extension == "js").then(|| path.with_extension("ts"));
    with_extensions(path).chain(twin).find(|file| file.is_file()).or_else(|| index(path))
}

fn index(folder: &Path) -> Option<PathBuf> {
    with_extensions(&folder.join("index")).find(|file| file.is_file())
}

fn with_extensions(path: &Path) -> impl Iterator<Item = PathBuf> {
    EXTENSIONS.iter().map(|extension| path.with_added_extension(extension))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// The entry of a package with this manifest, relative to it, or the stage and code of the failure.
    fn entry(manifest: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("package");
        fs::create_dir_all(root.join("lib")).unwrap();
        for file in ["../outside.js", "index.ts", "server.js", "main.js", "lib/index.js"] {
            fs::write(root.join(file), "").unwrap();
        }
        std::os::unix::fs::symlink("../outside.js", root.join("link.js")).unwrap();
        fs::write(root.join("package.json"), manifest).unwrap();
        match Entry::package(&root, Half::Server) {
            Ok(entry) => entry.file.strip_prefix(&root).unwrap().display().to_string(),
            Err(problem) => format!("{} {}", problem.stage.unwrap(), problem.code),
        }
    }

    #[test]
    fn manifests_name_their_entry() {
        for (manifest, expected) in [
            (r#"{"exports": {"./server": "./server.js"}, "main": "main.js"}"#, "server.js"),
            (r#"{"exports": {"./server": {"default": "./main.js", "import": "./server.js"}}}"#, "server.js"),
            (r#"{"exports": {".": "./server.js"}, "main": "main"}"#, "main.js"),
            ("\u{feff}{\r\n\"main\": \"lib\"}", "lib/index.js"),
            (r#"{"module": "main.js"}"#, "main.js"),
            (r#"{"exports": {".": "./main.js"}}"#, "entry entry-missing"),
            ("{}", "index.ts"),
            ("[]", "index.ts"),
            (r#"{"main": "absent.js"}"#, "entry entry-missing"),
            (r#"{"main": "../outside.js"}"#, "entry entry-outside"),
            (r#"{"main": "link.js"}"#, "entry entry-outside"),
            ("{", "entry package-manifest"),
            (r#"{"engines": {"opencode": "^1.2.0"}}"#, "index.ts"),
            (r#"{"engines": {"opencode": ">=2"}}"#, "compatibility plugin-incompatible"),
        ] {
            assert_eq!(entry(manifest), expected, "{manifest}");
        }
    }
}
