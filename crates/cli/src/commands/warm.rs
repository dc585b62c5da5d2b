use std::path::PathBuf;

use bytesize::ByteSize;
use fileset::{Fileset, Resources, Result};

use super::Verdict;
use crate::console::Console;

pub(super) const ABOUT: &str = "Read a copied fileset into memory, in large pages";

#[derive(Debug, clap::Args)]
#[command(about = ABOUT, long_about = None)]
pub(super) struct Warm {
    /// The fileset, or FILESET@GENERATION
    fileset: PathBuf,
    #[command(flatten)]
    resources: Resources,
}

impl Warm {
    pub(super) fn run(self, console: &Console) -> Result<Verdict> {
        let Self { fileset, resources } = self;
        let fileset = Fileset::open_within(&fileset, &resources)?;
        let warm = || fileset.warm(&resources);
        let size = ByteSize(console.watch(&resources.monitor, false, warm)?).display().si();
        console.summarise(format_args!("read {size} of {} into memory", fileset.path().display()));
        Ok(Verdict::Yes)
    }
}
