//! The lookup kernel, which starts no thread and opens no file.
//!
//! A [`View`] is one opened generation, and answers single keys. For batches, a [`Setup`] holds what
//! a lookup's options settle, an [`Engine`] what follows from one generation, and a [`Binding`] ties
//! that to an input's columns. [`Binding::run`] gets `answers` from the fileset and the `database`,
//! and `emit` makes rows of them.

mod answers;
mod binding;
mod columns;
mod database;
mod emit;
mod engine;
mod get;
mod outcome;
pub mod properties;
pub mod rows;
mod run;
mod saved;
mod setup;
mod view;

pub use binding::{Binding, Names};
pub use columns::{key_inputs, key_names, pair_with_key, split_selection};
pub use emit::{Emitted, Reject};
pub use engine::Engine;
pub use get::{Cell, Record};
pub use outcome::Outcome;
pub use saved::Saved;
pub use setup::{OpenReference, Setup};
pub use view::View;
