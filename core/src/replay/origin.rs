//! Who wrote a value, and from where.

use std::sync::Arc;

use crate::{Key, Location};

/// One write to an entry. See [`PluginV2::history`](crate::PluginV2::history).
#[derive(Clone, Debug)]
pub struct Write {
    /// The plugin whose transform wrote.
    pub plugin: Key,
    /// Where the value came from, if that is known.
    pub origin: Option<Origin>,
    /// The entry afterwards, or `None` if it was removed.
    pub value: Option<serde_json::Value>,
}

/// The place that an entry came from, with the line of each field where known. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin(Arc<Lines>);

#[derive(Clone, Debug, PartialEq)]
struct Lines {
    location: Location,
    fields: Vec<(Vec<String>, u32)>,
}

impl Origin {
    /// A place for a whole entry.
    pub fn new(location: Location) -> Self {
        Self(Arc::new(Lines { location, fields: Vec::new() }))
    }

    /// Adds the line of one field, by its path within the entry.
    #[must_use]
    pub fn field(mut self, path: impl IntoIterator<Item = impl Into<String>>, line: u32) -> Self {
        Arc::make_mut(&mut self.0).fields.push((path.into_iter().map(Into::into).collect(), line));
        self
    }

    /// The place of the closest field that holds `path`, else of the first one inside it, else of the entry.
    pub fn locate(&self, path: &[impl AsRef<str>]) -> Location {
        let Lines { location, fields } = &*self.0;
        let related = || fields.iter().filter(|(field, _)| field.iter().zip(path).all(|(a, b)| a == b.as_ref()));
        let holding = related().filter(|(field, _)| field.len() <= path.len()).max_by_key(|(field, _)| field.len());
        let found = holding.or_else(|| related().next().filter(|_| !path.is_empty()));
        found.map_or_else(|| location.clone(), |(_, line)| Location::line(&location.file, *line))
    }
}
