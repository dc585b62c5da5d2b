//! Finds keys in layers: one at a time, in batches, or all in order.

mod advise;
mod batch;
mod history;
mod index;
mod paging;
mod scan;
mod screen;
mod search;
mod sweep;
mod visit;

pub use batch::Prober;
pub use history::History;
pub use index::{Index, Questions, Wanted};
pub use paging::Way;
pub use scan::{each_key, each_key_where};
pub use search::search;
pub use sweep::{Sweep, SweptBatch, SweptRows};
