//! Web and network APIs for plugfold sandboxes.
