//! Everything that publishes a generation, and the loading and scanning that it takes.

mod build;
mod compact;
mod follow;
pub mod format1;
pub mod load;
mod mint;
pub mod provenance;
mod publish;
mod reading;
pub mod scan;
mod shared;
mod since;
mod update;

pub use build::{BuildReport, build};
pub use compact::{compact, rollback};
pub use follow::{Feed, FollowReport, follow, unfollow};
pub use mint::Minter;
pub use reading::Reading;
pub use shared::{BuildPlan, SharedBuild};
pub use update::{UpdateReport, update};
