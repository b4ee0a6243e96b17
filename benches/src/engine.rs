//! The cost of replacing the middle one of N plugins, each of which has one transform.

use std::{hint::black_box, time::Duration};

use indexmap::IndexMap;
use plugfold::{
    Context, Plugin,
    domains::{Agent, Agents},
    engine::PluginV2,
    plugin,
};

use crate::{Result, Table, chart, median, project::Project};

pub const SIZES: [usize; 4] = [10, 100, 1000, 10_000];

type Register = fn(&Context, String, u64);

pub async fn run() -> Result {
    let mut series = IndexMap::<_, Vec<_>>::new();
    for size in SIZES {
        let times = [
            ("Pure", rust(size, pure).await?),
            ("Pure, all on one key", rust(size, |context, _, steps| pure(context, "shared".into(), steps)).await?),
            ("Opaque", rust(size, opaque).await?),
            ("JavaScript", script(size).await?),
            ("Naive full replay", naive(size).await?),
        ];
        times.into_iter().for_each(|(name, time)| series.entry(name).or_default().push(time));
    }
    let mut table = Table::default();
    series.iter().for_each(|(name, times)| times.iter().for_each(|time| table.add(name, *time)));
    table.print(&["Transforms", "10", "100", "1,000", "10,000"]);
    chart::draw(&series)
}

fn pure(context: &Context, key: String, steps: u64) {
    context.derive(Agents, (key, steps), |(key, steps), agents| agents.update(key, |agent| raise(agent, *steps)));
}

fn opaque(context: &Context, key: String, steps: u64) {
    context.transform(Agents, move |agents| {
        agents.update(&key, |agent| raise(agent, steps));
        Ok(())
    });
}

/// Depends on the value before, so that on a shared key every later transform has to run.
fn raise(agent: &mut Agent, steps: u64) {
    agent.steps = Some(agent.steps.unwrap_or(1) + steps);
}

fn member(index: usize, steps: usize, register: Register) -> Plugin {
    plugin(format!("p{index}"), move |context| async move {
        register(&context, format!("agent-{index}"), steps as u64);
        Ok(())
    })
}

async fn rust(size: usize, register: Register) -> Result<Duration> {
    let engine = PluginV2::new();
    engine.load((0..size).map(|index| member(index, 0, register))).await;
    let time = median!(|round| engine.add(member(size / 2, round + 1, register)).await);
    engine.close().await;
    Ok(time)
}

/// Each plugin is a file with a sandbox of its own. The middle one times the replacement of a child of its own.
async fn script(size: usize) -> Result<Duration> {
    let project = Project::new()?;
    project.plugins(size - 1)?;
    project.write(&format!("plugins/p{:05}-replacer.ts", size / 2), include_str!("../scripts/replacer.ts"))?;
    let runtime = project.open().await?;
    let mut events = runtime.engine().events();
    runtime.engine().env().set("START", "1");
    let time = loop {
        events.recv().await.ok();
        if let Some(command) = runtime.snapshot().commands().iter().find(|command| &*command.name == "median") {
            break Duration::from_secs_f64(command.template.parse::<f64>()? / 1e3);
        }
    };
    runtime.close().await;
    Ok(time)
}

/// A fresh map and every transform, with no scopes, snapshots or provenance: the least that a full replay costs.
async fn naive(size: usize) -> Result<Duration> {
    let keys: Vec<_> = (0..size).map(|index| format!("agent-{index}")).collect();
    Ok(median!(|round| {
        let mut agents = IndexMap::new();
        for key in &keys {
            let agent =
                agents.entry(key.clone()).or_insert_with(|| Agent { id: key.as_str().into(), ..Agent::default() });
            raise(agent, round as u64);
        }
        black_box(agents);
        Result::Ok(())
    }))
}
