//! Commands.

use plugfold_core::{Context, Draft, domains::Commands};

use super::{Entries, cite, report};
use crate::{
    Project,
    config::{Change, CommandPatch, Document, Folder, Found, Layout},
};

#[derive(PartialEq)]
pub(super) struct Input(Entries<CommandPatch>);

pub(crate) fn setup(project: &Project, ctx: &Context) {
    let reader = project.feed(ctx, Commands, |project| read(&project.layout(), |it| it.commands.clone()), apply);
    let project = project.clone();
    reader.on_reload(move || {
        read(&project.layout(), |folder| project.memory().read_commands(&folder.path, &mut project.disk()))
    });
}

fn read(layout: &Layout, in_folder: impl FnMut(&Folder) -> Found<CommandPatch>) -> Input {
    Input(Entries::gather("command", layout, |it| &it.commands, in_folder, |it| (&it.name, &it.origin)))
}

pub(super) fn between(before: &Document, after: &Document) -> Option<Input> {
    let mut changes = Change::between(&before.commands, &after.commands, |command| &command.name);
    changes.retain(|change| change.before != change.after);
    (!changes.is_empty()).then(|| Input(Entries { changes, problems: Vec::new() }))
}

pub(super) fn apply(Input(entries): &Input, commands: &mut Draft<Commands>) {
    report(&entries.problems, commands);
    let empty = CommandPatch::default();
    for change in &entries.changes {
        let before = change.before.as_deref().unwrap_or(&empty);
        let patch = change.after.as_deref().unwrap_or(before);
        cite(commands, &patch.origin);
        if change.after.is_none() {
            commands.remove(&patch.name);
        } else {
            let before = if change.before.is_some() && commands.get(&patch.name).is_some() { before } else { &empty };
            commands.update(&patch.name, |command| patch.apply(before, command));
        }
    }
}
