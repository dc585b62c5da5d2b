//! The options: one vocabulary for the flags, the job file and every language's calls.
//!
//! Doc comments on fields are also the command's help.

mod alternative;
mod build;
mod follow;
mod lookup;
mod named;
mod read;
mod relation;
mod resources;
mod shown;
mod values;

pub use alternative::Alternative;
pub use build::{BuildOptions, Guards, KeyOptions, UpdateOptions};
pub use follow::FollowOptions;
pub use lookup::{LookupOptions, OnMalformed, RunOptions};
pub use named::{Options, to_map};
pub(crate) use read::open_files;
pub use read::{FileOpening, ReadOptions};
pub use relation::{DatabaseOpening, Relation};
pub use resources::Resources;
pub use shown::shown;
pub use values::{Address, Format, OnHit, OnMiss, Paging, Percent, Period, RangeEnd, Size};

/// The items of a list option, each element of which may hold several, between commas.
pub fn items(list: &[String]) -> Vec<String> {
    list.iter().flat_map(|element| fileset_values::split_list(element)).collect()
}
