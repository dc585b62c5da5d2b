use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use fileset::text::{counted, printable};
use fileset::{Fileset, Result, SourceState};
use indicatif::HumanCount;

use super::Verdict;
use crate::console::print;

pub(super) const ABOUT: &str = "Describe a fileset";

#[derive(Debug, clap::Args)]
#[command(about = ABOUT, long_about = None)]
pub(super) struct Info {
    /// The fileset, or FILESET@GENERATION
    fileset: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Info {
    pub(super) fn run(self) -> Result<Verdict> {
        let info = Fileset::open(self.fileset)?.info()?;
        match self.json {
            true => print(format_args!("{:#}\n", serde_json::json!(info)))?,
            false => print(describe(&info))?,
        }
        Ok(Verdict::Yes)
    }
}

fn describe(info: &fileset::Info) -> String {
    let size = |bytes| ByteSize(bytes).display().si();
    let state = match info.source_state {
        SourceState::Unchanged => " (unchanged)",
        SourceState::Changed => " (changed since the build)",
        SourceState::Missing => " (no longer there)",
        SourceState::Unknown => "",
    };
    let age = humantime::format_duration(Duration::from_secs(info.age_seconds));
    let (layers, partitions) =
        (counted(info.layers as u64, "layer"), counted(info.partitions as u64, "partition"));
    let facts = [
        ("key", Some(info.key.join(", ")).filter(|key| !key.is_empty())),
        (
            "range",
            info.range
                .as_ref()
                .zip(info.range_end)
                .map(|([from, to], end)| format!("{from} to {to}, {end}")),
        ),
        ("as of", info.as_of.clone()),
        ("on duplicate", Some(info.on_duplicate.clone())),
        ("rows", Some(HumanCount(info.rows).to_string())),
        ("keys", Some(HumanCount(info.keys).to_string())),
        (
            "size",
            Some(format!(
                "{}, with {} of index, in {layers} and {partitions}",
                size(info.bytes),
                size(info.index_bytes)
            )),
        ),
        ("source", Some(format!("{}{state}", printable(&info.source)))),
        (
            "follows",
            info.follows
                .as_ref()
                .zip(info.slot.as_ref())
                .map(|(table, slot)| format!("{table}, by the slot {slot}")),
        ),
        ("position", info.position.clone()),
        ("loaded", Some(format!("{}, age {age}", info.loaded_at))),
        ("generation", Some(format!("{}, in format {}", info.generation, info.format_version))),
    ];
    let fact =
        |(name, value): (&str, Option<String>)| Some(format!("{name:13}{}", printable(&value?)));
    let mut lines: Vec<String> = facts.into_iter().filter_map(fact).collect();
    lines.push("columns".into());
    let width = info
        .columns
        .iter()
        .map(|column| printable(&column.name).chars().count())
        .max()
        .unwrap_or(0);
    for column in &info.columns {
        lines.push(format!(
            "  {:width$}  {}",
            printable(&column.name),
            printable(&column.data_type)
        ));
    }
    lines.push("generations".into());
    for kept in &info.generations {
        let rows = counted(kept.rows, "row");
        let mark = match kept {
            _ if kept.current => "  current",
            _ if kept.spared => "  spared for a reader",
            _ => "",
        };
        lines.push(format!(
            "  {}  {}  {:7}  {rows}{mark}",
            kept.generation,
            kept.loaded_at,
            printable(&kept.made_by)
        ));
    }
    lines.join("\n") + "\n"
}
