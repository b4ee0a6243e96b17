//! Pins one feature set for every dependency, so that per-crate builds share their artifacts.
