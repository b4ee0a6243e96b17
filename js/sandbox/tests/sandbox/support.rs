use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use plugfold_core::Problem;
use plugfold_sandbox::{
    Bytes, Deadline, Host, HostOptions, Layer, Ops, Sandbox, Thrown, executor, from_js, promise,
    rquickjs::{self, Ctx, Function, Object},
    state,
};
use serde_json::Value;
use tempfile::TempDir;

#[derive(rust_embed::Embed)]
#[folder = "tests/sandbox/layer"]
struct Files;

pub const LAYER: Layer = Layer {
    name: "test",
    files: Files::get,
    modules: &[("node:probe", "probe.ts"), ("stand-in", "probe.ts")],
    globals: &[("probe", "probe.ts", ""), ("String.prototype.shout", "probe.ts", "shout")],
    natives: &[("probe", ops)],
};

/// Stands for a socket or a child process.
#[derive(Default)]
pub struct Resource(pub Mutex<Option<Arc<()>>>);

fn ops<'js>(ops: &mut Ops<'js>) -> rquickjs::Result<()> {
    ops.pure("reverse", |bytes: Bytes| Bytes(bytes.iter().rev().copied().collect()))?;
    ops.pure("invoke", |callback: Function<'js>| callback.call::<_, ()>(()))?;
    ops.pure("panic", || -> u8 { panic!("on purpose") })?;
    ops.sync("look", || 1)?;
    ops.sync("never", |ctx: Ctx<'js>| {
        let held = state::<Resource>(&ctx).0.lock().unwrap().clone();
        promise(&ctx, async move {
            let _held = held;
            std::future::pending::<Result<(), Thrown>>().await
        })
    })?;
    ops.sync("read", |ctx: Ctx<'js>, path: String| promise(&ctx, async { Ok(Bytes(tokio::fs::read(path).await?)) }))
}

/// Files in a temporary folder, and a host whose cache is there too.
pub struct Project {
    _folder: TempDir,
    pub root: PathBuf,
    pub options: HostOptions,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let options = HostOptions {
            cwd: root.clone(),
            cache: Some(root.join("cache")),
            layers: vec![LAYER],
            ..Default::default()
        };
        let project = Self { _folder: folder, root, options };
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let file = self.root.join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }

    pub fn host(&self) -> Host {
        Host::new(self.options.clone())
    }

    pub fn sandbox(&self) -> Sandbox {
        self.host().sandbox("sample").unwrap()
    }

    /// The default export of a file, in a new sandbox that must report nothing else.
    pub fn load(&self, name: &str) -> Result<Value, Problem> {
        let sandbox = self.sandbox();
        let reports = reports(&sandbox);
        let outcome = default_export(&sandbox, name);
        assert_eq!(*reports.lock().unwrap(), []);
        outcome
    }

    /// How loading a file fails, as `file:line: message`.
    pub fn failure(&self, name: &str) -> String {
        let problem = self.load(name).unwrap_err();
        let place = problem.location.unwrap();
        let text = format!("{}:{}: {}", place.file.display(), place.line.unwrap_or(0), problem.message);
        text.replace(&format!("{}/", self.root.display()), "")
    }
}

pub fn run<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    executor().block_on(executor().spawn(future)).unwrap()
}

pub fn patient() -> Deadline {
    Deadline::new("the test", Duration::from_secs(60))
}

pub fn default_export(sandbox: &Sandbox, name: &str) -> Result<Value, Problem> {
    let (sandbox, file) = (sandbox.clone(), PathBuf::from(name));
    run(async move {
        let namespace = sandbox.import(&file, &patient()).await?;
        sandbox.enter(|ctx| from_js(&namespace.get::<Object>(ctx)?.get("default")?)).await
    })
}

pub async fn evaluate(sandbox: Sandbox, deadline: Deadline, code: String) -> Result<Value, Problem> {
    sandbox.call(&deadline, |ctx| ctx.eval(code), |_, value| from_js(&value)).await
}

/// Evaluates a script and awaits its value.
pub fn eval(sandbox: &Sandbox, code: &str) -> Result<Value, Problem> {
    run(evaluate(sandbox.clone(), patient(), code.to_owned()))
}

pub fn reports(sandbox: &Sandbox) -> Arc<Mutex<Vec<Problem>>> {
    let reports = Arc::<Mutex<Vec<Problem>>>::default();
    let sink = reports.clone();
    sandbox.on_problem(move |problem| sink.lock().unwrap().push(problem));
    reports
}
