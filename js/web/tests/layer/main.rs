//! Tests of the web layer.

mod bridge;
mod containment;
mod scripts;
mod support;
