//! OpenCode's config discovery and built-in plugins, for plugfold.
