use std::path::PathBuf;

use fileset::text::counted;
use fileset::{
    Job, Lookup, LookupOptions, LookupStats, Output, Result, RunOptions, Stage, Stats, Table,
};
use fileset_platform::Stops;
use indicatif::HumanCount;

use super::Verdict;
use crate::console::{Console, complain};

pub(super) const USAGE: &str = "\
fileset probe [OPTIONS] <REFERENCE> [INPUT]...
       fileset probe [OPTIONS] --job <JOB> [INPUT]...";

pub(super) const EXAMPLES: &str = "\
Examples:
  fileset probe customers.fs orders.csv --on customer=id -o enriched.csv
  fileset probe customers.csv orders.parquet --on customer=id --rejects unknown.csv -o out.parquet
  fileset probe rates.fs trades.csv --on currency --at traded_at --tolerance 3d
  fileset probe days.fs sales.csv --let 'day=date(sold_at)'
  fileset probe customers.fs orders.jsonl --on buyer.id=id --mint customer_key
  tail -f events.jsonl | fileset probe users.fs --fallback env:DB --table users --reload
  fileset probe --job load_sales.toml sales.csv -o facts.parquet";

pub(super) const ABOUT: &str = "Add a reference's columns to each row of an input";

#[derive(Debug, clap::Args)]
#[command(about = ABOUT, long_about = None)]
pub(super) struct Probe {
    /// A fileset, a plain file or a database URL
    #[arg(required_unless_present = "job")]
    reference: Option<PathBuf>,
    /// Files, or a folder of them [default: standard input]
    input: Vec<PathBuf>,
    /// A TOML file of lookups to run in one pass, in place of REFERENCE
    #[arg(long)]
    job: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    run: RunOptions,
    #[command(flatten)]
    lookup: LookupOptions,
}

impl Probe {
    pub(super) fn run(self, console: &Console) -> Result<Verdict> {
        let Self { reference, input, job, output, run, lookup } = self;
        // With a job file, every path is an input.
        let mut paths: Vec<_> = reference.into_iter().chain(input).collect();
        let job = match job {
            Some(path) => Job::read_with(&path, &lookup, &run)?,
            None => {
                Job { lookups: vec![Lookup::new(paths.remove(0).as_path(), lookup)], options: run }
            }
        };
        let (input, monitor) =
            (Table::from_arguments(paths)?, job.options.resources.monitor.clone());
        monitor.on_warning(|warning| complain(format_args!("warning: {warning}")));
        // A file must be whole, so a signal simply ends the process that writes one.
        let (is_stream, mut signals) = (Stage::streams_to(&output), None);
        let stats = console.watch(&monitor, output.path.is_none(), || {
            let stage = Stage::open_job(job)?;
            signals = is_stream.then(|| Stops::catch(monitor.stopping().clone())).transpose()?;
            stage.run(input, &output)
        })?;
        summarise(&stats, console);
        signals.into_iter().for_each(Stops::pass_on);
        Ok(Verdict::Yes)
    }
}

/// The counts that are not zero, after those that are always told.
fn listed<const N: usize>(always: [String; 2], counts: [(u64, String); N]) -> String {
    let told = counts.into_iter().filter(|(count, _)| *count > 0).map(|(_, words)| words);
    always.into_iter().chain(told).collect::<Vec<_>>().join(", ")
}

fn summarise(stats: &Stats, console: &Console) {
    let rows = |count, what| (count, format!("{} {what}", counted(count, "row")));
    let always = [rows(stats.rows_in, "in").1, rows(stats.rows_out, "out").1];
    console.summarise(listed(
        always,
        [
            rows(stats.rows_dropped, "dropped"),
            rows(stats.rows_rejected, "rejected"),
            (
                stats.rows_malformed,
                format!("{} of them malformed", HumanCount(stats.rows_malformed)),
            ),
        ],
    ));
    for lookup in &stats.lookups {
        let LookupStats { queries, keys_queried, .. } = *lookup;
        let of = |count, noun| (count, counted(count, noun));
        let others = [
            of(lookup.database_hits, "database hit"),
            (lookup.minted, format!("{} minted", counted(lookup.minted, "key"))),
            of(lookup.null_keys, "null key"),
            of(lookup.unreadable_keys, "unreadable key"),
            rows(lookup.skipped, "skipped"),
            (
                queries,
                format!("{} asked in {}", counted(keys_queried, "key"), counted(queries, "query")),
            ),
        ];
        let counts = listed([counted(lookup.hits, "hit"), counted(lookup.misses, "miss")], others);
        console.say(format_args!("  {}: {counts}", fileset::text::printable(&lookup.name)));
    }
    console.notes(&stats.notes);
}
