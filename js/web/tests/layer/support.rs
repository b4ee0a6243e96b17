//! A sandbox to run expressions in.

use plugfold_core::{Env, Problem};
use plugfold_sandbox::{Deadline, Handle, Host, HostOptions, Sandbox, from_js};
use serde_json::Value;

/// Runs a test where sandboxes run.
pub fn run(test: impl Future<Output = ()> + Send + 'static) {
    let executor = plugfold_sandbox::executor();
    executor.block_on(executor.spawn(test)).unwrap();
}

pub fn sandbox(env: &[(&str, &str)]) -> Sandbox {
    let (env, layers) = (Env::from_iter(env.iter().copied()), vec![plugfold_node::LAYER, plugfold_web::LAYER]);
    Host::new(HostOptions { env, layers, ..HostOptions::default() }).sandbox("test").unwrap()
}

/// Runs the body of an async function, which may `load` built-in modules.
pub async fn attempt(sandbox: &Sandbox, deadline: &Deadline, body: &str) -> Result<Value, Problem> {
    let source = format!("(async (load) => {{ {body} }})(process.getBuiltinModule)");
    sandbox.call(deadline, |ctx| ctx.eval(source), |_, value| from_js(&value)).await
}

pub async fn eval(sandbox: &Sandbox, body: &str) -> Value {
    attempt(sandbox, &Deadline::new("the test", std::time::Duration::from_secs(60)), body).await.unwrap()
}

pub async fn function(sandbox: &Sandbox, source: &str) -> Handle {
    sandbox.enter(|ctx| ctx.eval(source)).await.unwrap()
}
