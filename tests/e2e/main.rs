//! End-to-end tests: the built binary and the public library, on scratch projects.

mod cases;
mod cli;
mod clients;
mod explain;
mod http;
mod library;
mod reports;
mod soak;
mod support;
mod tui;
mod web;
