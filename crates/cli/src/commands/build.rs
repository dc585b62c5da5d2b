use std::path::PathBuf;

use bytesize::ByteSize;
use fileset::text::counted;
use fileset::{BuildOptions, BuildReport, Result, Table};

use super::{Verdict, shown};
use crate::console::Console;

pub(super) const EXAMPLES: &str = "\
Examples:
  fileset build customers.csv -o customers.fs --key id:int
  fileset build exports/ -o prices.fs --key sku --range from:date,to:date
  fileset build env:WAREHOUSE --table parts -o parts.fs --key plant,part --max-shrink 10";

pub(super) const ABOUT: &str = "Make a fileset from files or a database";

#[derive(Debug, clap::Args)]
#[command(about = ABOUT, long_about = None)]
pub(super) struct Build {
    /// Files, a folder of them, or a database URL [default: standard input]
    source: Vec<PathBuf>,
    /// The fileset's folder: new, empty, or a fileset to replace
    #[arg(long, short, value_name = "FILESET")]
    output: PathBuf,
    #[command(flatten)]
    options: BuildOptions,
}

/// The size of a generation, in words.
pub(super) fn describe(report: &BuildReport) -> String {
    let (rows, keys) = (counted(report.rows, "row"), counted(report.keys, "key"));
    format!(
        "generation {}, {rows}, {keys}, {}",
        report.generation,
        ByteSize(report.bytes).display().si()
    )
}

impl Build {
    pub(super) fn run(self, console: &Console) -> Result<Verdict> {
        let Self { source, output, options } = self;
        let source = Table::from_arguments(source)?;
        let report = console.watch(&options.resources.monitor, false, || {
            fileset::build(source, &output, &options)
        })?;
        let verb = if report.rebuilt { "built" } else { "the source is unchanged; kept" };
        console.summarise(format_args!("{verb} {}: {}", shown(&output), describe(&report)));
        console.left_out(report.null_keys, "with a null key");
        if report.duplicates > 0 {
            console.say(format_args!("left out {}", counted(report.duplicates, "duplicate row")));
        }
        console.notes(&report.notes);
        Ok(Verdict::Yes)
    }
}
