//! Loads OpenCode's JavaScript and TypeScript plugins into plugfold.
