use std::path::PathBuf;

use fileset::arrow_array::RecordBatchReader;
use fileset::text::counted;
use fileset::{
    DiffOptions, Differences, ErrorKind, Fileset, Output, ReadOptions, Relation, Resources, Result,
    Table,
};

use super::Verdict;
use crate::console::Console;

pub(super) const EXAMPLES: &str = "\
Examples:
  fileset diff customers.fs@1 customers.fs
  fileset diff customers.fs today.csv --compare name,tier --rows";

pub(super) const ABOUT: &str = "List the keys that were added, removed or changed";

#[derive(Debug, clap::Args)]
#[command(about = ABOUT, long_about = None)]
pub(super) struct Diff {
    /// A fileset, or FILESET@GENERATION
    old: PathBuf,
    /// Another, with the same kind of key; or files, a database URL, or - for standard input
    #[arg(required = true)]
    new: Vec<PathBuf>,
    /// The only columns whose changes count [default: all, and the settings]
    #[arg(long, value_name = "COL,...")]
    compare: Vec<String>,
    /// Give whole rows: the new one, or the old one if it was removed
    #[arg(long)]
    rows: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    relation: Box<Relation>,
    #[command(flatten)]
    read: Box<ReadOptions>,
    #[command(flatten)]
    resources: Resources,
}

impl Diff {
    pub(super) fn run(self, console: &Console) -> Result<Verdict> {
        let Self { old, new, compare, rows, output, relation, read, resources } = self;
        let options = DiffOptions { compare, rows, relation: *relation, read: *read, resources };
        let (resources, new) = (&options.resources, Table::from_arguments(new)?);
        let old = Fileset::open_within(old, resources)?;
        let Differences { columns, keys, notes, .. } =
            console.watch(&resources.monitor, false, || old.diff_table(new, &options))?;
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
        console.notes(&[columns, notes].concat());
        Ok(if differ { Verdict::No } else { Verdict::Yes })
    }
}
