//! The objects that Java holds by number.
//!
//! No number is used twice, and a call keeps its object alive. So closing one is safe on any thread,
//! at any time.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use fileset_common::parallel::lock;

static OPEN: Mutex<BTreeMap<i64, Arc<dyn Any + Send + Sync>>> = Mutex::new(BTreeMap::new());
static NEXT: AtomicI64 = AtomicI64::new(1);

pub(crate) fn open(object: impl Any + Send + Sync) -> i64 {
    let handle = NEXT.fetch_add(1, Ordering::Relaxed);
    lock(&OPEN).insert(handle, Arc::new(object));
    handle
}

/// `None` once it is closed.
pub(crate) fn get(handle: i64) -> Option<Arc<dyn Any + Send + Sync>> {
    lock(&OPEN).get(&handle).cloned()
}

pub(crate) fn close(handle: i64) {
    // Dropping it may wait for threads and connections, so the lock goes first.
    let object = lock(&OPEN).remove(&handle);
    drop(object);
}
