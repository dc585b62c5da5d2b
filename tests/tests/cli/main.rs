//! The command, run as a process.

mod core;
mod docs;
mod explain;
mod files;
mod jobs;
mod names;
mod outputs;
mod rules;
mod rules_ordered;
mod scenarios;
