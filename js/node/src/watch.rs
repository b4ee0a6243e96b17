//! `fs.watch`.

use std::{io, path::PathBuf, sync::Arc};

use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher, event::ModifyKind};
use plugfold_sandbox::{Ops, Thrown, promise, state};
use rquickjs::{Ctx, Promise, Result};
use tokio::sync::{Mutex, mpsc};

use crate::{
    fs::Place,
    system::{OrThrow, Resources},
};

/// The kind of change, and the file's name.
type Change = Vec<String>;
/// The queue ends when its watcher is dropped.
type Watches = Resources<(Arc<RecommendedWatcher>, Arc<Mutex<mpsc::UnboundedReceiver<Change>>>)>;

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.sync("open", open)?;
    ops.sync("next", next)?;
    ops.sync("close", |ctx: Ctx<'_>, id: u32| drop(state::<Watches>(&ctx).remove(id)))
}

fn open(ctx: Ctx<'_>, place: Place, recursive: bool) -> Result<u32> {
    let path = place.0.canonicalize().or_throw(&ctx)?;
    let (sender, changes) = mpsc::unbounded_channel();
    let root = path.clone();
    let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        for change in event.into_iter().flat_map(|event| describe(&root, &event)) {
            let _ = sender.send(change);
        }
    });
    let mode = if recursive { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
    let watching = watcher.and_then(|mut watcher| watcher.watch(&path, mode).map(|()| watcher));
    let watcher = watching.map_err(io::Error::other).or_throw(&ctx)?;
    Ok(state::<Watches>(&ctx).add((Arc::new(watcher), Arc::new(Mutex::new(changes)))))
}

fn describe(root: &std::path::Path, event: &Event) -> Option<Change> {
    // A rename also comes as one event for each of its two names.
    let [path]: &[PathBuf; 1] = event.paths.as_slice().try_into().ok()?;
    let kind = match event.kind {
        EventKind::Access(_) => return None,
        EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)) => "rename",
        _ => "change",
    };
    let name = if path == root { path.file_name()? } else { path.strip_prefix(root).ok()?.as_os_str() };
    Some(vec![kind.to_owned(), name.to_string_lossy().into_owned()])
}

fn next(ctx: Ctx<'_>, id: u32) -> Result<Promise<'_>> {
    let (_, changes) = state::<Watches>(&ctx).get(id).or_throw(&ctx)?;
    promise(&ctx, async move { Ok::<_, Thrown>(changes.lock().await.recv().await) })
}
