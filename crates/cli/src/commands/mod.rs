//! The subcommands, one file each.

mod build;
mod compact;
mod completions;
mod diff;
mod dump;
mod explain;
mod follow;
mod get;
mod info;
mod probe;
mod rollback;
mod unfollow;
mod update;
mod verify;
mod warm;

use std::path::Path;

use fileset::Result;
use fileset::text::without_secrets;

use crate::console::Console;

/// The answer of a command that ran to its end.
pub(crate) enum Verdict {
    Yes,
    /// Nothing was found, or damage or differences were.
    No,
}

/// A fileset's path, or its URL without a signature.
fn shown(fileset: &Path) -> String {
    without_secrets(&fileset.to_string_lossy()).into_owned()
}

/// Enrich streams from hash-indexed, memory-mapped reference tables
#[derive(Debug, clap::Parser)]
#[command(name = "fileset", bin_name = "fileset", version, max_term_width = 100)]
#[command(after_help = "\
Examples:
  fileset build customers.csv -o customers.fs --key id
  fileset probe customers.fs orders.csv --on customer=id -o enriched.parquet

Exit status: 0 done; 1 the data broke a rule; 2 anything else.")]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    console: Console,
}

#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
enum Command {
    /// Make a fileset from files or a database
    #[command(after_help = build::EXAMPLES)]
    Build(Box<build::Build>),
    /// Add a reference's columns to each row of an input
    #[command(after_help = probe::EXAMPLES, override_usage = probe::USAGE)]
    Probe(Box<probe::Probe>),
    /// Print the rows of one key
    #[command(after_help = get::EXAMPLES)]
    Get(get::Get),
    /// Describe a fileset
    Info(info::Info),
    /// Write out every row
    Dump(dump::Dump),
    /// Read and check every byte
    Verify(verify::Verify),
    /// Read a copied fileset into memory, in large pages
    Warm(warm::Warm),
    /// Show why an input's keys miss
    #[command(after_help = explain::EXAMPLES)]
    Explain(Box<explain::Explain>),
    /// Upsert and delete rows, without a rebuild
    #[command(after_help = update::EXAMPLES)]
    Update(Box<update::Update>),
    /// Keep a fileset equal to a table, from its log of changes
    #[command(after_help = follow::EXAMPLES)]
    Follow(Box<follow::Follow>),
    /// Remove what follow made in the database
    Unfollow(unfollow::Unfollow),
    /// Merge the layers that updates have added
    Compact(compact::Compact),
    /// Go back to the previous generation
    Rollback(rollback::Rollback),
    /// List the keys that were added, removed or changed
    #[command(after_help = diff::EXAMPLES)]
    Diff(diff::Diff),
    /// Print a shell's completion script
    #[command(after_help = completions::EXAMPLES)]
    Completions(completions::Completions),
}

impl Cli {
    pub(crate) fn run(self) -> Result<Verdict> {
        let console = &self.console;
        match self.command {
            Command::Build(command) => command.run(console),
            Command::Probe(command) => command.run(console),
            Command::Get(command) => command.run(console),
            Command::Info(command) => command.run(),
            Command::Dump(command) => command.run(console),
            Command::Verify(command) => command.run(console),
            Command::Warm(command) => command.run(console),
            Command::Explain(command) => command.run(console),
            Command::Update(command) => command.run(console),
            Command::Follow(command) => command.run(console),
            Command::Unfollow(command) => command.run(console),
            Command::Compact(command) => command.run(console),
            Command::Rollback(command) => command.run(console),
            Command::Diff(command) => command.run(console),
            Command::Completions(command) => command.run(),
        }
    }
}
