//! Prints the figures of `docs/performance.md` as markdown tables.
//!
//! `cargo build --release && cargo bench -p plugfold-benches [engine|library|binary]`

mod binary;
mod chart;
mod engine;
mod library;
mod project;

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

type Result<T = ()> = std::result::Result<T, plugfold::BoxError>;

fn main() -> Result {
    let asked: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let wanted = move |group: &str| asked.is_empty() || asked.iter().any(|name| name == group);
    let executor = plugfold_sandbox::executor();
    // On the thread that runs plugins, so that the engine's figures hold no wake-up of another thread.
    let engine = wanted("engine").then(|| executor.spawn(engine::run()));
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        if let Some(engine) = engine {
            engine.await??;
        }
        if wanted("library") {
            library::run().await?;
        }
        if wanted("binary") {
            binary::run().await?;
        }
        Ok(())
    })
}

/// A file in the folder of the release build. This program lies one level below it.
fn built(name: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.parent().ok_or("this program has no folder")?.with_file_name(name))
}

/// Collects samples of one operation for about a second.
struct Samples {
    times: Vec<Duration>,
    started: Instant,
}

impl Samples {
    fn new() -> Self {
        Self { times: Vec::new(), started: Instant::now() }
    }

    /// The number of the next round, unless there have been enough.
    fn round(&self) -> Option<usize> {
        let rounds = self.times.len();
        (rounds < 8 || rounds < 5000 && self.started.elapsed() < Duration::from_secs(1)).then_some(rounds)
    }

    async fn time<T>(&mut self, operation: impl Future<Output = T>) -> T {
        let start = Instant::now();
        let output = operation.await;
        self.times.push(start.elapsed());
        output
    }

    /// The median, after a quarter of the rounds have warmed the caches.
    fn median(mut self) -> Duration {
        let cold = self.times.len() / 4;
        let warm = &mut self.times[cold..];
        warm.sort_unstable();
        warm[warm.len() / 2]
    }
}

/// The median time of an expression that gives a `Result` and may use the round's number.
macro_rules! median {
    (|$round:pat_param| $operation:expr) => {{
        let mut samples = $crate::Samples::new();
        while let Some($round) = samples.round() {
            samples.time(async { $operation }).await?;
        }
        samples.median()
    }};
}
use median;

fn shown(time: Duration) -> String {
    match time.as_secs_f64() * 1e6 {
        micros @ ..10.0 => format!("{micros:.1} µs"),
        micros @ ..1e3 => format!("{micros:.0} µs"),
        micros @ ..1e4 => format!("{:.1} ms", micros / 1e3),
        micros => format!("{:.0} ms", micros / 1e3),
    }
}

/// Prints rows whose cells have been collected column by column.
#[derive(Default)]
struct Table(indexmap::IndexMap<&'static str, Vec<String>>);

impl Table {
    fn add(&mut self, row: &'static str, time: Duration) {
        self.note(row, shown(time));
    }

    fn note(&mut self, row: &'static str, cell: String) {
        self.0.entry(row).or_default().push(cell);
    }

    fn print(&self, header: &[&str]) {
        println!("\n| {} |\n|---|{}", header.join(" | "), "--:|".repeat(header.len() - 1));
        self.0.iter().for_each(|(row, cells)| println!("| {row} | {} |", cells.join(" | ")));
    }
}
