//! Batched, cached and retried lookups in databases.
//!
//! A [`Fallback`] answers the keys that a fileset lacks from a [`Source`]: a [`Database`], a
//! function wrapped by [`from_fn`], or your own implementation. Each database driver is a cargo
//! feature: `sqlite`, `postgres`, `mysql`, `mongodb`, `oracle` and `odbc`. JDBC needs none.

#![cfg_attr(
    not(all(
        feature = "sqlite",
        feature = "postgres",
        feature = "mysql",
        feature = "mongodb",
        feature = "oracle",
        feature = "odbc"
    )),
    allow(dead_code, unused_imports, reason = "each driver uses a part of what they share")
)]

mod batch_size;
mod cache;
mod database;
mod error;
mod fallback;
mod function;
#[doc(hidden)]
pub mod jdbc;
#[cfg(feature = "mongodb")]
mod mongodb;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "odbc")]
mod odbc;
#[cfg(feature = "oracle")]
mod oracle;
mod pairing;
mod permits;
#[cfg(feature = "postgres")]
mod postgres;
mod requests;
mod source;
#[cfg(feature = "sqlite")]
mod sqlite;
mod url;

pub use database::{Database, Extract, Relation};
pub use error::{BoxError, Error};
pub use fallback::{Assemble, Counts, Fallback, Settings};
pub use function::from_fn;
#[cfg(feature = "postgres")]
pub use postgres::feed;
#[cfg(feature = "fuzzing")]
pub use postgres::feed::fuzzing;
pub use source::{Fetched, Key, Lookup, Request, Source, Traits};
pub use url::{is_url, mask_url};

/// Locks state that every update leaves consistent, so that a panic elsewhere does not spread.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
