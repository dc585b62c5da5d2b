use std::path::PathBuf;

use fileset::{Period, Resources, Result, when_free};

use super::{Verdict, build, shown};
use crate::console::Console;

pub(super) const ABOUT: &str = "Merge the layers that updates have added";

#[derive(Debug, clap::Args)]
#[command(about = ABOUT, long_about = None)]
pub(super) struct Compact {
    /// The fileset
    fileset: PathBuf,
    /// How long to wait for another writer to finish [default: not at all]
    #[arg(long, value_name = "SPAN")]
    wait: Option<Period>,
    #[command(flatten)]
    resources: Resources,
}

impl Compact {
    pub(super) fn run(self, console: &Console) -> Result<Verdict> {
        let Self { fileset, wait, resources } = self;
        let (monitor, compact) = (&resources.monitor, || fileset::compact(&fileset, &resources));
        let report = console.watch(monitor, false, || when_free(wait, monitor, compact))?;
        let verb = if report.rebuilt { "compacted" } else { "nothing to merge in" };
        console.summarise(format_args!("{verb} {}: {}", shown(&fileset), build::describe(&report)));
        Ok(Verdict::Yes)
    }
}
