//! The finishing step of the skill domain: from sources to skills.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use plugfold_core::{
    Context, Derived, Draft, Location, Origin, Problem,
    domains::{Skill, SkillSource, Skills, Text},
};

use crate::{
    Dirs, Project,
    config::shadowed,
    files::{Disk, Markdown, Page, Pages, Trail},
    project::Follower,
    readers::{report, skills::missing_folders},
};

const KEYS: [&str; 3] = ["name", "description", "slash"];

struct Library {
    project: Project,
    pages: Mutex<Pages<SkillFile>>,
    trail: Mutex<Arc<Trail>>,
    /// The warnings that it last gave of the config. A change of sources runs it again by itself.
    missing: Mutex<Vec<Problem>>,
}

/// The step reads the disk, so its input counts the changes there.
struct Edition(Arc<Library>, u64);

struct Editions {
    library: Arc<Library>,
    step: Derived<Edition>,
    count: AtomicU64,
}

struct SkillFile {
    skill: Skill,
    origin: Option<Origin>,
}

pub(super) fn setup(project: &Project, ctx: &Context) {
    let (pages, trail, missing) = Default::default();
    let library = Arc::new(Library { project: project.clone(), pages, trail, missing });
    let step = ctx.finish(Skills, Edition(library.clone(), 0), |Edition(library, _), skills| library.fill(skills));
    project.follow(ctx, Arc::new(Editions { library, step, count: AtomicU64::new(1) }));
}

impl Library {
    fn fill(&self, skills: &mut Draft<Skills>) {
        let (mut disk, mut pages, mut origins) = (self.project.disk(), self.pages.lock(), HashMap::new());
        for source in skills.settings().iter() {
            let found = match source {
                SkillSource::Embedded { skill } => {
                    skills.cite(&Origin::new(Location::file(&*skill.location)));
                    skills.put(&skill.name, skill.clone());
                    continue;
                }
                SkillSource::Directory { path } => {
                    let folder = self.project.dirs().resolve(&self.project.dirs().directory, path);
                    read_folder(&folder, &mut pages, &mut disk)
                }
                SkillSource::Url { url } => match crate::remote::skills_folder(self.project.dirs(), url) {
                    Some(folder) => read_folder(&folder, &mut pages, &mut disk),
                    None => {
                        let problem =
                            Problem::warning("not-fetched", format!("the skills at {url} have not been fetched"));
                        disk.problems.push(problem.help("run `plugfold install`"));
                        continue;
                    }
                },
            };
            for file in found {
                let SkillFile { skill, origin } = &*file;
                let earlier = origins.insert(skill.name.clone(), origin.clone());
                disk.problems.extend(earlier.and_then(|earlier| shadowed("skill", &skill.name, &earlier, origin)));
                origin.iter().for_each(|origin| skills.cite(origin));
                skills.put(&skill.name, skill.clone());
            }
        }
        pages.finish();
        report(&disk.problems, skills);
        *self.missing.lock() = missing_folders(&self.project);
        report(&self.missing.lock(), skills);
        let mut trail = self.trail.lock();
        if **trail != disk.trail {
            *trail = Arc::new(disk.trail);
            self.project.trail_moved().notify_one();
        }
    }
}

/// Any markdown file at the top, which may take its name from the file, and `SKILL.md` at any depth.
fn read_folder(folder: &Path, pages: &mut Pages<SkillFile>, disk: &mut Disk) -> Vec<Arc<SkillFile>> {
    let files = disk.list(folder, usize::MAX, &["md"]);
    let is_miscased = |file: &&PathBuf| {
        let is_skill = file.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
        is_skill
            && file.parent() != Some(folder)
            && !file.ends_with("SKILL.md")
            && !file.with_file_name("SKILL.md").exists()
    };
    disk.problems.extend(files.iter().filter(is_miscased).map(|file| {
        let problem = Problem::warning("not-discovered", "this is not loaded, because of the case of its name");
        problem.at(Location::file(file)).help("rename it to SKILL.md")
    }));
    let read = |file: PathBuf| {
        let name = if file.parent() == Some(folder) { file.file_stem()?.to_string_lossy() } else { "".into() };
        (!name.is_empty() || file.ends_with("SKILL.md")).then(|| pages.read(&file, &name, disk))?
    };
    files.into_iter().filter_map(read).collect()
}

impl Page for SkillFile {
    fn read(name: &str, markdown: &mut Markdown, _: &Dirs) -> Result<Self, Problem> {
        markdown.warn_of_blanks(&KEYS);
        let front = markdown.front.root();
        markdown.warnings.extend(front.misspelt_keys(&KEYS));
        let name: Text = front.field("name")?.unwrap_or_else(|| name.into());
        if name.trim().is_empty() {
            let problem = Problem::error("nameless", "the skill has no name").at(front.location());
            return Err(problem.help("add `name:` to its front matter"));
        }
        let (description, slash) = (front.field("description")?, front.field("slash")?);
        let location = front.file.to_string_lossy().into();
        let origin = Some(front.origin(|key| vec![key]).field(["content"], markdown.body_line));
        Ok(Self { skill: Skill { name, description, slash, location, content: markdown.body.into() }, origin })
    }
}

impl PartialEq for Edition {
    fn eq(&self, other: &Self) -> bool {
        self.1 == other.1
    }
}

impl Follower for Editions {
    fn trail(&self) -> Arc<Trail> {
        self.library.trail.lock().clone()
    }

    fn minds_config(&self) -> bool {
        *self.library.missing.lock() != missing_folders(&self.library.project)
    }

    fn refresh<'a>(&'a self, batch: &'a Context) -> BoxFuture<'a, ()> {
        drop(self.step.set_in(batch, Edition(self.library.clone(), self.count.fetch_add(1, Relaxed))));
        Box::pin(async {})
    }
}
