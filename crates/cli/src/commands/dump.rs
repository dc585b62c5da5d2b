use std::path::PathBuf;

use fileset::text::counted;
use fileset::{Fileset, Output, Resources, Result};

use super::Verdict;
use crate::console::Console;

pub(super) const ABOUT: &str = "Write out every row";

#[derive(Debug, clap::Args)]
#[command(about = ABOUT, long_about = None)]
pub(super) struct Dump {
    /// The fileset, or FILESET@GENERATION
    fileset: PathBuf,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    resources: Resources,
}

impl Dump {
    pub(super) fn run(self, console: &Console) -> Result<Verdict> {
        let Self { fileset, output, resources } = self;
        let fileset = Fileset::open_within(fileset, &resources)?;
        console.watch(&resources.monitor, output.path.is_none(), || {
            fileset.dump(&output, &resources)
        })?;
        console.summarise(format_args!("dumped {}", counted(fileset.rows(), "row")));
        Ok(Verdict::Yes)
    }
}
