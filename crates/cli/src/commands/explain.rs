use std::path::PathBuf;

use fileset::text::{counted, printable};
use fileset::{
    Direction, Explanation, Fileset, LookupOptions, ReadOptions, Resources, Result, Table,
};
use indicatif::HumanCount;

use super::Verdict;
use crate::console::{Console, print};

pub(super) const EXAMPLES: &str = "\
Example:
  fileset explain customers.fs orders.csv --on customer=id";

pub(super) const ABOUT: &str = "Show why an input's keys miss";

#[derive(Debug, clap::Args)]
#[command(about = ABOUT, long_about = None)]
pub(super) struct Explain {
    /// The fileset, or FILESET@GENERATION
    fileset: PathBuf,
    /// The input's files [default: standard input]
    input: Vec<PathBuf>,
    /// The input's key columns, each `INPUT_COL[=KEY_COL]` [default: the key's own names]
    #[arg(long, value_name = "COL,...")]
    on: Vec<String>,
    /// Compute a column for --on or --at; may be repeated
    #[arg(long = "let", value_name = "NAME=EXPR")]
    lets: Vec<String>,
    /// The input column to find among ranges or as-of values
    #[arg(long, value_name = "COL")]
    at: Option<String>,
    /// Which as-of row to take: backward, forward or nearest [default: backward]
    #[arg(long, value_name = "WAY")]
    direction: Option<Direction>,
    /// How far an as-of row may lie from --at: a time such as 3d, or a number
    #[arg(long, value_name = "SPAN")]
    tolerance: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadOptions,
    #[command(flatten)]
    resources: Resources,
}

impl Explain {
    pub(super) fn run(self, console: &Console) -> Result<Verdict> {
        let Self { fileset, input, on, lets, at, direction, tolerance, json, read, resources } =
            self;
        let lookup =
            LookupOptions { on, lets, at, direction, tolerance, ..LookupOptions::default() };
        let (fileset, input) =
            (Fileset::open_within(fileset, &resources)?, Table::from_arguments(input)?);
        let found = console.watch(&resources.monitor, false, || {
            fileset.explain_lookup(input, &lookup, &read, &resources)
        })?;
        match json {
            true => print(format_args!("{:#}\n", serde_json::json!(found)))?,
            false => print(describe(&found))?,
        }
        Ok(Verdict::Yes)
    }
}

fn describe(found: &Explanation) -> String {
    let counts = [
        counted(found.hits, "hit"),
        counted(found.misses, "miss"),
        counted(found.null_keys, "null key"),
        counted(found.unreadable_keys, "unreadable key"),
    ];
    let mut lines = vec![format!("{}: {}", counted(found.rows, "row"), counts.join(", "))];
    if found.needs_point {
        lines.push(
            "these count keys alone: give --at to count the keys with no row at their point too"
                .into(),
        );
    }
    if found.no_row_at_point > 0 {
        lines.push(format!(
            "of the misses, {} had no row at that point, and {} an unknown key",
            HumanCount(found.no_row_at_point),
            HumanCount(found.misses - found.no_row_at_point)
        ));
    }
    if found.orders_addresses_as_text {
        lines.push(
            "the points are addresses, but are ordered as text, in which 10.0.0.9 follows \
             10.0.0.10: build with the type ip"
                .into(),
        );
    }
    lines.extend(
        found.first_unreadable.iter().map(|fault| format!("the first unreadable key: {fault}")),
    );
    if found.unexamined > 0 {
        lines.push(format!(
            "what follows covers {}; raise --memory for more",
            counted(found.examined, "row")
        ));
    }
    if !found.commonest.is_empty() {
        lines.push("\nThe commonest missing keys:".into());
        for key in &found.commonest {
            let values: Vec<_> =
                key.values.iter().map(|value| format!("\"{}\"", printable(value))).collect();
            lines.push(format!("{:>11}  {}", HumanCount(key.rows).to_string(), values.join(", ")));
        }
        lines.push(match found.remedies.is_empty() {
            true => {
                "\nNo other treatment of case, spaces, zeros or types would make them hit.".into()
            }
            false => "\nMisses that would hit:".into(),
        });
    }
    for remedy in &found.remedies {
        let rows = HumanCount(remedy.rows).to_string();
        lines.push(format!(
            "{rows:>11}  differ in {}: {} with {}",
            remedy.cause,
            remedy.command,
            printable(&remedy.flag)
        ));
    }
    lines.join("\n") + "\n"
}
