//! An npm registry on loopback.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Registry {
    pub url: String,
    state: Arc<Mutex<Content>>,
}

#[derive(Default)]
pub struct Content {
    pub packuments: HashMap<String, Value>,
    pub tarballs: HashMap<String, Vec<u8>>,
    /// The path and `Authorization` header of each request.
    pub log: Vec<(String, Option<String>)>,
    /// How many of the next requests get a 503.
    pub outages: usize,
    /// Tarballs never finish arriving.
    pub stalled: bool,
}

impl Registry {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let registry = Self { url: format!("http://{}/", listener.local_addr().unwrap()), state: Arc::default() };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer).with_state(registry.clone())).into_future());
        registry
    }

    pub fn content(&self) -> std::sync::MutexGuard<'_, Content> {
        self.state.lock().unwrap()
    }

    /// Publishes `name@version` with these further manifest fields, as the latest version.
    pub fn publish(&self, id: &str, fields: Value) {
        self.publish_files(id, fields, &[]);
    }

    pub fn publish_files(&self, id: &str, mut manifest: Value, files: &[(&str, &str)]) {
        let (name, version) = id.rsplit_once('@').unwrap();
        (manifest["name"], manifest["version"]) = (name.into(), version.into());
        let text = manifest.to_string();
        let bytes = tarball(
            files
                .iter()
                .copied()
                .chain([("package.json", &*text)])
                .map(|(path, text)| (format!("package/{path}"), text)),
        );
        self.publish_bytes(id, manifest, bytes);
    }

    pub fn publish_bytes(&self, id: &str, mut manifest: Value, bytes: Vec<u8>) {
        let (name, version) = id.rsplit_once('@').unwrap();
        let hash = BASE64_STANDARD.encode(ring::digest::digest(&ring::digest::SHA512, &bytes));
        manifest["dist"] = json!({"tarball": format!("{}{id}.tgz", self.url), "integrity": format!("sha512-{hash}")});
        let mut content = self.content();
        content.tarballs.insert(format!("{id}.tgz"), bytes);
        let packument = content.packuments.entry(name.into()).or_default();
        packument["versions"][version] = manifest;
        packument["dist-tags"]["latest"] = version.into();
    }
}

/// Writes names as given, even bad ones. Text that starts with `->` makes a symlink.
pub fn tarball<'a>(entries: impl IntoIterator<Item = (String, &'a str)>) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, mut text) in entries {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        if let Some(target) = text.strip_prefix("->") {
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_link_name(target).unwrap();
            text = "";
        }
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        header.set_cksum();
        archive.append(&header, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

async fn answer(State(registry): State<Registry>, request: Request) -> Response {
    let path = request.uri().path()[1..].replace("%2f", "/");
    let authorization = request.headers().get("authorization").map(|value| value.to_str().unwrap().to_owned());
    let mut content = registry.content();
    content.log.push((path.clone(), authorization));
    if content.outages > 0 {
        content.outages -= 1;
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    match (content.packuments.get(&path), content.tarballs.get(&path)) {
        (Some(packument), _) => packument.to_string().into_response(),
        (_, Some(_)) if content.stalled => {
            Body::from_stream(futures_util::stream::pending::<std::io::Result<Vec<u8>>>()).into_response()
        }
        (_, Some(bytes)) => bytes.clone().into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}
