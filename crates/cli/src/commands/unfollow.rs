use std::path::PathBuf;

use fileset::{Address, FollowOptions, Period, Result};

use super::{Verdict, shown};
use crate::console::Console;

pub(super) const ABOUT: &str = "Remove what follow made in the database";

#[derive(Debug, clap::Args)]
#[command(about = ABOUT, long_about = None)]
pub(super) struct Unfollow {
    /// The fileset, which keeps its rows, or where it was
    fileset: PathBuf,
    /// The database that it follows
    url: Address,
    /// The name that follow was given, if the fileset has gone
    #[arg(long, value_name = "NAME")]
    slot: Option<String>,
    /// How long to wait for the follower to end [default: not at all]
    #[arg(long, value_name = "SPAN")]
    wait: Option<Period>,
}

impl Unfollow {
    pub(super) fn run(self, console: &Console) -> Result<Verdict> {
        let mut options = FollowOptions { slot: self.slot, ..FollowOptions::default() };
        options.guards.wait = self.wait;
        match &fileset::unfollow(&self.fileset, &self.url, &options)?[..] {
            [] => console.say(format_args!("the database has nothing of {}", shown(&self.fileset))),
            dropped => console.say(format_args!("dropped {}", dropped.join(" and "))),
        }
        Ok(Verdict::Yes)
    }
}
