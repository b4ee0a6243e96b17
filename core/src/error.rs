//! Why an operation on the engine failed.

use std::sync::Arc;

use crate::Problem;

/// Why an operation on the engine failed. Each [`Problem`] names the plugin and the stage.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A plugin's setup failed, so nothing of it was published.
    #[error(transparent)]
    Setup(Arc<Problem>),
    /// A transform failed, so its plugin was disabled.
    #[error(transparent)]
    Transform(Arc<Problem>),
    /// A plugin was taken down by a fault outside its setup and transforms.
    #[error(transparent)]
    Fault(Arc<Problem>),
    /// A cleanup failed. The others still ran, and the plugin is gone.
    #[error(transparent)]
    Cleanup(Arc<Problem>),
    /// A setup, transform or cleanup ran past its limit.
    #[error(transparent)]
    Timeout(Arc<Problem>),
    /// A hook failed. This displays as the plugin's own message, unchanged.
    #[error("{}", .0.message)]
    Hook(Arc<Problem>),
    /// The operation would have waited for itself.
    #[error("plugin cycle: {}", .path.join(" -> "))]
    Cycle {
        /// The operations around the cycle, such as `add review`. The first is also the last.
        path: Vec<String>,
    },
    /// The engine, or the scope that made the call, has closed.
    #[error("the plugin has been unloaded")]
    Closed,
}

impl Error {
    /// The error as it is shown to users.
    pub fn problem(&self) -> Problem {
        match self {
            Self::Setup(problem)
            | Self::Transform(problem)
            | Self::Fault(problem)
            | Self::Cleanup(problem)
            | Self::Timeout(problem)
            | Self::Hook(problem) => Problem::clone(problem),
            Self::Cycle { .. } => Problem::error("plugin-cycle", self),
            Self::Closed => Problem::error("closed", self),
        }
    }
}

/// Turns what `catch_unwind` caught into an ordinary failure.
pub(crate) fn panicked(payload: Box<dyn std::any::Any + Send>) -> crate::BoxError {
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    format!("panicked: {}", text.unwrap_or("no message")).into()
}
