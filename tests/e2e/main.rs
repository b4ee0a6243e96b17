//! End-to-end tests: the built binary and the public library, on scratch projects.

mod cases;
mod support;
