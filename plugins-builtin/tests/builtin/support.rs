//! A scratch home and project, and a loader for a toy script language.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use plugfold_builtin::{Dirs, Options, Project, check, defaults};
use plugfold_core::{
    ConfigAccess, Context, Declaration, Env, Limits, Loaded, Loader, Location, PluginV2, Problem, Source,
    domains::Commands, plugin,
};
use serde_json::{Value, json};

pub struct Site {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    pub env: Env,
}

pub struct Running {
    pub engine: PluginV2,
    pub project: Project,
    /// The names of the files that have been imported, in order.
    pub imports: Arc<Mutex<Vec<String>>>,
}

impl Site {
    /// Paths start at the project, or with `~/` at the home.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("project/.git")).unwrap();
        fs::create_dir(root.join("home")).unwrap();
        let env = [("HOME", root.join("home").to_str().unwrap())].into_iter().collect();
        let site = Self { _folder: folder, root, env };
        files.iter().for_each(|(path, text)| site.write(path, text));
        site
    }

    pub fn path(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/")
            .map_or_else(|| self.root.join("project").join(path), |it| self.root.join("home").join(it))
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
    }

    /// Writes as editors do that rename a finished file into place.
    pub fn save(&self, path: &str, text: &str) {
        self.write(&format!("{path}~"), text);
        fs::rename(self.path(&format!("{path}~")), self.path(path)).unwrap();
    }

    pub fn link(&self, path: &str, target: impl AsRef<Path>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
    }

    pub async fn load(&self) -> Running {
        self.load_with(|_| {}).await
    }

    pub async fn watch(&self) -> Running {
        self.load_with(|options| options.watch = true).await
    }

    pub async fn load_with(&self, adjust: impl FnOnce(&mut Options)) -> Running {
        let imports = Arc::<Mutex<_>>::default();
        let mut options = Options::new(Dirs::new(self.path(""), &self.env).unwrap(), self.env.clone());
        options.loader = Some(Arc::new(Toy(imports.clone())));
        adjust(&mut options);
        let (project, engine) = (Project::new(options), PluginV2::with(self.env.clone(), Limits::default()));
        engine.load(defaults(&project)).await;
        Running { engine, project, imports }
    }
}

impl Running {
    pub fn agent(&self, id: &str) -> Value {
        json!(self.engine.snapshot().agent(id))
    }

    /// An agent's rules as `action resource effect`.
    pub fn rules(&self, id: &str) -> Vec<String> {
        let rules = self.engine.snapshot().agent(id).unwrap().permissions;
        rules.iter().map(|it| format!("{} {} {:?}", it.action, it.resource, it.effect).to_lowercase()).collect()
    }

    pub fn command(&self, name: &str) -> Value {
        json!(self.engine.snapshot().table(Commands).get(name))
    }

    /// What the toy plugins have said.
    pub fn trace(&self) -> String {
        self.command("trace")["template"].as_str().unwrap_or_default().to_owned()
    }

    pub async fn problems(&self) -> Vec<Problem> {
        [self.engine.problems(), check(&self.engine).await].concat()
    }

    /// Each problem as `code file:line`, sorted.
    pub async fn codes(&self) -> Vec<String> {
        let brief = |problem: Problem| {
            let at =
                problem.location.map(|at| Location { file: at.file.file_name().unwrap().into(), column: None, ..at });
            format!("{} {}", problem.code, at.map(|at| at.to_string()).unwrap_or_default())
        };
        let mut codes: Vec<_> = self.problems().await.into_iter().map(brief).collect();
        codes.sort();
        codes
    }

    /// All that a user can see.
    pub async fn state(&self) -> Value {
        let snapshot = self.engine.snapshot();
        let plugins = self.engine.statuses().into_iter().filter(|status| &*status.id != "config-watch");
        json!({
            "agents": snapshot.agents(),
            "commands": snapshot.commands(),
            "skills": snapshot.skills(),
            "references": snapshot.references(),
            "providers": snapshot.providers(),
            "models": snapshot.models(),
            "config": snapshot.config(),
            "plugins": plugins.map(|status| json!([status.id, status.state])).collect::<Vec<_>>(),
            "problems": self.codes().await,
        })
    }

    /// Waits until `read` gives `expected`. The limit only ends a test that has failed.
    pub async fn until<T: PartialEq<E> + std::fmt::Debug, E: std::fmt::Debug>(
        &self,
        read: impl AsyncFn(&Self) -> T,
        expected: E,
    ) {
        for _ in 0..4000 {
            if read(self).await == expected {
                return;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        assert_eq!(read(self).await, expected);
    }

    pub async fn until_state(&self, expected: Value) {
        let differences = async |it: &Self| {
            let state = it.state().await;
            let parts = expected.as_object().unwrap().iter().filter(|(key, value)| state[key] != **value);
            parts.map(|(key, value)| format!("{key}: {} instead of {value}", state[key])).collect::<Vec<_>>()
        };
        self.until(differences, [""; 0]).await;
    }

    pub async fn until_trace(&self, expected: &str) {
        self.until(async |it| it.trace(), expected).await;
    }
}

/// Runs scripts of one instruction a line:
/// `id ID`, `import PATH`, `say TEXT`, `child ID`, `remove ID`, `set POINTER JSON`, `unset POINTER`, `echo POINTER`,
/// `throw`, and `touch`, which rewrites the script.
struct Toy(Arc<Mutex<Vec<String>>>);

impl Loader for Toy {
    fn load<'a>(
        &'a self,
        declarations: &'a [Declaration],
        config: Arc<dyn ConfigAccess>,
    ) -> BoxFuture<'a, Vec<Loaded>> {
        let load = |declaration: &Declaration| {
            let entry = declaration.path().map_or_else(|| declaration.name().into(), Path::to_owned);
            self.0.lock().push(entry.file_name().unwrap().to_string_lossy().into());
            let (mut files, declaration, config) = (Vec::new(), declaration.clone(), config.clone());
            let plugin = compile(&entry, &mut files).map(|lines| {
                let id =
                    lines.iter().find_map(|line| line.strip_prefix("id ")).map_or(declaration.name(), String::from);
                let source = Source { kind: "file", location: Some(Location::file(&entry)), ..Source::default() };
                let setup = move |ctx: Context| run(ctx, lines.clone(), declaration.clone(), config.clone());
                plugin(id, setup).source(source)
            });
            Loaded { plugin, files }
        };
        Box::pin(std::future::ready(declarations.iter().map(load).collect()))
    }

    fn files(&self, declaration: &Declaration) -> Vec<PathBuf> {
        let mut files = Vec::new();
        declaration.path().map(|entry| compile(entry, &mut files));
        files
    }
}

fn compile(file: &Path, files: &mut Vec<PathBuf>) -> Result<Vec<String>, Problem> {
    files.push(file.to_owned());
    let error = |cause: &str| Problem::error("toy", cause).at(Location::file(file));
    let mut lines = Vec::new();
    for line in fs::read_to_string(file).map_err(|_| error("not found"))?.lines() {
        match line.strip_prefix("import ../") {
            Some(path) => lines.extend(compile(&file.ancestors().nth(2).unwrap().join(path), files)?),
            None if line == "garbage" => return Err(error("syntax error")),
            None => lines.push(line.to_owned()),
        }
    }
    Ok(lines)
}

async fn run(
    ctx: Context,
    lines: Vec<String>,
    declaration: Declaration,
    config: Arc<dyn ConfigAccess>,
) -> Result<(), plugfold_core::BoxError> {
    let reads_config = lines.iter().any(|line| ["set ", "unset ", "echo "].iter().any(|verb| line.starts_with(verb)));
    let before = if reads_config { config.so_far(&ctx) } else { Value::Null };
    let mut after = before.clone();
    for line in &lines {
        match line.split_once(' ').unwrap_or((line, "")) {
            ("say", text) => {
                say(&ctx, format!("{text}{}", declaration.options.iter().map(Value::to_string).collect::<String>()))
            }
            ("echo", pointer) => say(&ctx, json!(after.pointer(pointer)).to_string()),
            ("set", rest) => {
                let (pointer, value) = rest.split_once(' ').unwrap();
                *pointer.split('/').skip(1).fold(&mut after, |at, key| &mut at[key]) = value.parse().unwrap();
            }
            ("unset", pointer) => {
                let (parent, key) = pointer.rsplit_once('/').unwrap();
                after.pointer_mut(parent).and_then(Value::as_object_mut).map(|map| map.shift_remove(key));
            }
            ("child", id) => {
                let child = plugin(id, async |ctx: Context| {
                    say(&ctx, ctx.id().to_owned());
                    Ok(())
                });
                ctx.add(child).await?;
            }
            ("remove", id) => ctx.remove(id).await?,
            ("touch", _) => fs::write(declaration.name(), lines.join("\n"))?,
            ("throw", _) => return Err("thrown".into()),
            _ => {}
        }
    }
    if reads_config {
        config.edit(&ctx, &before, &after, Location::file(declaration.name()));
    }
    Ok(())
}

fn say(ctx: &Context, text: String) {
    ctx.derive(Commands, text, |text, commands| {
        commands.update("trace", |command| command.template = format!("{}{text};", command.template).into());
    });
}
