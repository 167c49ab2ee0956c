//! Wikimedia's own spellings: project codes, titles, log lines and database dumps.

pub mod dump;
pub mod log;
pub mod projects;
pub mod titles;
