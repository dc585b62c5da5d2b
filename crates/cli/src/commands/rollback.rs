use std::path::PathBuf;

use fileset::{Monitor, Period, Result, when_free};

use super::{Verdict, shown};
use crate::console::Console;

pub(super) const ABOUT: &str = "Go back to the previous generation";

#[derive(Debug, clap::Args)]
#[command(about = ABOUT, long_about = None)]
pub(super) struct Rollback {
    /// The fileset
    fileset: PathBuf,
    /// How long to wait for another writer to finish [default: not at all]
    #[arg(long, value_name = "SPAN")]
    wait: Option<Period>,
}

impl Rollback {
    pub(super) fn run(self, console: &Console) -> Result<Verdict> {
        let generation =
            when_free(self.wait, &Monitor::default(), || fileset::rollback(&self.fileset))?;
        console.say(format_args!("{} is back at generation {generation}", shown(&self.fileset)));
        Ok(Verdict::Yes)
    }
}
