//! One imported plugin or tool file: its setup, and what follows a fault of its sandbox.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::TryFutureExt;
use parking_lot::Mutex;
use plugfold_core::{
    BoxError, ConfigAccess, Context, Declaration, DeclarationKind, Location, Plugin, Problem, Source, Stage, Target,
    domains::Callback, plugin,
};
use plugfold_sandbox::{Deadline, Sandbox, Thrown, promise, require};
use rquickjs::{Ctx, Function};

use super::{
    Shared,
    entry::Entry,
    group::{Group, has_ended},
    shape::{self, Module, Shape},
};
use crate::{active::Active, tools, v1, v2};

/// After this long without a fault, a plugin has all its restarts again.
const RECOVERED: Duration = Duration::from_secs(600);

/// A declaration whose entry has been found. Its plugin owns it, and it owns the sandbox.
pub(crate) struct Script {
    pub loader: Arc<Shared>,
    pub config: Arc<dyn ConfigAccess>,
    pub group: Arc<Group>,
    pub declaration: Declaration,
    pub file: PathBuf,
    version: Option<String>,
    /// Kept between setups, so that a failed replacement gets the old code back and not the new file.
    imported: Mutex<Option<(Sandbox, Module)>>,
    faults: Mutex<(u32, Instant)>,
}

impl Script {
    pub(super) fn new(
        loader: Arc<Shared>,
        config: Arc<dyn ConfigAccess>,
        group: Arc<Group>,
        declaration: Declaration,
        Entry { file, version }: Entry,
    ) -> Arc<Self> {
        let (imported, faults) = (Mutex::default(), Mutex::new((0, Instant::now())));
        Arc::new(Self { loader, config, group, declaration, file, version, imported, faults })
    }

    pub(super) async fn into_plugin(self: Arc<Self>) -> Result<Plugin, Problem> {
        let (_, module) = self.import().await?;
        let kind = match (self.declaration.kind, &self.declaration.target) {
            (DeclarationKind::Tool, _) => "tool",
            (_, Target::Package(_)) => "npm",
            (_, Target::Path(_)) => "file",
        };
        // A function that the entry only passes on is written elsewhere, and the entry is the better place.
        let location = module.location.filter(|at| at.file == self.file).unwrap_or_else(|| Location::file(&self.file));
        let (spec, version) = (Some(self.declaration.spec.clone()), self.version.clone());
        let id = module.id.unwrap_or_else(|| self.declaration.name());
        let source = Source { kind, spec, location: Some(location), version };
        // The sandbox's deadline can stop running code and say what it was waiting for, which the engine's cannot.
        Ok(plugin(id, move |ctx| self.clone().set_up(ctx)).source(source).without_deadline())
    }

    /// The module, imported again only if its sandbox has ended.
    async fn import(&self) -> Result<(Sandbox, Module), Problem> {
        if let Some(imported) = self.imported.lock().clone().filter(|(sandbox, _)| !has_ended(sandbox)) {
            return Ok(imported);
        }
        let began = Instant::now();
        let import = async {
            let sandbox = self.group.sandbox(&self.loader.host)?;
            if let Some(input) = &self.loader.options.input {
                sandbox.enter(|js| attach_stdin(js, input.clone())).await?;
            }
            let deadline = Deadline::new("the import", self.loader.options.import_limit);
            let namespace = sandbox.import(&self.file, &deadline).await?;
            let module = sandbox.enter(|js| shape::recognise(&namespace.get(js)?, &self.declaration, &self.file));
            let module = module.await??;
            Ok((sandbox, module))
        };
        let mut imported = import.await.map_err(|it: Problem| it.during(Stage::Load).at(Location::file(&self.file)))?;
        tracing::debug!(spec = self.declaration.spec, took = ?began.elapsed(), "load");
        imported.1.import_time = began.elapsed();
        *self.imported.lock() = Some(imported.clone());
        Ok(imported)
    }

    async fn set_up(self: Arc<Self>, ctx: Context) -> Result<(), BoxError> {
        let (sandbox, module) = self.import().await?;
        self.group.join(&ctx, &self.file);
        ctx.describe("importMs", (module.import_time.as_secs_f64() * 1000.0).into());
        for warning in module.warnings.into_iter().chain(self.loader.host.cache_problem()) {
            ctx.report(warning.at(Location::file(&self.file)));
        }
        let (script, closing) = (self.clone(), ctx.clone());
        ctx.on_close(async move {
            script.group.leave(&script.file);
            // The engine remembers a failed plugin, whose timers and children must not live on for that.
            if closing.has_failed() {
                script.imported.lock().take();
            }
            Ok(())
        });
        let (fault, deadline) = (sandbox.faulted(), Deadline::new("setup", ctx.limits().setup));
        let active = |sandbox| Active::new(ctx.clone(), sandbox, self.clone());
        match module.shape {
            Shape::V2(object) => {
                v2::setup(sandbox, self.file.as_path().into(), object, self.declaration.options.clone(), ctx.clone())
                    .await?
            }
            Shape::V1(factories) => v1::set_up(&active(sandbox), &factories, &deadline).await?,
            Shape::Tui(module) => crate::tui::set_up(&active(sandbox), &module, &deadline).await?,
            Shape::Tools(definitions) => tools::register(&active(sandbox), &definitions, &deadline).await?,
        }
        let supervisor = ctx.clone();
        ctx.spawn(async move { self.recover(&supervisor, fault.await) });
        Ok(())
    }

    fn recover(&self, ctx: &Context, fault: Option<Problem>) {
        let blame = |problem| Problem { plugin: None, ..problem };
        let Some(fault) = fault.map(blame) else {
            let message = "a cancelled tool did not stop, so its file was loaded afresh";
            return drop(ctx.restart(Problem::warning("tool-stopped", message).help("end when context.abort fires")));
        };
        let mut faults = self.faults.lock();
        *faults = (if faults.1.elapsed() < RECOVERED { faults.0 + 1 } else { 1 }, Instant::now());
        let most = self.loader.options.restarts;
        if faults.0 <= most {
            drop(ctx.restart(fault));
        } else {
            ctx.fail(Problem { message: format!("{} (after {most} restarts, it stays down)", fault.message), ..fault });
        }
    }
}

fn attach_stdin<'js>(js: &Ctx<'js>, input: Callback<(), Option<String>>) -> rquickjs::Result<()> {
    let next_line = move |js: Ctx<'js>| promise(&js, input.call(()).map_err(Thrown::new));
    require(js, "plugfold:stdin")?.get::<Function>()?.call((Function::new(js.clone(), next_line)?,))
}

/// Takes a plugin that another has added down with its sandbox. A restart of its parent adds it again.
pub(crate) fn supervise(ctx: &Context, sandbox: &Sandbox) {
    let (supervisor, fault) = (ctx.clone(), sandbox.faulted());
    ctx.spawn(async move {
        if let Some(fault) = fault.await {
            supervisor.fail(Problem { plugin: None, ..fault });
        }
    });
}
