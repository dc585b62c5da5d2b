//! The lookup kernel, which starts no thread and opens no file.
//!
//! A [`View`] is one opened generation, and answers single keys. For batches, a [`Setup`] holds what
//! a lookup's options settle, an [`Engine`] what follows from one generation, and a [`Binding`] ties
//! that to an input's columns. [`Binding::run`] makes an `attempt`, which gets `answers` from the
//! fileset and the `database`, and more attempts for any `otherwise`. `emit` makes rows of them.
//! A reference that is small beside its input is `decoded` once, and answers from that copy.

mod answers;
mod attempt;
mod binding;
mod columns;
mod condition;
mod database;
mod decoded;
pub mod derived;
mod emit;
mod engine;
mod get;
mod mint;
mod misses;
mod otherwise;
mod outcome;
pub mod properties;
pub mod rows;
mod run;
mod saved;
mod setup;
mod view;

pub use binding::{Binding, Names};
pub use columns::{key_inputs, key_names, pair_with_key, split_selection};
pub use condition::{Condition, Test};
pub use emit::Emitted;
pub use engine::Engine;
pub use get::{Cell, Record};
pub use mint::Mint;
pub use misses::Reject;
pub use outcome::Outcome;
pub use saved::Saved;
pub use setup::{OpenReference, Setup};
pub use view::View;
