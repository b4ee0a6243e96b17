//! Node and Bun system APIs for plugfold sandboxes.
