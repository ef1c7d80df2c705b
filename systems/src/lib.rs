//! The analyses and passes, one to a file.
