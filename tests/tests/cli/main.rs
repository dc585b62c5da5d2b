//! The command, run as a process.

mod alternatives;
mod core;
mod derived_keys;
mod explain;
mod files;
mod jobs;
mod minting;
mod names;
mod outputs;
mod rules;
mod rules_ordered;
mod scenarios;
mod sources;
mod stored_lets;
mod streams;
