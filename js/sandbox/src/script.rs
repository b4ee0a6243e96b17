//! Running one file as Node would.

use std::{borrow::Borrow, path::Path, sync::mpsc, time::Duration};

use plugfold_core::Problem;

use crate::{Deadline, Host, HostOptions, Layer, Sandbox, control::End, engine, executor, pending, realm::realm};

/// Runs a file until it has nothing left to wait for, for the tests of a layer. Fails on an uncaught
/// error, a stray rejection, an exit code other than 0, or after two minutes.
pub fn run_script(layers: impl IntoIterator<Item = impl Borrow<Layer>>, file: impl AsRef<Path>) -> Result<(), Problem> {
    let layers = layers.into_iter().map(|layer| *layer.borrow()).collect();
    let file = file.as_ref().to_owned();
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let sandbox = Host::new(HostOptions { layers, ..HostOptions::default() }).sandbox(&name)?;
    let weak = sandbox.downgrade();
    sandbox.on_problem(move |problem| weak.upgrade().into_iter().for_each(|sandbox| sandbox.fail(problem.clone())));
    let (done, outcome) = mpsc::channel();
    executor().spawn(async move {
        let outcome = run(&sandbox, &file).await;
        let outcome = if matches!(sandbox.control().end.get(), Some(End::Exited(0, _))) { Ok(()) } else { outcome };
        sandbox.close();
        done.send(outcome)
    });
    crate::blocking(|| outcome.recv()).map_err(|_| Problem::error("panic", "the script's task panicked"))?
}

async fn run(sandbox: &Sandbox, file: &Path) -> Result<(), Problem> {
    let deadline = Deadline::new("the script", Duration::from_secs(120));
    sandbox.import(file, &deadline).await?;
    while sandbox.held().await > 0 {
        if deadline.left() == Some(Duration::ZERO) {
            return Err(deadline.problem(&sandbox.enter(|ctx| Ok(pending::waiting_on(&realm(ctx)))).await?));
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    sandbox.enter(|ctx| engine::announce_exit(ctx, &realm(ctx))).await
}
