//! End-to-end tests: the built binary and the public library, on scratch projects.

mod auth;
mod cases;
mod cli;
mod clients;
mod containment;
mod explain;
mod http;
mod library;
mod limits;
mod mock;
mod packages;
mod providers;
mod remote;
mod reports;
mod shell;
mod soak;
mod support;
mod tui;
mod v2;
mod web;
