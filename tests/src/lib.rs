//! End-to-end cases and property tests.
