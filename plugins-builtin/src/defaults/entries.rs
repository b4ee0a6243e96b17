//! The agents, commands and skill that exist with no config.

use std::path::{Component, Path, PathBuf};

use plugfold_core::{
    Context,
    domains::{
        Agent, Agents, Command, Commands,
        Effect::{self, Allow, Ask, Deny},
        Mode, Rule, Skill, SkillSource, Skills,
    },
};

use crate::{Dirs, Project};

pub(super) fn agents(project: &Project, ctx: &Context) {
    ctx.derive(Agents, default_agents(project.dirs()), |all, agents| {
        all.iter().for_each(|agent| agents.put(&agent.id, agent.clone()));
    });
}

fn default_agents(dirs: &Dirs) -> Vec<Agent> {
    let all =
        |effect: Effect, actions: &[&str]| actions.iter().map(|it| Rule::new(*it, "*", effect)).collect::<Vec<_>>();
    let allow = |action: &str, path: PathBuf| vec![Rule::new(action, path.to_string_lossy(), Allow)];
    let outside = [
        all(Ask, &["external_directory"]),
        allow("external_directory", dirs.data.join("tool-output/*")),
        allow("external_directory", dirs.tmp.join("*")),
    ]
    .concat();
    let secrets = [("*.env", Ask), ("*.env.*", Ask), ("*.env.example", Allow)];
    let common = [
        all(Allow, &["*"]),
        outside.clone(),
        all(Deny, &["question", "plan_enter", "plan_exit"]),
        all(Allow, &["read"]),
        secrets.map(|(files, effect)| Rule::new("read", files, effect)).into(),
    ]
    .concat();
    let agent = |id: &str, mode, description: &str, rules: &[Vec<Rule>]| Agent {
        id: id.into(),
        mode,
        description: Some(description.into()),
        permissions: common.iter().chain(rules.iter().flatten()).cloned().collect(),
        ..Agent::default()
    };
    let prompted = |system: &str, agent| Agent { system: Some(system.trim().into()), ..agent };
    let internal = |id, description, system| Agent {
        hidden: true,
        ..prompted(system, agent(id, Mode::Primary, description, &[all(Deny, &["*"])]))
    };
    let plan = [
        all(Allow, &["question", "plan_exit"]),
        allow("external_directory", dirs.data.join("plans/*")),
        all(Deny, &["edit"]),
        allow("edit", ".opencode/plans/*.md".into()),
        allow("edit", relative(&dirs.data.join("plans/*.md"), &dirs.directory)),
    ];
    let explore = [all(Deny, &["*"]), all(Allow, &["grep", "glob", "webfetch", "websearch", "read"]), outside];
    vec![
        agent(
            "build",
            Mode::Primary,
            "Does the work, with every tool that the rules allow.",
            &[all(Allow, &["question", "plan_enter"])],
        ),
        agent("plan", Mode::Primary, "Studies the project and writes a plan. It edits nothing else.", &plan),
        agent(
            "general",
            Mode::Subagent,
            "Takes on a self-contained task of several steps and reports back.",
            &[all(Deny, &["todowrite"])],
        ),
        prompted(
            include_str!("text/explore.md"),
            agent(
                "explore",
                Mode::Subagent,
                "Finds files and answers questions about the code, without changing it.",
                &explore,
            ),
        ),
        internal("compaction", "Condenses a long session so that it can go on.", include_str!("text/compaction.md")),
        internal("title", "Names a session.", include_str!("text/title.md")),
        internal("summary", "Says what a session changed.", include_str!("text/summary.md")),
    ]
}

fn relative(path: &Path, base: &Path) -> PathBuf {
    let shared = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
    base.components().skip(shared).map(|_| Component::ParentDir).chain(path.components().skip(shared)).collect()
}

pub(super) fn commands(_: &Project, ctx: &Context) {
    let command = |name: &str, description: &str, template: &str, subtask| Command {
        name: name.into(),
        description: Some(description.into()),
        template: template.trim().into(),
        subtask,
        ..Command::default()
    };
    let all = [
        command("init", "Write or update AGENTS.md", include_str!("text/init.md"), None),
        command("review", "Review uncommitted work, a commit or a branch", include_str!("text/review.md"), Some(true)),
    ];
    ctx.derive(Commands, all, |all, commands| all.iter().for_each(|it| commands.put(&it.name, it.clone())));
}

pub(super) fn skill(_: &Project, ctx: &Context) {
    let skill = Skill {
        name: "customize-opencode".into(),
        description: Some(
            "Use when changing opencode.json, or adding an agent, command, skill, tool or plugin.".into(),
        ),
        slash: None,
        location: "/builtin/customize-opencode.md".into(),
        content: include_str!("text/customize.md").into(),
    };
    ctx.derive(Skills, SkillSource::Embedded { skill }, |source, skills| skills.source(source.clone()));
}
