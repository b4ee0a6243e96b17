//! One config file. A bad value costs only its own entry.

use std::{cell::RefCell, collections::HashSet, num::NonZeroU64, path::Path, sync::Arc};

use indexmap::IndexMap;
use plugfold_core::{
    Declaration, Origin, Problem, Severity,
    domains::{Effect, Mode, ModelRef, Object, Reference, Rule, SkillSource, Text},
};
use serde::Deserialize;

use super::{AgentPatch, CommandPatch, ProviderPatch, model_ref, passive, plugins, provider_v1, reference, rules};
use crate::{
    Dirs,
    files::{NOT_IN_OPENCODE, Node, Tree},
};

/// Any of these makes OpenCode read the whole file as V1.
const V1_KEYS: [&str; 17] = [
    "logLevel",
    "server",
    "command",
    "reference",
    "snapshot",
    "plugin",
    "autoshare",
    "disabled_providers",
    "enabled_providers",
    "small_model",
    "mode",
    "agent",
    "provider",
    "permission",
    "tools",
    "attachment",
    "layout",
];
const V2_KEYS: [&str; 7] = ["agents", "commands", "providers", "plugins", "permissions", "snapshots", "attachments"];
const SHARED_KEYS: [&str; 22] = [
    "$schema",
    "shell",
    "autoupdate",
    "share",
    "enterprise",
    "username",
    "watcher",
    "formatter",
    "lsp",
    "tool_output",
    "mcp",
    "compaction",
    "instructions",
    "model",
    "default_agent",
    "references",
    "skills",
    "experimental",
    "subagent_depth",
    "theme",
    "keybinds",
    "tui",
];

/// What one config says.
pub(crate) struct Document {
    /// Its JSON, without the entries that could not be read.
    pub tree: Tree,
    pub rules: Vec<Cited<Rule>>,
    pub default_agent: Option<Cited<Text>>,
    pub agents: Vec<Arc<AgentPatch>>,
    pub commands: Vec<Arc<CommandPatch>>,
    pub providers: Vec<Arc<ProviderPatch>>,
    pub model: Option<Cited<ModelRef>>,
    pub policies: Vec<Cited<Rule>>,
    pub enabled_providers: Option<Cited<Vec<Text>>>,
    pub disabled_providers: Option<Cited<Vec<Text>>>,
    pub references: Vec<Cited<(Text, Reference)>>,
    pub skills: Vec<Cited<SkillSource>>,
    pub plugins: Vec<Declaration>,
    /// The path of each entry that could not be read, and why.
    pub rejected: Vec<(Vec<String>, Problem)>,
}

/// A value and where it is written.
#[derive(Clone, PartialEq)]
pub(crate) struct Cited<T> {
    pub value: T,
    pub origin: Origin,
}

impl Document {
    /// Reads a file whose paths start at `base`. An entry that has gone bad keeps its value in `previous`.
    pub fn read(tree: Tree, base: &Path, dirs: &Dirs, previous: Option<&Self>, problems: &mut Vec<Problem>) -> Self {
        Self::read_with(tree, base, dirs, previous, problems, false)
    }

    /// Reads what a hook wrote. OpenCode does not validate that, so a bad optional field costs only itself.
    pub fn read_edited(tree: Tree, dirs: &Dirs, previous: Option<&Self>, problems: &mut Vec<Problem>) -> Self {
        Self::read_with(tree, &dirs.directory, dirs, previous, problems, true)
    }

    fn read_with(
        tree: Tree,
        base: &Path,
        dirs: &Dirs,
        previous: Option<&Self>,
        problems: &mut Vec<Problem>,
        forgiving: bool,
    ) -> Self {
        let (mut document, found) = Reading::run(tree, base, dirs, forgiving);
        problems.extend(found);
        if previous.is_some_and(|previous| document.restore(previous)) {
            document = Reading::run(document.tree, base, dirs, forgiving).0;
        }
        document.rejected.iter().rev().for_each(|(path, _)| document.tree.remove(path));
        document
    }

    fn restore(&mut self, previous: &Self) -> bool {
        let mut restored = false;
        let bad = previous.rejected.iter().flat_map(|(path, _)| [&path[..1], &path[..path.len().min(2)]]);
        let bad: HashSet<_> = bad.collect();
        for (path, _) in &self.rejected {
            // An item's index says nothing of what it was, so a list comes back whole.
            let unit = if self.tree.value[&path[0]].is_object() { &path[..path.len().min(2)] } else { &path[..1] };
            restored |= !bad.contains(unit) && self.tree.graft(unit, &previous.tree);
        }
        restored
    }
}

struct Reading<'a> {
    root: Node<'a>,
    dirs: &'a Dirs,
    problems: Vec<Problem>,
    rejected: Vec<(Vec<String>, Problem)>,
}

impl<'a> Reading<'a> {
    fn run(tree: Tree, base: &Path, dirs: &Dirs, forgiving: bool) -> (Document, Vec<Problem>) {
        let forgiven = RefCell::default();
        let mut root = tree.root();
        root.forgiven = forgiving.then_some(&forgiven);
        let mut it = Reading { root, dirs, problems: Vec::new(), rejected: Vec::new() };
        it.check_other_keys();
        let (rules, agents, policies, skills) = (it.rules(), it.agents(), it.policies(), it.skills());
        let command = |node: &Node, warnings: &mut Vec<_>| CommandPatch::read(node, warnings).map(Arc::new);
        let commands = ["command", "commands"].into_iter().flat_map(|key| it.map(key, command)).collect();
        let mut providers = it.map("provider", |node, warnings| provider_v1::read(node, warnings).map(Arc::new));
        providers.extend(it.map("providers", |node, warnings| ProviderPatch::read(node, warnings).map(Arc::new)));
        let key = if it.root.has_any(&["references"]) { "references" } else { "reference" };
        let references = it.map(key, |node, warnings| {
            Ok(cite(node, (node.key().into(), reference::reference(node, base, dirs, warnings)?)))
        });
        let plugin = |node: &Node, _: &mut Vec<_>| plugins::read(node, base, dirs);
        let plugins = ["plugin", "plugins"].into_iter().flat_map(|key| it.list(it.root.get(key), plugin)).collect();
        let model = it.setting::<&str>("model").map(|it| Cited { value: model_ref(it.value), origin: it.origin });
        let default_agent = it.setting("default_agent");
        let (enabled_providers, disabled_providers) =
            (it.setting("enabled_providers"), it.setting("disabled_providers"));

        let Reading { mut problems, rejected, .. } = it;
        problems.extend(forgiven.take().into_iter().map(|problem| Problem { severity: Severity::Warning, ..problem }));
        problems.sort_by_key(|problem| problem.location.as_ref().map(|at| (at.line, at.column)));
        let document = Document {
            tree,
            rules,
            default_agent,
            agents,
            commands,
            providers,
            model,
            policies,
            enabled_providers,
            disabled_providers,
            references,
            skills,
            plugins,
            rejected,
        };
        (document, problems)
    }

    /// Reads one entry, or rejects it.
    fn entry<T>(
        &mut self,
        node: &Node<'a>,
        read: impl FnOnce(&Node<'a>, &mut Vec<Problem>) -> Result<T, Problem>,
    ) -> Option<T> {
        let result = node.sound().and_then(|()| read(node, &mut self.problems));
        self.accept(node, result)
    }

    fn accept<T>(&mut self, node: &Node, result: Result<T, Problem>) -> Option<T> {
        let reject = |problem: Problem| {
            let help = format!("`{}` is left out until this is corrected", node.path.join("."));
            self.rejected.push((node.path.clone(), problem.clone()));
            self.problems.push(if problem.help.is_some() { problem } else { problem.help(help) });
        };
        result.map_err(reject).ok()
    }

    fn setting<T: Deserialize<'a>>(&mut self, key: &str) -> Option<Cited<T>> {
        self.entry(&self.root.get(key)?, |node, _| Ok(cite(node, node.parse()?)))
    }

    fn named(&mut self, key: &str) -> Vec<Node<'a>> {
        let entries = self.root.get(key).and_then(|map| self.accept(&map, map.entries())).unwrap_or_default();
        let has_name = |node: &Node| {
            let nameless =
                || Problem::error("nameless", format!("an entry of `{key}` has no name")).at(node.location());
            self.accept(node, if node.key().is_empty() { Err(nameless()) } else { Ok(()) }).is_some()
        };
        entries.into_iter().filter(has_name).collect()
    }

    fn map<T>(&mut self, key: &str, read: impl Fn(&Node<'a>, &mut Vec<Problem>) -> Result<T, Problem>) -> Vec<T> {
        self.named(key).iter().filter_map(|node| self.entry(node, &read)).collect()
    }

    fn list<T>(
        &mut self,
        list: Option<Node<'a>>,
        read: impl Fn(&Node<'a>, &mut Vec<Problem>) -> Result<T, Problem>,
    ) -> Vec<T> {
        let items = list.and_then(|list| self.accept(&list, list.items())).unwrap_or_default();
        items.iter().filter_map(|node| self.entry(node, &read)).collect()
    }

    fn rules(&mut self) -> Vec<Cited<Rule>> {
        let (mut all, dirs) = (Vec::new(), self.dirs);
        for key in rules::KEYS {
            let Some(node) = self.root.get(key) else { continue };
            let parts = rules::parts(key, &node);
            for part in parts.clone().unwrap_or_else(|_| vec![node]) {
                let denial = rules::denial(key, &part);
                let read =
                    parts.as_ref().map_err(Clone::clone).and(part.sound()).and_then(|()| rules::read(key, &part, dirs));
                let read = read.map_err(|problem| {
                    let message = format!("{}; until it is corrected, `{}` is denied", problem.message, denial.action);
                    Problem { message, ..problem }
                });
                let rules = self.accept(&part, read).unwrap_or_else(|| vec![denial]);
                all.extend(rules.into_iter().map(|rule| cite(&part, rule)));
            }
        }
        all
    }

    fn agents(&mut self) -> Vec<Arc<AgentPatch>> {
        let (mut v1, mut v2, dirs) = (IndexMap::new(), Vec::new(), self.dirs);
        for key in ["agent", "mode", "agents"] {
            for node in self.named(key) {
                let read =
                    |node: &Node, warnings: &mut _| AgentPatch::read(node.key(), node, key != "agents", dirs, warnings);
                let withheld = || node.has_any(&rules::KEYS).then(|| AgentPatch::withheld(node.key(), node.location()));
                let Some(mut patch) = self.entry(&node, read).or_else(withheld) else { continue };
                patch.mode = if key == "mode" { Some(Mode::Primary) } else { patch.mode };
                match key {
                    "agents" => v2.push(patch),
                    _ if v1.get(&patch.id).is_some_and(|earlier: &AgentPatch| earlier.withheld) => {}
                    _ => drop(v1.insert(patch.id.clone(), patch)),
                }
            }
        }
        v1.into_values().chain(v2).map(Arc::new).collect()
    }

    fn policies(&mut self) -> Vec<Cited<Rule>> {
        let list = self.root.get("experimental").and_then(|experimental| experimental.get("policies"));
        self.list(list, |node, _| match node.parse::<Rule>()? {
            rule if &*rule.action != "provider.use" => Err(node.invalid("the action must be `provider.use`")),
            rule if rule.effect == Effect::Ask => Err(node.invalid("the effect must be `allow` or `deny`")),
            rule => Ok(cite(node, rule)),
        })
    }

    fn skills(&mut self) -> Vec<Cited<SkillSource>> {
        let lists = match self.root.get("skills") {
            Some(map) if map.value.is_object() => {
                self.problems.extend(map.unknown_keys(&["paths", "urls"]));
                vec![map.get("paths"), map.get("urls")]
            }
            list => vec![list],
        };
        let dirs = self.dirs;
        let source = |node: &Node, _: &mut Vec<_>| Ok(cite(node, reference::skill_source(node, dirs)?));
        lists.into_iter().flat_map(|list| self.list(list, source)).collect()
    }

    /// The keys that feed no domain. They are served in the merged config, where hosts rely on their shape.
    fn check_other_keys(&mut self) {
        self.problems.extend(self.root.unknown_keys(&[&V1_KEYS[..], &V2_KEYS, &SHARED_KEYS].concat()));
        self.problems.extend(passive::slips(&self.root));
        self.problems.extend(rules::misspelt_actions(&self.root));
        let older = V1_KEYS.iter().find(|key| self.root.has_any(&[key]));
        for (older, newer) in
            older.into_iter().flat_map(|older| V2_KEYS.map(|key| Some((older, self.root.get(key)?)))).flatten()
        {
            let message = format!("OpenCode 1.19 ignores `{}` in a file that has the V1 key `{older}`", newer.key());
            self.problems.push(
                Problem::warning(NOT_IN_OPENCODE, message).at(newer.location()).help("use the keys of one version"),
            );
        }
        for key in ["$schema", "shell", "username", "small_model", "logLevel", "share"] {
            self.setting::<&str>(key);
        }
        for key in ["server", "enterprise", "watcher", "compaction", "attachment", "attachments"] {
            self.setting::<Object>(key);
        }
        for key in ["snapshot", "snapshots", "autoshare"] {
            self.setting::<bool>(key);
        }
        self.list(self.root.get("instructions"), |node, _| node.parse::<&str>());
        self.map("mcp", |_, _| Ok(()));
        self.map("tool_output", |node, _| node.parse::<NonZeroU64>());
        self.problems
            .extend(self.root.get("tool_output").iter().flat_map(|it| it.unknown_keys(&["max_lines", "max_bytes"])));
        for key in ["lsp", "formatter", "experimental"].map(|key| self.root.get(key)).iter().flatten() {
            for node in key.entries().unwrap_or_default() {
                self.accept(&node, node.sound());
            }
        }
    }
}

fn cite<T>(node: &Node, value: T) -> Cited<T> {
    Cited { value, origin: node.origin(|key| vec![key]) }
}
