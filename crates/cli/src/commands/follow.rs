use std::path::PathBuf;

use fileset::text::counted;
use fileset::{Address, Feed, FollowOptions, Result};

use super::{Verdict, shown};
use crate::console::Console;

pub(super) const EXAMPLES: &str = "\
Examples:
  fileset follow customers.fs env:CRM --table customers
  kcat -C -b broker -t crm.sales.customers -u | fileset follow customers.fs --changes debezium

It runs until Ctrl-C or SIGTERM, or the end of its input.";

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Changes {
    /// Debezium's events, as JSON with one on each line
    Debezium,
}

pub(super) const ABOUT: &str = "Keep a fileset equal to a table, from its log of changes";

#[derive(Debug, clap::Args)]
#[command(about = ABOUT, long_about = None)]
pub(super) struct Follow {
    /// The fileset, which is built first if it is absent
    fileset: PathBuf,
    /// A PostgreSQL database
    #[arg(required_unless_present = "changes", conflicts_with = "changes")]
    url: Option<Address>,
    /// Read changes of this kind from standard input
    #[arg(long, value_name = "KIND")]
    changes: Option<Changes>,
    #[command(flatten)]
    options: FollowOptions,
}

impl Follow {
    pub(super) fn run(self, console: &Console) -> Result<Verdict> {
        let Self { fileset, url, options, .. } = self;
        let feed = url.map_or_else(|| Feed::Debezium(Box::new(std::io::stdin())), Feed::Database);
        let monitor = options.resources.monitor.clone();
        fileset_platform::on_interrupt(move || monitor.cancel())?;
        let note = |note: &str| console.say(format_args!("note: {note}"));
        let report = fileset::follow(&fileset, feed, &options, note)?;
        console.summarise(format_args!(
            "followed {}: {} in {}; generation {}, {}",
            shown(&fileset),
            counted(report.changes, "change"),
            counted(report.generations, "generation"),
            report.generation,
            counted(report.rows, "row"),
        ));
        console.left_out(report.null_keys, "with a null key");
        Ok(Verdict::Yes)
    }
}
