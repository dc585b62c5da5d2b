use std::path::PathBuf;

use fileset::arrow_array::RecordBatchReader;
use fileset::{Differences, ErrorKind, Fileset, Output, Resources, Result};

use super::Verdict;
use crate::console::{Console, counted};

pub(super) const EXAMPLES: &str = "\
Example:
  fileset diff customers.fs@1 customers.fs";

#[derive(Debug, clap::Args)]
pub(super) struct Diff {
    /// A fileset, or FILESET@GENERATION
    old: PathBuf,
    /// Another, with the same kind of key
    new: PathBuf,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    resources: Resources,
}

impl Diff {
    pub(super) fn run(self, console: &Console) -> Result<Verdict> {
        let Self { old, new, output, resources } = self;
        let Differences { columns, keys, .. } = Fileset::open_within(old, &resources)?
            .diff(&Fileset::open_within(new, &resources)?, &resources)?;
        let (schema, mut keys) = (keys.schema(), keys.peekable());
        let mut differ = !columns.is_empty();
        let written = console.watch(&resources.monitor, output.path.is_none(), || {
            // The answer is known before the first byte, so a reader that leaves cannot change it.
            if let Some(Err(error)) = keys.next_if(Result::is_err) {
                return Err(error.into());
            }
            differ |= keys.peek().is_some();
            output.write(schema, keys)
        });
        match written {
            Err(error) if error.kind() == ErrorKind::ClosedPipe => {}
            rows => console.summarise(counted(rows?, "difference")),
        }
        console.notes(&columns);
        Ok(if differ { Verdict::No } else { Verdict::Yes })
    }
}
