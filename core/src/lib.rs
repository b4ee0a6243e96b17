//! The plugfold engine: plugins, scopes, and domains that are replayed from transforms.
