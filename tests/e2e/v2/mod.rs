//! V2 plugins: their drafts, and when their transforms are skipped.

mod drafts;
mod skipping;

use plugfold::Runtime;

use crate::support::Project;

async fn open(project: &Project) -> Runtime {
    Runtime::builder(&project.cwd).env(project.env.clone().into_iter().collect()).open().await.unwrap()
}
