use std::path::PathBuf;

use bytesize::ByteSize;
use fileset::{ErrorKind, Fileset, Resources, Result};

use super::{Verdict, shown};
use crate::console::{Console, complain};

pub(super) const ABOUT: &str = "Read and check every byte";

#[derive(Debug, clap::Args)]
#[command(about = ABOUT, long_about = None)]
pub(super) struct Verify {
    /// The fileset, for all its generations, or FILESET@GENERATION
    fileset: PathBuf,
    #[command(flatten)]
    resources: Resources,
}

impl Verify {
    pub(super) fn run(self, console: &Console) -> Result<Verdict> {
        let Self { fileset, resources } = self;
        match console.watch(&resources.monitor, false, || {
            Fileset::open_within(&fileset, &resources)?.verify(&resources)
        }) {
            Ok(bytes) => {
                let size = ByteSize(bytes).display().si();
                console.summarise(format_args!("{} is sound: checked {size}", shown(&fileset)));
                Ok(Verdict::Yes)
            }
            Err(damage) if damage.kind() == ErrorKind::Damaged => {
                complain(damage);
                Ok(Verdict::No)
            }
            Err(other) => Err(other),
        }
    }
}
