//! Stepping back a generation.

use std::path::Path;

use fileset_common::Result;
use fileset_store::Transaction;

use crate::publish::writable;

/// Makes the generation before the current one current, and returns its number. It passes over those
/// that an update which changed nothing has repeated.
pub fn rollback(path: impl AsRef<Path>) -> Result<u64> {
    let transaction = Transaction::change(writable(path.as_ref())?)?;
    let earlier = transaction.earlier_generation()?;
    // A generation that does not open must not become the current one.
    transaction.open(Some(earlier))?;
    transaction.roll_back()?;
    Ok(earlier)
}
