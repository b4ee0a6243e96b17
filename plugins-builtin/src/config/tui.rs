//! `tui.json`, which declares TUI plugins.

use std::path::PathBuf;

use indexmap::IndexSet;
use plugfold_core::{Declaration, DeclarationKind, Location, Place, Problem};
use serde_json::{Value, json};

use super::{
    merged::overlay,
    plugins::{self, Declarations},
    project_folders,
};
use crate::{
    Dirs, Options,
    files::{Disk, parse_jsonc},
};

/// What a project's `tui.json` files say.
#[derive(Clone, Debug)]
pub struct TuiConfig {
    /// The plugins, each once and in load order. There are none with [`Options::pure`].
    pub declarations: Vec<Declaration>,
    /// All the files, merged.
    pub settings: Value,
    /// What could not be read.
    pub problems: Vec<Problem>,
}

/// Reads `tui.json` and `tui.jsonc` from the places where `opencode.json` is sought.
pub fn tui_config(options: &Options) -> TuiConfig {
    let (mut disk, mut list, mut settings) = (Disk::new(options), Declarations::default(), json!({}));
    for (rank, (file, folder)) in (0..).zip(files(options)) {
        let base = file.parent().unwrap_or(&file);
        let tree =
            disk.text(&file).and_then(|text| text.map(|text| parse_jsonc(&text, &file, base, &mut disk)).transpose());
        let Ok(Some(tree)) = tree.map_err(|problem| disk.problems.push(problem)) else { continue };
        let items = tree.root().get("plugin").map_or(Ok(Vec::new()), |list| list.items());
        for (index, item) in (0..).zip(items.map_err(|problem| disk.problems.push(problem)).unwrap_or_default()) {
            match item.sound().and_then(|()| plugins::read(&item, base, &options.dirs)) {
                Ok(_) if options.pure => {}
                Ok(read) => {
                    let declaration = Declaration { kind: DeclarationKind::Tui, folder: folder.clone(), ..read };
                    list.add(declaration, Place::default().then(rank).then(index), &mut disk);
                }
                Err(problem) => disk.problems.push(problem),
            }
        }
        overlay(&mut settings, tree.value, false);
    }
    let declarations = list.finish().into_iter().map(|declared| declared.declaration).collect();
    TuiConfig { declarations, settings, problems: disk.problems }
}

impl TuiConfig {
    /// What `spec` would declare in a `tui.json` of the working directory.
    ///
    /// # Errors
    /// If it names neither a path nor a package.
    pub fn declare(spec: &str, dirs: &Dirs) -> Result<Declaration, Problem> {
        let target =
            plugins::target(spec, &dirs.directory, dirs).map_err(|cause| Problem::error("plugin-spec", cause))?;
        let location = Location::file(dirs.directory.join("tui.json"));
        Ok(Declaration { spec: spec.into(), target, options: None, location, kind: DeclarationKind::Tui, folder: None })
    }
}

/// Each file beside the config folder that it is in.
fn files(options: &Options) -> IndexSet<(PathBuf, Option<PathBuf>)> {
    const NAMES: [&str; 2] = ["tui.json", "tui.jsonc"];
    let in_folder = |folder: PathBuf| NAMES.map(|name| (folder.join(name), Some(folder.clone())));
    let lineage = project_folders(options);
    let mut files: IndexSet<_> =
        [options.dirs.config.clone(), options.dirs.home.join(".opencode")].into_iter().flat_map(in_folder).collect();
    files.extend(options.path_var("OPENCODE_TUI_CONFIG").map(|file| (file, None)));
    files.extend(lineage.iter().flat_map(|folder| NAMES.map(|name| (folder.join(name), None))));
    files.extend(lineage.iter().flat_map(|folder| in_folder(folder.join(".opencode"))));
    files.extend(options.path_var("OPENCODE_CONFIG_DIR").into_iter().flat_map(in_folder));
    files
}
