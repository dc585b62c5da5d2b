use std::path::PathBuf;

use fileset::text::printable;
use fileset::{Explanation, Fileset, ReadOptions, Resources, Result, Table};
use indicatif::HumanCount;

use super::Verdict;
use crate::console::{Console, counted, print};

pub(super) const EXAMPLES: &str = "\
Example:
  fileset explain customers.fs orders.csv --on customer=id";

#[derive(Debug, clap::Args)]
pub(super) struct Explain {
    /// The fileset, or FILESET@GENERATION
    fileset: PathBuf,
    /// The input's files [default: standard input]
    input: Vec<PathBuf>,
    /// The input's key columns, each `INPUT_COL[=KEY_COL]` [default: the key's own names]
    #[arg(long, value_name = "COL,...")]
    on: Vec<String>,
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
        let Self { fileset, input, on, json, read, resources } = self;
        let (fileset, input) =
            (Fileset::open_within(fileset, &resources)?, Table::from_arguments(input)?);
        let found = console
            .watch(&resources.monitor, false, || fileset.explain(input, &on, &read, &resources))?;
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
            "these count keys alone: a probe also misses where no row of the key covers --at"
                .into(),
        );
    }
    lines.extend(
        found.first_unreadable.iter().map(|fault| format!("the first unreadable key: {fault}")),
    );
    if found.examined < found.misses + found.unreadable_keys {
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
            "{rows:>11}  differ in {}: build with {}",
            remedy.cause,
            printable(&remedy.flag)
        ));
    }
    lines.join("\n") + "\n"
}
