//! An outside service on loopback, and the library opened on a scratch project.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, Uri},
    response::Response,
};
use parking_lot::Mutex;
use plugfold::Runtime;
use serde_json::Value;

use crate::support::Project;

/// One request that a [`Mock`] got.
#[derive(Clone, Debug)]
pub struct Seen {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The query and a form body together.
    pub form: HashMap<String, String>,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

pub struct Mock {
    pub url: String,
    log: Arc<Mutex<Vec<Seen>>>,
}

impl Mock {
    /// `answer` also gets the number of earlier requests for the same path.
    pub async fn start(answer: impl Fn(&Seen, usize) -> Response + Send + Sync + 'static) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Self { url: format!("http://{}", listener.local_addr().unwrap()), log: Arc::default() };
        let (log, answer) = (mock.log.clone(), Arc::new(answer));
        let handler = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let pairs = [uri.query().unwrap_or_default().as_bytes(), &body].map(url::form_urlencoded::parse);
            let form = pairs.into_iter().flat_map(|pairs| pairs.into_owned()).collect();
            let (seen, mut log) = (Seen { path: uri.path().into(), headers, body, form }, log.lock());
            let earlier = log.iter().filter(|other| other.path == seen.path).count();
            log.push(seen.clone());
            answer(&seen, earlier)
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        mock
    }

    /// The requests whose path starts with `prefix`.
    pub fn seen(&self, prefix: &str) -> Vec<Seen> {
        self.log.lock().iter().filter(|seen| seen.path.starts_with(prefix)).cloned().collect()
    }
}

pub const AUTH_FILE: &str = "../home/.local/share/opencode/auth.json";

impl Project {
    /// The project in this process, with the binary's environment.
    pub async fn library(&self) -> Runtime {
        self.builder().open().await.unwrap()
    }

    /// Gives it an empty cache of its own.
    pub fn cold(self) -> Self {
        let cache = self.root.join("cache");
        self.var("XDG_CACHE_HOME", cache.to_str().unwrap())
    }

    /// What `auth.json` holds.
    pub fn stored(&self) -> Value {
        serde_json::from_str(&self.read(AUTH_FILE)).unwrap()
    }

    /// Starts a command with this text on its stdin.
    pub fn typing(&self, args: &[&str], text: &str) -> std::process::Child {
        self.write("../stdin", text);
        let (stdin, piped) = (std::fs::File::open(self.path("../stdin")).unwrap(), std::process::Stdio::piped);
        self.command(args).stdin(stdin).stdout(piped()).stderr(piped()).spawn().unwrap()
    }

    /// Runs a command to its end with this text on its stdin.
    pub fn answer(&self, args: &[&str], text: &str) -> crate::support::Ran {
        let output = self.typing(args, text).wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        crate::support::Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}
