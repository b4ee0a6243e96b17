//! Which TUI plugins there are, and switching them on and off.

use std::{path::PathBuf, sync::Arc};

use futures_util::future::join_all;
use plugfold_core::{Context, Declaration, Loaded, Plugin, Problem, Source, Stage, State, Target, plugin};
use plugfold_npm::Manifest;
use serde::Serialize;
use serde_json::Value;

use super::{Freshness, Shared, activation::Activation, meta, store, themes};

const ENABLED: &str = "plugin_enabled";

/// A plugin that has been imported, whether it is enabled or not.
pub(super) struct Member {
    plugin: Plugin,
    declaration: Declaration,
    /// The folder that its relative paths start from.
    pub root: PathBuf,
    /// Its entry of `plugin-meta.json`.
    pub meta: Value,
    pub freshness: Freshness,
    pub themes: Vec<PathBuf>,
}

/// What can be known of a declaration without running it.
struct Package {
    /// Its file or folder.
    place: PathBuf,
    manifest: Manifest,
    themes: Vec<PathBuf>,
    names_entry: bool,
    may_have_code: bool,
}

/// One TUI plugin at one moment.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PluginStatus {
    /// Its id.
    pub id: String,
    /// `file` or `npm`.
    pub source: String,
    /// How it was declared.
    pub spec: String,
    /// Its file as a URL, or its package's folder.
    pub target: String,
    /// Whether it is meant to be active.
    pub enabled: bool,
    /// Whether its `tui` function has succeeded.
    pub active: bool,
    /// How it compares with the last time that it was loaded.
    pub state: Freshness,
}

impl Shared {
    /// Imports plugins and counts their loads. Gives the id of each, or `None` if it failed or its id is taken.
    pub(super) async fn admit(self: &Arc<Self>, declarations: &[Declaration]) -> Vec<Option<String>> {
        let packages = join_all(declarations.iter().map(|declaration| self.inspect(declaration))).await;
        let with_code =
            declarations.iter().zip(&packages).filter(|(_, it)| it.as_ref().is_ok_and(|it| it.may_have_code));
        let with_code: Vec<_> = with_code.map(|(declaration, _)| declaration.clone()).collect();
        let mut loaded = self.loader.load(&with_code).await.into_iter();

        let mut ids = Vec::new();
        for (declaration, package) in declarations.iter().zip(packages) {
            let enrolled = async {
                let package = package?;
                let loaded = package.may_have_code.then(|| loaded.next()).flatten();
                self.enrol(self.member_of(declaration, package, loaded)?).await
            };
            ids.push(enrolled.await.map_err(|problem| self.report(blame(problem, declaration))).ok());
        }
        ids
    }

    async fn inspect(&self, declaration: &Declaration) -> Result<Package, Problem> {
        let place = self.loader.place(declaration).await?;
        let manifest = if place.is_dir() { Manifest::read(&place)? } else { None }.unwrap_or_default();
        let themes =
            themes::declared(&place, &manifest.json).map_err(|problem| self.report(blame(problem, declaration)));
        let names_entry = !manifest.json["exports"]["./tui"].is_null();
        // A package's index file is its server half, but a local folder's is its entry.
        let may_have_code = names_entry || matches!(declaration.target, Target::Path(_));
        Ok(Package { place, manifest, themes: themes.unwrap_or_default(), names_entry, may_have_code })
    }

    fn member_of(
        self: &Arc<Self>,
        declaration: &Declaration,
        package: Package,
        loaded: Option<Loaded>,
    ) -> Result<Member, Problem> {
        let Package { place, manifest, themes, names_entry, .. } = package;
        let Loaded { plugin, mut files } = loaded.unwrap_or_else(|| {
            let problem =
                Problem::error("entry-missing", "the package has no TUI entry and no themes").during(Stage::Entry);
            let help = "it needs exports[\"./tui\"]; a server plugin belongs in opencode.json";
            Loaded { plugin: Err(problem.help(help)), files: Vec::new() }
        });
        let plugin = match plugin {
            Err(problem) if problem.code == "entry-missing" && !names_entry && !themes.is_empty() => self.themes_only(
                manifest.json["name"].as_str().map_or_else(|| declaration.name(), Into::into),
                declaration,
            ),
            plugin => plugin?,
        };
        files.extend(themes.iter().cloned());
        let meta = meta::identify(plugin.id(), declaration, &place, &files, manifest.version());
        let root = if place.is_dir() { place } else { place.with_file_name("") };
        Ok(Member { plugin, declaration: declaration.clone(), root, meta, freshness: Freshness::First, themes })
    }

    fn themes_only(self: &Arc<Self>, id: String, declaration: &Declaration) -> Plugin {
        let shared = Arc::downgrade(self);
        let setup = move |ctx| {
            let activation = Activation::begin(shared.clone(), ctx);
            async { activation.await.map(drop) }
        };
        plugin(id, setup).source(Source { kind: "themes", spec: Some(declaration.spec.clone()), ..Source::default() })
    }

    async fn enrol(&self, mut member: Member) -> Result<String, Problem> {
        let _enrolling = self.enrolling.lock().await;
        let id = member.plugin.id().to_owned();
        if let Some(first) = self.member(&id) {
            let message = format!("the id {id:?} is taken by {}, so this plugin is left out", first.declaration.spec);
            return Err(Problem::error("duplicate-plugin-id", message).help("give each TUI plugin an id of its own"));
        }
        let (file, key, entry) = (self.meta_file(), id.clone(), member.meta.clone());
        let counted = plugfold_io::blocking(move || store::update(&file, |all| meta::touch(all, &key, entry))).await;
        (member.meta, member.freshness) = counted.unwrap_or_else(|problem| {
            self.report(problem);
            meta::touch(&mut store::Object::new(), &id, member.meta.take())
        });
        self.members.lock().push(Arc::new(member));
        Ok(id)
    }

    pub(super) fn member(&self, id: &str) -> Option<Arc<Member>> {
        self.members.lock().iter().find(|member| member.plugin.id() == id).cloned()
    }

    /// The id under which this file or package is already loaded.
    pub(super) fn id_of(&self, declaration: &Declaration) -> Option<String> {
        let members = self.members.lock();
        members.iter().find(|member| member.declaration.target == declaration.target).map(|it| it.plugin.id().into())
    }

    pub(super) fn is_enabled(&self, id: &str) -> bool {
        self.kv.get(ENABLED)[id].as_bool().or(self.settings[ENABLED][id].as_bool()).unwrap_or(true)
    }

    pub(super) fn state_of(&self, id: &str) -> Option<State> {
        self.engine.statuses().iter().find(|status| *status.id == *id).map(|status| status.state)
    }

    /// Like [`Self::switch`], and remembers the choice.
    pub(super) async fn enable(self: &Arc<Self>, id: &str, enabled: bool, caller: Option<&Context>) -> bool {
        if self.member(id).is_some() {
            self.set(ENABLED, Some(id), enabled.into());
        }
        self.switch(id, enabled, caller).await
    }

    /// Activates or deactivates a plugin, after any that is being switched, and says whether that worked.
    pub(super) async fn switch(&self, id: &str, on: bool, caller: Option<&Context>) -> bool {
        let Some(member) = self.member(id) else { return false };
        // A plugin that is being set up or closed has the turn already. Going through its context finds cycles.
        let inside = caller.filter(|caller| self.state_of(caller.id()) == Some(State::Loading));
        let _turn = if inside.is_none() { Some(self.turn.lock().await) } else { None };
        let done = match (on, self.state_of(id), inside) {
            (true, Some(State::Active | State::Loading), _) => return true,
            (true, _, Some(caller)) => caller.add(member.plugin.clone()),
            (true, _, None) => self.engine.add(member.plugin.clone()),
            (false, _, Some(caller)) => caller.remove(id),
            (false, _, None) => self.engine.remove(id),
        };
        match done.await {
            // A removal leaves no status behind that would show its failure.
            Err(error) if !on => {
                self.report(error.problem());
                self.state_of(id).is_none()
            }
            outcome => outcome.is_ok(),
        }
    }

    pub(super) fn statuses(&self) -> Vec<PluginStatus> {
        let status = |member: &Arc<Member>| {
            let (id, text) =
                (member.plugin.id(), |field: &str| member.meta[field].as_str().unwrap_or_default().to_owned());
            PluginStatus {
                id: id.into(),
                source: text("source"),
                spec: text("spec"),
                target: text("target"),
                enabled: self.is_enabled(id),
                active: self.state_of(id) == Some(State::Active),
                state: member.freshness,
            }
        };
        self.members.lock().clone().iter().map(status).collect()
    }
}

fn blame(problem: Problem, declaration: &Declaration) -> Problem {
    problem.blaming(&declaration.name()).at(declaration.location.clone())
}
