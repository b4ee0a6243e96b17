//! Loads a project with a Rust plugin beside its own, then takes that plugin out again.
//!
//!     cargo run --example embed -- demo

use plugfold::{BoxError, Runtime, domains::Agents, plugin};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let brief = plugin("brief", async |context| {
        context.transform(Agents, |agents| {
            agents.update("build", |agent| agent.steps = Some(5));
            Ok(())
        });
        Ok(())
    });
    let directory = std::env::args().nth(1).unwrap_or_else(|| ".".into());
    let runtime = Runtime::builder(directory).plugin(brief).open().await?;

    for problem in runtime.problems() {
        eprintln!("{problem}");
    }
    for agent in runtime.snapshot().agents() {
        println!("{:12} steps: {:?}", agent.id, agent.steps);
    }
    for writer in runtime.explain("agent.build.steps").await?.writers {
        println!("build's steps were set by {writer}");
    }

    runtime.engine().remove("brief").await?;
    println!("without it: {:?}", runtime.snapshot().agent("build").and_then(|agent| agent.steps));
    runtime.close().await;
    Ok(())
}
