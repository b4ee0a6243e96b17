//! The engine and its domains, through the public API.

mod cycles;
mod hooks;
mod lifecycle;
mod naive;
mod replay;
mod script;
mod skipping;
mod support;
mod timing;
mod views;
