//! Everything that publishes a generation, and the loading and scanning that it takes.

mod build;
mod columns;
mod compact;
mod follow;
pub mod format1;
pub mod load;
mod mint;
pub mod provenance;
mod publish;
mod reading;
mod rollback;
pub mod scan;
mod shared;
mod since;
mod update;

pub use build::{BuildReport, build};
pub use compact::compact;
pub use follow::{Feed, FollowReport, follow, unfollow};
pub use mint::Minter;
pub use reading::Reading;
pub use rollback::rollback;
pub use shared::{BuildPlan, SharedBuild};
pub use update::{UpdateReport, update};
