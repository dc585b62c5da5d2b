use std::path::PathBuf;

use fileset::text::counted;
use fileset::{Result, Table, UpdateOptions};
use indicatif::HumanCount;

use super::{Verdict, shown};
use crate::console::Console;

pub(super) const EXAMPLES: &str = "\
Examples:
  fileset update customers.fs changed.csv --delete closed.csv
  fileset update customers.fs changes.jsonl --delete-when op=d
  fileset update customers.fs env:DB --table customers --since updated_at";

pub(super) const ABOUT: &str = "Upsert and delete rows, without a rebuild";

#[derive(Debug, clap::Args)]
#[command(about = ABOUT, long_about = None)]
pub(super) struct Update {
    /// The fileset
    fileset: PathBuf,
    /// The rows to add or replace: files, a folder of them, a database URL, or - for standard input
    source: Vec<PathBuf>,
    /// A file of the keys to delete first
    #[arg(long, value_name = "KEYS")]
    delete: Option<PathBuf>,
    #[command(flatten)]
    options: UpdateOptions,
}

impl Update {
    pub(super) fn run(self, console: &Console) -> Result<Verdict> {
        let Self { fileset, source, delete, options } = self;
        let has_source = !source.is_empty() || delete.is_none();
        let source = has_source.then(|| Table::from_arguments(source)).transpose()?;
        let delete = delete.as_deref().map(Table::from);
        let report = console.watch(&options.resources.monitor, false, || {
            fileset::update(&fileset, source, delete, &options)
        })?;
        console.summarise(format_args!(
            "updated {}: generation {}, {} added, {} replaced, {} deleted; {}, from {}",
            shown(&fileset),
            report.generation,
            counted(report.keys_added, "key"),
            HumanCount(report.keys_replaced),
            HumanCount(report.keys_deleted),
            counted(report.rows, "row"),
            HumanCount(report.rows_before),
        ));
        console.left_out(report.null_keys, "with a null key");
        console.left_out(report.duplicates, "with a duplicate key, or an older version");
        console.left_out(report.rows_too_old, "before --since, or with no value for it");
        console.notes(&report.notes);
        Ok(Verdict::Yes)
    }
}
