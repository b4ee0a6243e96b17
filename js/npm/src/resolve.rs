//! Choosing versions, and their places in `node_modules`.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
    path::{Path, PathBuf},
};

use futures_util::future::join_all;
use plugfold_core::Problem;

use crate::{
    Spec,
    manifest::Need,
    problem,
    registry::{Content, Registry, Release},
    satisfies,
    spec::Source,
};

const MAX_PACKAGES: usize = 20_000;

/// An index into [`Tree::nodes`], or `None` for the top of the tree.
type Place = Option<usize>;

/// Packages as they will lie on disk. Each is at the top unless another version is in the way.
#[derive(Default)]
pub(crate) struct Tree {
    pub(crate) nodes: Vec<Node>,
    folders: BTreeMap<(Place, String), usize>,
}

pub(crate) struct Node {
    pub(crate) spec: Spec,
    pub(crate) release: Release,
    /// From the top of the tree.
    pub(crate) path: PathBuf,
    /// The enclosing copy of this release that it links to. Nesting a cycle of versions would never end.
    pub(crate) repeats: Option<usize>,
    parent: Place,
    blame: Blame,
}

/// How a package came to be wanted.
#[derive(Clone, Default)]
struct Blame {
    needed_by: Option<String>,
    /// The nearest optional dependency on the way, which can be given up in its place.
    optional: Option<String>,
}

/// A package that could not be had.
pub(crate) struct Failure {
    pub(crate) problem: Problem,
    /// The optional dependency to leave out so that the rest installs.
    pub(crate) optional: Option<String>,
}

struct Edge {
    from: Place,
    spec: Spec,
    need: Need,
    blame: Blame,
}

impl Tree {
    /// Resolves level by level: the releases of a level are fetched together and then placed in a
    /// fixed order, so that the result does not depend on which answer came first.
    pub(crate) async fn resolve(
        registry: &Registry<'_>,
        wanted: &[(Spec, Need)],
        given_up: &HashSet<String>,
    ) -> Result<Self, Failure> {
        let mut tree = Self::default();
        let mut edges: Vec<_> =
            wanted.iter().map(|(spec, need)| Edge::new(None, spec.clone(), *need, Blame::default())).collect();
        while !edges.is_empty() {
            edges.retain(|edge| edge.need != Need::Optional || !given_up.contains(&edge.spec.to_string()));
            edges.retain(|edge| !tree.meets(edge.from, &edge.spec));
            let releases = join_all(edges.iter().map(|edge| registry.release(&edge.spec.source))).await;
            let mut level = Vec::new();
            for (edge, release) in edges.into_iter().zip(releases) {
                // Builds for other platforms are often not published, or not mirrored.
                let is_absent = |problem: &Problem| matches!(&*problem.code, "package-missing" | "package-version");
                if edge.need == Need::Optional && release.as_ref().is_err_and(is_absent) {
                    tracing::debug!(spec = %edge.spec, "an optional dependency is not published");
                    continue;
                }
                let release = release.map_err(|problem| edge.blame.failure(&edge.spec, problem))?;
                if edge.need != Need::Optional || release.manifest.fits_platform() {
                    level.push((edge, release));
                }
            }
            // Where a package can go depends on where its peers went.
            level.sort_by_key(|(edge, release)| (release.manifest.peers().next().is_some(), edge.need == Need::Peer));
            let start = tree.nodes.len();
            level.into_iter().for_each(|(edge, release)| tree.place(edge, release));
            edges = tree.edges(start..tree.nodes.len())?;
        }
        Ok(tree)
    }

    fn place(&mut self, Edge { from, spec, blame, .. }: Edge, release: Release) {
        let name = spec.folder_name().to_owned();
        let visible = self.visible(from, &name);
        if self.meets(from, &spec) || visible.is_some_and(|node| node.release.id == release.id) {
            return;
        }
        let peers_fit_at_top = release.manifest.peers().all(|(peer, range)| {
            self.visible(None, peer).is_none()
                || Spec::named(peer, range, Path::new("")).is_ok_and(|peer| self.meets(None, &peer))
        });
        let parent = from.filter(|_| visible.is_some() || !peers_fit_at_top);
        let repeats = self.enclosing(parent).flatten().find(|&outer| self.nodes[outer].release.id == release.id);
        let path = parent.map_or(Path::new(""), |parent| &self.nodes[parent].path).join("node_modules").join(&name);
        self.folders.insert((parent, name), self.nodes.len());
        self.nodes.push(Node { spec, release, path, repeats, parent, blame });
    }

    /// What the given nodes depend on. A linked folder resolves imports from where it really is.
    fn edges(&self, nodes: Range<usize>) -> Result<Vec<Edge>, Failure> {
        let mut edges = Vec::new();
        for (index, node) in nodes.map(|index| (index, &self.nodes[index])) {
            if index >= MAX_PACKAGES {
                return Err(
                    node.failure(problem("package-limit", format!("the install needs over {MAX_PACKAGES} packages")))
                );
            }
            if node.repeats.is_some() || matches!(node.release.content, Content::Folder(_)) {
                continue;
            }
            let blame = Blame { needed_by: Some(node.spec.to_string()), optional: node.blame.optional.clone() };
            for (name, (wanted, need)) in node.release.manifest.dependencies(false) {
                match Spec::named(name, wanted, Path::new("")).and_then(not_local) {
                    Ok(spec) => edges.push(Edge::new(Some(index), spec, need, blame.clone())),
                    Err(_) if need == Need::Optional => {}
                    Err(problem) => return Err(node.failure(problem)),
                }
            }
        }
        Ok(edges)
    }

    /// Whether an import of the spec's name from `place` finds a package that satisfies it.
    fn meets(&self, place: Place, spec: &Spec) -> bool {
        self.visible(place, spec.folder_name()).is_some_and(|node| {
            let in_range =
                |wanted| node.release.manifest.version().and_then(|version| satisfies(version, wanted)) == Some(true);
            match (&spec.source, &node.spec.source) {
                (asked, found) if asked == found => true,
                (Source::Registry { package, .. }, Source::Registry { package: other, .. }) if package != other => {
                    false
                }
                (Source::Registry { wanted, .. }, _) => wanted == "*" || in_range(wanted),
                _ => false,
            }
        })
    }

    fn visible(&self, from: Place, name: &str) -> Option<&Node> {
        self.enclosing(from)
            .find_map(|place| self.folders.get(&(place, name.to_owned())))
            .map(|&index| &self.nodes[index])
    }

    /// `place`, its parents, and last the top.
    fn enclosing(&self, place: Place) -> impl Iterator<Item = Place> {
        std::iter::successors(Some(place), |place| place.map(|index| self.nodes[index].parent))
    }
}

/// A downloaded package must not link to, or copy from, the user's disk.
fn not_local(spec: Spec) -> Result<Spec, Problem> {
    if spec.path().is_some() || matches!(&spec.source, Source::Git { url, .. } if url.scheme() == "file") {
        return Err(problem(
            "package-spec",
            format!("it depends on the local path {spec}, which only your own package.json may do"),
        ));
    }
    Ok(spec)
}

impl Edge {
    fn new(from: Place, spec: Spec, need: Need, mut blame: Blame) -> Self {
        if need == Need::Optional {
            blame.optional = Some(spec.to_string());
        }
        Self { from, spec, need, blame }
    }
}

impl Node {
    pub(crate) fn failure(&self, problem: Problem) -> Failure {
        self.blame.failure(&self.spec, problem)
    }
}

impl Blame {
    fn failure(&self, spec: &Spec, mut problem: Problem) -> Failure {
        let needed_by = self.needed_by.as_ref().map(|parent| format!(", which {parent} needs")).unwrap_or_default();
        problem.message = format!("cannot install {spec}{needed_by}: {}", problem.message);
        Failure { problem, optional: self.optional.clone() }
    }
}
