//! Panics inside format libraries, turned into errors.
//!
//! The Parquet, Arrow and xlsx libraries index and unwrap on what a file claims, so a damaged file
//! can make them panic.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use fileset_values::printable;

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread would now become an error. The panic hook belongs to the
/// program, which can ask this to keep such a panic from being printed too.
pub fn is_catching_panics() -> bool {
    GUARDED.get()
}

/// Runs `work`, and gives its error or its panic as printable text.
pub(crate) fn guarded<T, E: Display>(work: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    let outer = GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    GUARDED.set(outer);
    match outcome {
        Ok(result) => result.map_err(|error| printable(&error.to_string())),
        Err(panic) => {
            let owned = panic.downcast_ref::<String>().map(String::as_str);
            Err(printable(owned.or(panic.downcast_ref().copied()).unwrap_or("no detail")))
        }
    }
}
