//! Turning a spec into one release, and fetching its tarball.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use nodejs_semver::{Range, Version};
use parking_lot::Mutex;
use plugfold_core::{Env, Problem};
use plugfold_io::{blocking, file, git, http};
use reqwest::header::{ACCEPT, AUTHORIZATION};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::sync::{OnceCell, Semaphore};
use url::Url;

use crate::{
    Manifest,
    archive::{self, Integrity},
    fingerprint,
    npmrc::{Npmrc, PUBLIC_REGISTRY},
    problem,
    shared::Shared,
    spec::Source,
};

const MAX_DOWNLOAD: usize = 1 << 30;
const CONNECTIONS: usize = 16;
const ABBREVIATED: &str = "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8, */*";

/// One version of one package.
pub(crate) struct Release {
    /// Equal for equal content.
    pub(crate) id: String,
    pub(crate) manifest: Manifest,
    pub(crate) content: Content,
}

pub(crate) enum Content {
    Published { package: String },
    Packed(Arc<[u8]>),
    Folder(PathBuf),
}

/// What concurrent installs have in common.
pub(crate) struct Traffic {
    packuments: Shared<Listing>,
    tarballs: Shared<Result<Arc<[u8]>, Problem>>,
    connections: Semaphore,
}

impl Default for Traffic {
    fn default() -> Self {
        Self { packuments: Shared::default(), tarballs: Shared::default(), connections: Semaphore::new(CONNECTIONS) }
    }
}

type Listing = Result<Packument, Problem>;

/// A registry's list of a package's versions. Some have thousands, so each is parsed only if it is a candidate.
#[derive(Deserialize)]
struct Packument {
    #[serde(default, rename = "dist-tags")]
    tags: HashMap<String, Value>,
    #[serde(default)]
    versions: HashMap<String, Box<RawValue>>,
}

/// The outside world, for the length of one install.
pub(crate) struct Registry<'a> {
    env: &'a Env,
    npmrc: Npmrc,
    cache: &'a Path,
    traffic: &'a Traffic,
    client: OnceLock<Result<reqwest::Client, http::Error>>,
    held: Mutex<Vec<Arc<OnceCell<Listing>>>>,
}

impl<'a> Registry<'a> {
    pub(crate) fn new(env: &'a Env, npmrc: Npmrc, cache: &'a Path, traffic: &'a Traffic) -> Self {
        Self { env, npmrc, cache, traffic, client: OnceLock::new(), held: Mutex::default() }
    }

    pub(crate) async fn release(&self, source: &Source) -> Result<Release, Problem> {
        let bytes = match source {
            Source::Registry { package, wanted } => return self.published(package, wanted).await,
            Source::Folder(path) => {
                let content = Content::Folder(existing_folder(path)?);
                return Ok(Release {
                    id: path.display().to_string(),
                    manifest: Manifest::read(path)?.unwrap_or_default(),
                    content,
                });
            }
            Source::Archive(path) => std::fs::read(path)
                .map_err(|error| problem("package-missing", format!("cannot read {}: {error}", path.display())))?,
            Source::Url(url) => self.get(url, self.npmrc.authorization(url), "*/*").await?,
            Source::Git { url, revision } => {
                self.pack(url, revision.as_deref()).await.map_err(|error| problem("package-fetch", error))?
            }
        };
        blocking(move || {
            let manifest = archive::manifest(&bytes).map_err(|error| problem("package-archive", error))?;
            Ok(Release { id: fingerprint(&bytes), manifest, content: Content::Packed(bytes.into()) })
        })
        .await
    }

    async fn published(&self, package: &str, wanted: &str) -> Result<Release, Problem> {
        let registry = self.npmrc.registry(package)?;
        let url = registry.join(&package.replace('/', "%2f")).map_err(|error| problem("package-spec", error))?;
        let cell = self.traffic.packuments.cell(url.as_str());
        self.held.lock().push(cell.clone());
        let listing = cell.get_or_init(|| async {
            let body = self.get(&url, self.npmrc.authorization(&url), ABBREVIATED).await?;
            let parsed = blocking(move || serde_json::from_slice(&body)).await;
            parsed.map_err(|error| {
                problem("package-fetch", format!("{} is not a package listing: {error}", http::shown(&url)))
            })
        });
        let packument = listing.await.as_ref().map_err(Problem::clone)?;
        let (version, mut manifest) = packument.pick(wanted).ok_or_else(|| {
            let latest = packument
                .tag("latest")
                .map_or("it has no latest version".into(), |latest| format!("the latest is {latest}"));
            problem("package-version", format!("no version of {package} matches {wanted}")).help(latest)
        })?;
        manifest.json["version"] = version.into();
        Ok(Release {
            id: format!("{package}@{version}"),
            manifest,
            content: Content::Published { package: package.to_owned() },
        })
    }

    /// A published tarball, checked against its hash whether it comes from the cache or the network.
    pub(crate) async fn tarball(&self, package: &str, manifest: &Manifest) -> Result<Arc<[u8]>, Problem> {
        let (dist, registry) = (&manifest.json["dist"], self.npmrc.registry(package)?);
        // Mirrors often repeat the public registry's addresses.
        let address = dist["tarball"].as_str().map(|address| address.strip_prefix(PUBLIC_REGISTRY).unwrap_or(address));
        let url = address.and_then(|address| registry.join(address).ok());
        let url = url.ok_or_else(|| problem("package-fetch", "the registry names no tarball"))?;
        let at_home = url.origin() == registry.origin();
        let authorization =
            self.npmrc.authorization(&url).or_else(|| self.npmrc.authorization(&registry).filter(|_| at_home));
        let Some(integrity) = Integrity::of(dist) else {
            return Ok(self.get(&url, authorization, "*/*").await?.into());
        };

        let kept = self.cache.join("tarballs").join(format!("{}.tgz", integrity.hex()));
        let cell = self.traffic.tarballs.cell(&integrity.hex());
        let fetch = || async {
            let (path, hash) = (kept.clone(), integrity.clone());
            if let Some(bytes) = blocking(move || std::fs::read(path).ok().filter(|bytes| hash.matches(bytes))).await {
                return Ok(bytes.into());
            }
            let bytes = self.get(&url, authorization, "*/*").await?;
            blocking(move || {
                if !integrity.matches(&bytes) {
                    let message = format!("{} fails its integrity check", http::shown(&url));
                    return Err(problem("package-integrity", message)
                        .help("the registry or a proxy sent other bytes than were published"));
                }
                // The copy only saves a later download.
                let _ = file::write(&kept, &bytes);
                Ok(bytes.into())
            })
            .await
        };
        cell.get_or_init(fetch).await.clone()
    }

    /// A commit as a tarball, so that it is unpacked under the same rules.
    async fn pack(&self, url: &Url, revision: Option<&str>) -> std::io::Result<Vec<u8>> {
        let scratch = tempfile::tempdir_in(self.cache)?;
        git::fetch(self.env, scratch.path(), url.as_str(), revision).await?;
        git::run(self.env, scratch.path(), &["archive", "--format=tar", "--prefix=package/", "FETCH_HEAD"]).await
    }

    async fn get(&self, url: &Url, authorization: Option<String>, accept: &str) -> Result<Vec<u8>, Problem> {
        if self.npmrc.get("offline") == Some("true") {
            return Err(problem("package-fetch", "it is not in the cache, and the npm setting offline is on"));
        }
        let client =
            self.client.get_or_init(|| self.npmrc.client()).as_ref().map_err(|error| explain(error.clone()))?;
        let request = || {
            let request = client.get(url.clone()).header(ACCEPT, accept);
            authorization.iter().fold(request, |request, value| request.header(AUTHORIZATION, value))
        };
        let retries = self.npmrc.get("fetch-retries").and_then(|count| count.parse().ok()).unwrap_or(http::RETRIES);
        let _turn = self.traffic.connections.acquire().await;
        tracing::debug!(url = http::shown(url), "fetching");
        http::download(request, MAX_DOWNLOAD, retries).await.map_err(explain)
    }
}

impl Packument {
    /// As npm does: `latest` if it fits, else the highest that fits, and a deprecated one only as a last resort.
    fn pick<'a>(&'a self, wanted: &str) -> Option<(&'a str, Manifest)> {
        let read = |version: &'a str| {
            let manifest = Manifest::parse(self.versions.get(version)?.get().as_bytes()).ok()?;
            manifest.json.is_object().then_some((version, manifest))
        };
        if let Some(version) = self.tag(wanted) {
            return read(version);
        }
        let (range, latest) = (Range::parse(wanted).ok()?, self.tag("latest"));
        let versions = self
            .versions
            .keys()
            .filter_map(|text| Some((latest == Some(text), Version::parse(text).ok()?, text.as_str())));
        let mut fitting: Vec<_> = versions
            .filter(|(is_latest, version, _)| range.satisfies(version) || (*is_latest && wanted == "*"))
            .collect();
        fitting.sort_unstable();
        let best_first = || fitting.iter().rev().filter_map(|(.., version)| read(version));
        best_first()
            .find(|(_, manifest)| manifest.json["deprecated"].as_str().is_none_or(str::is_empty))
            .or_else(|| best_first().next())
    }

    fn tag(&self, name: &str) -> Option<&str> {
        self.tags.get(name)?.as_str()
    }
}

pub(crate) fn existing_folder(path: &Path) -> Result<PathBuf, Problem> {
    let real = path.canonicalize().ok().filter(|real| real.is_dir());
    real.ok_or_else(|| problem("package-missing", format!("there is no folder {}", path.display())))
}

fn explain(error: http::Error) -> Problem {
    let (code, help) = match &error {
        http::Error::Status { status, .. } if status.as_u16() == 404 => {
            ("package-missing", "check the name; a private package needs its registry and token in .npmrc")
        }
        http::Error::Status { status, .. } if matches!(status.as_u16(), 401 | 403) => {
            ("package-denied", "set //HOST/:_authToken in .npmrc, and any variable that it names")
        }
        _ => ("package-fetch", "check the network, registry and proxy settings, then run `plugfold install`"),
    };
    problem(code, error).help(help)
}
