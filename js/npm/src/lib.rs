//! Installs npm packages into plugfold's cache, without npm.
