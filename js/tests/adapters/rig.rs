//! A folder of scripts, loaded into an engine with no built-in plugins.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use plugfold_core::{
    ConfigAccess, Context, Declaration, DeclarationKind, Env, Limits, Loader, Location, PluginV2, Problem, Snapshot,
    State, Target,
    domains::{ToolContext, ToolOutput, Tools},
};
use plugfold_js::{JsLoader, Options, executor};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Rig {
    _guard: TempDir,
    pub root: PathBuf,
    pub engine: PluginV2,
    pub loader: JsLoader,
    pub config: Arc<Config>,
    printed: Arc<Mutex<String>>,
}

/// A config that takes each hook's edit as it is.
pub struct Config(pub Mutex<Value>);

/// Runs a test where scripts run.
pub fn run(test: impl Future<Output = ()> + Send + 'static) {
    if let Err(error) = executor().block_on(executor().spawn(test)) {
        std::panic::resume_unwind(error.into_panic());
    }
}

impl Rig {
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self::with(files, Limits::default(), |_| {})
    }

    pub fn with(files: &[(&str, &str)], limits: Limits, adjust: impl FnOnce(&mut Options)) -> Self {
        let guard = TempDir::new().unwrap();
        let (root, env) = (guard.path().canonicalize().unwrap(), Env::inherit());
        // Shared between tests, so that each package is fetched once.
        let mut options =
            Options::new(env.clone(), &root, Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache/plugfold"));
        options.cache = root.join("cache");
        let printed = Arc::new(Mutex::new(String::new()));
        let sink = printed.clone();
        options.output = Some(Arc::new(move |_, _, bytes| sink.lock().push_str(&String::from_utf8_lossy(bytes))));
        options.import_limit = Duration::from_secs(120);
        adjust(&mut options);
        let (engine, config) = (PluginV2::with(env, limits), Arc::new(Config(Mutex::new(json!({})))));
        let rig = Self { _guard: guard, root, engine, loader: JsLoader::new(options), config, printed };
        files.iter().for_each(|(name, text)| rig.write(name, text));
        rig
    }

    /// Loads every file but those in `lib/`.
    pub async fn open(files: &[(&str, &str)]) -> Self {
        let rig = Self::new(files);
        let names: Vec<_> = files.iter().map(|(name, _)| *name).filter(|name| !name.starts_with("lib/")).collect();
        assert_eq!(rig.load(&names).await, []);
        rig
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// The id of a script that declares none.
    pub fn id(&self, name: &str) -> String {
        self.root.join(name).display().to_string()
    }

    /// A name with `@` is a package, and one in `tool/` a tool file.
    pub fn declare(&self, name: &str) -> Declaration {
        let path = Target::Path(self.root.join(name));
        Declaration {
            spec: name.to_owned(),
            target: name.split_once('@').map_or(path, |(package, _)| Target::Package(package.to_owned())),
            options: None,
            location: Location::line(self.root.join("opencode.json"), 1),
            kind: if name.starts_with("tool/") { DeclarationKind::Tool } else { DeclarationKind::Plugin },
            folder: Some(self.root.clone()),
        }
    }

    /// Imports scripts and adds them. Gives the failures to import, then those to set up.
    pub async fn load(&self, names: &[&str]) -> Vec<Problem> {
        let declarations: Vec<_> = names.iter().map(|name| self.declare(name)).collect();
        let (mut plugins, mut problems) = (Vec::new(), Vec::new());
        for loaded in self.loader.load(&declarations, self.config.clone()).await {
            loaded.plugin.map_or_else(|problem| problems.push(problem), |plugin| plugins.push(plugin));
        }
        problems.extend(self.engine.load(plugins).await);
        problems
    }

    /// Triggers a hook with no input.
    pub async fn hook(&self, name: &str, output: Value) -> Result<Value, String> {
        self.engine.trigger_json(name, &json!({}), output).await.map_err(|error| error.to_string())
    }

    pub fn call_with(
        &self,
        id: &str,
        args: Value,
        context: ToolContext,
    ) -> impl Future<Output = Result<ToolOutput, String>> + use<> {
        let tools = self.engine.snapshot().table(Tools);
        let call = tools
            .get(id)
            .unwrap_or_else(|| panic!("no {id}: {:#?}", self.engine.problems()))
            .execute
            .call((args, context));
        async { call.await.map_err(|error| Problem::from_error("", error).message) }
    }

    pub async fn call(&self, id: &str, args: Value) -> Result<String, String> {
        self.call_with(id, args, ToolContext::default()).await.map(|result| result.output)
    }

    pub fn state(&self, name: &str) -> State {
        self.engine.statuses().iter().find(|status| *status.id == self.id(name)).unwrap().state
    }

    /// Every standing problem, as `file:line code`.
    pub fn problems(&self) -> Vec<String> {
        self.engine.problems().iter().map(|problem| self.brief(problem)).collect()
    }

    pub fn brief(&self, problem: &Problem) -> String {
        let Location { file, line, .. } = problem.location.as_ref().unwrap();
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{}{line} {}", file.strip_prefix(&self.root).unwrap().display(), problem.code)
    }

    /// What the scripts have printed, by line.
    pub fn printed(&self) -> Vec<String> {
        self.printed.lock().lines().map(str::to_owned).collect()
    }

    pub async fn until_printed(&self, line: &str) {
        eventually(line, || self.printed().iter().any(|printed| printed == line)).await;
    }
}

impl ConfigAccess for Config {
    fn so_far(&self, _: &Context) -> Value {
        self.0.lock().clone()
    }

    fn edit(&self, _: &Context, _: &Value, after: &Value, _: Location) {
        *self.0.lock() = after.clone();
    }

    fn published(&self, _: &Snapshot) -> Value {
        self.0.lock().clone()
    }
}

pub async fn eventually(what: &str, mut probe: impl FnMut() -> bool) {
    let wait = async {
        while !probe() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(90), wait).await.unwrap_or_else(|_| panic!("gave up waiting for: {what}"));
}

#[track_caller]
pub fn mentions(text: impl std::fmt::Debug, piece: &str) {
    assert!(format!("{text:?}").contains(piece), "{piece:?} is missing from {text:#?}");
}
