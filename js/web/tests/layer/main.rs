//! Tests of the web layer.

mod scripts;
