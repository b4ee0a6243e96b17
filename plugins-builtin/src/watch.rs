//! Hot reload. Only the folders that loading looked into are watched, and none recursively.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use plugfold_core::{Context, Derived, Location, Problem, domains::Config};
use tokio::{
    sync::mpsc,
    time::{Instant, timeout, timeout_at},
};

use crate::{
    Project,
    files::{Stamp, Trail},
    readers::report,
};

/// The event that follows each reload, with the `files` that changed.
pub const RELOADED: &str = "config.reloaded";

/// How long the files must rest before they are read.
const QUIET: Duration = Duration::from_millis(10);
/// The same while a file is absent or empty, as it is in the middle of many editors' saves.
const QUIET_MID_SAVE: Duration = Duration::from_millis(100);
/// How long a stream of writes can put off a reload.
const PATIENCE: Duration = Duration::from_millis(500);

/// After this many echoes in a row, each reload waits twice as long as the last.
const FREE_ECHOES: u32 = 2;
/// After this many, a plugin is taken to be their cause.
const LOOP_ECHOES: u32 = 8;

pub(crate) fn setup(project: &Project, ctx: &Context) {
    let (sender, events) = mpsc::unbounded_channel();
    let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    match RecommendedWatcher::new(move |event| drop(sender.send(event)), config) {
        Ok(watcher) => {
            let (trails, watched, has_lost, aliases) = Default::default();
            let warning = ctx.derive(Config, Vec::new(), |problems, config| report(problems, config));
            let (project, own) = (project.clone(), ctx.clone());
            ctx.spawn(Watch { project, ctx: own, watcher, events, trails, watched, has_lost, aliases, warning }.run());
        }
        Err(error) => ctx.report(failed(&error)),
    }
}

struct Watch {
    project: Project,
    ctx: Context,
    watcher: RecommendedWatcher,
    events: mpsc::UnboundedReceiver<notify::Result<notify::Event>>,
    trails: Vec<Arc<Trail>>,
    /// Real folders.
    watched: BTreeSet<PathBuf>,
    /// Whether a folder has dropped out of `watched` since it was last adjusted.
    has_lost: bool,
    /// Each path that passes through a link, with where it really is.
    aliases: BTreeMap<PathBuf, PathBuf>,
    /// Stands for as long as a loop goes on.
    warning: Derived<Vec<Problem>>,
}

impl Watch {
    async fn run(mut self) {
        drop(self.ctx.engine().wait(self.ctx.id()).await);
        let (mut echoes, mut earlier) = (0, BTreeSet::new());
        loop {
            // What changed in a folder before it was watched made no event, so all of it is looked at again.
            let unseen = if self.still_fits(&earlier) { Vec::new() } else { self.adjust() };
            let mut changed = BTreeSet::new();
            if unseen.is_empty() {
                let project = self.project.clone();
                tokio::select! {
                    () = project.trail_moved().notified() => continue,
                    () = self.next_change(&mut changed) => {}
                }
            }
            self.settle(&mut changed).await;
            // An echo is a write during a reload, and nothing says whose it is. A plugin's stop while reloading
            // does, and other people's go on. So a loop is only slowed down, and no change is ever left unread.
            if echoes > FREE_ECHOES {
                let pause = QUIET * 2u32.saturating_pow(echoes - FREE_ECHOES);
                if timeout(pause, self.next_change(&mut changed)).await.is_ok() {
                    echoes = 0;
                    self.settle(&mut changed).await;
                }
            }
            let revision = self.ctx.engine().snapshot().revision();
            let paths: Vec<_> = changed.iter().chain(&unseen).map(PathBuf::as_path).collect();
            let stamps: Vec<_> = changed.union(&earlier).map(|path| (path, Stamp::of(path))).collect();
            let (project, warning, echoes) = (&self.project, &self.warning, &mut echoes);
            let reload = move |batch: Context| async move {
                project.refresh(&batch, &paths).await;
                // Looked at before publishing, so that one who saves again on seeing the result is no echo.
                let echo = stamps.iter().find(|(path, stamp)| Stamp::of(path) != *stamp);
                *echoes = echo.map_or(0, |_| *echoes + 1);
                let problem = echo.filter(|_| *echoes >= LOOP_ECHOES).map(|(path, _)| endless(path));
                drop(warning.set_in(&batch, Vec::from_iter(problem)));
            };
            self.ctx.batch(reload).await;
            if !changed.is_empty() || self.ctx.engine().snapshot().revision() != revision {
                tracing::debug!(?changed, "reloaded");
                let files: Vec<_> = changed.iter().map(|path| path.to_string_lossy()).collect();
                self.ctx.engine().emit(RELOADED, serde_json::json!({ "files": files }));
            }
            earlier = changed;
        }
    }

    /// Waits for an event that matters.
    async fn next_change(&mut self, changed: &mut BTreeSet<PathBuf>) {
        loop {
            let paths = match self.events.recv().await {
                Some(Ok(event)) if !event.need_rescan() => event.paths,
                Some(_) => vec![PathBuf::from("/")],
                None => std::future::pending().await,
            };
            let mut matters = false;
            for path in paths {
                let names = self.names_of(&path);
                let names = names.into_iter().filter(|name| self.trails.iter().any(|trail| trail.is_touched_by(name)));
                for name in names {
                    changed.insert(name);
                    matters = true;
                }
                // A folder that was deleted or moved has lost its watch, even if it is back.
                let lost: Vec<_> =
                    self.watched.range(path.clone()..).take_while(|it| it.starts_with(&path)).cloned().collect();
                for folder in lost {
                    drop(self.watcher.unwatch(&folder));
                    self.watched.remove(&folder);
                    (matters, self.has_lost) = (true, true);
                }
            }
            if matters {
                return;
            }
        }
    }

    /// Gathers events until the files rest, or patience runs out.
    async fn settle(&mut self, changed: &mut BTreeSet<PathBuf>) {
        let limit = Instant::now() + PATIENCE;
        let mut rest = QUIET;
        while Instant::now() < limit {
            let is_mid_save = |path: &PathBuf| !path.metadata().is_ok_and(|file| file.is_dir() || file.len() > 0);
            rest = match timeout_at(limit.min(Instant::now() + rest), self.next_change(changed)).await {
                Ok(()) => QUIET,
                Err(_) if rest == QUIET && changed.iter().any(is_mid_save) => QUIET_MID_SAVE,
                Err(_) => break,
            };
        }
    }

    /// A real path and every name by which loading may know it.
    fn names_of(&self, path: &Path) -> Vec<PathBuf> {
        let through = |(name, real): (&PathBuf, &PathBuf)| match path.strip_prefix(real) {
            Ok(rest) => Some(name.components().chain(rest.components()).collect()),
            Err(_) => real.starts_with(path).then(|| name.clone()),
        };
        self.aliases.iter().filter_map(through).chain([path.to_owned()]).collect()
    }

    /// Whether the watches need no second look, because all that `changed` was the contents of plain files.
    fn still_fits(&self, changed: &BTreeSet<PathBuf>) -> bool {
        let is_plain = |path: &PathBuf| {
            path.symlink_metadata().is_ok_and(|file| file.is_file()) && !self.aliases.contains_key(path)
        };
        !self.has_lost && !changed.is_empty() && changed.iter().all(is_plain) && self.trails == self.project.trails()
    }

    /// Watches what the trails need and nothing else, and returns the folders that are new.
    fn adjust(&mut self) -> Vec<PathBuf> {
        let known = std::mem::replace(&mut self.trails, self.project.trails());
        let paths = || self.trails.iter().flat_map(|trail| &trail.paths);
        let target = |link: &PathBuf| {
            let written = link.parent()?.join(link.read_link().ok()?);
            Some((link.clone(), link.canonicalize().unwrap_or_else(|_| crate::dirs::tidy(&written))))
        };
        self.aliases = paths().filter_map(target).collect();
        let parents = paths().chain(self.aliases.values()).filter_map(|path| path.parent());
        let listed = self.trails.iter().flat_map(|trail| trail.listed.keys()).map(PathBuf::as_path);
        let folders: BTreeSet<_> = parents.chain(listed).map(Path::to_owned).collect();

        let mut wanted = BTreeSet::new();
        for folder in &folders {
            // A missing folder is awaited in the nearest one that exists.
            let existing = |it: &'_ Path| Some((it.to_owned(), it.canonicalize().ok().filter(|real| real.is_dir())?));
            let Some((name, real)) = folder.ancestors().find_map(existing) else { continue };
            if name != real {
                self.aliases.insert(name, real.clone());
            }
            wanted.insert(real);
        }
        self.watched.difference(&wanted).for_each(|folder| drop(self.watcher.unwatch(folder)));
        let new: Vec<_> = wanted.difference(&self.watched).cloned().collect();
        for folder in &new {
            // A folder that cannot be read holds nothing that was loaded, and one that has gone makes an event.
            match self.watcher.watch(folder, RecursiveMode::NonRecursive) {
                Err(error) if folder.read_dir().is_ok() => self.ctx.report(failed(&error).at(Location::file(folder))),
                _ => {}
            }
        }
        (self.watched, self.has_lost) = (wanted, false);
        // Events for a path were ignored until it was on a trail.
        let is_new = |path: &&PathBuf| !known.iter().any(|trail| trail.paths.contains(*path));
        let unseen = self.trails.iter().flat_map(|trail| &trail.paths).filter(is_new).cloned();
        new.iter().flat_map(|folder| self.names_of(folder)).chain(unseen).collect()
    }
}

fn endless(file: &Path) -> Problem {
    Problem::warning("reload-loop", "each reload changes this file again, so each waits longer than the last")
        .at(Location::file(file))
        .help("a plugin writes it while loading; have it write only when the contents differ")
}

fn failed(error: &notify::Error) -> Problem {
    Problem::warning("watch-failed", format!("changes will not be noticed: {error}"))
        .help("on Linux, raise fs.inotify.max_user_watches and max_user_instances")
}
