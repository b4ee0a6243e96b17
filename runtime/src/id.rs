//! Ids in the form that OpenCode's plugins expect.

/// A new id such as `call_…`. It is unique, not secret.
pub(crate) fn new(prefix: &str) -> String {
    prefix.chars().chain(['_']).chain(std::iter::repeat_with(fastrand::alphanumeric).take(26)).collect()
}
