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

// Only the chosen one's options are built. Each then names its summary again, or the last group of
// options that it takes in would supply one.
#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
enum Command {
    #[command(about = build::ABOUT, after_help = build::EXAMPLES)]
    Build(Box<build::Build>),
    #[command(about = probe::ABOUT, after_help = probe::EXAMPLES, override_usage = probe::USAGE)]
    Probe(Box<probe::Probe>),
    #[command(about = get::ABOUT, after_help = get::EXAMPLES)]
    Get(get::Get),
    #[command(about = info::ABOUT)]
    Info(info::Info),
    #[command(about = dump::ABOUT)]
    Dump(dump::Dump),
    #[command(about = verify::ABOUT)]
    Verify(verify::Verify),
    #[command(about = warm::ABOUT)]
    Warm(warm::Warm),
    #[command(about = explain::ABOUT, after_help = explain::EXAMPLES)]
    Explain(Box<explain::Explain>),
    #[command(about = update::ABOUT, after_help = update::EXAMPLES)]
    Update(Box<update::Update>),
    #[command(about = follow::ABOUT, after_help = follow::EXAMPLES)]
    Follow(Box<follow::Follow>),
    #[command(about = unfollow::ABOUT)]
    Unfollow(unfollow::Unfollow),
    #[command(about = compact::ABOUT)]
    Compact(compact::Compact),
    #[command(about = rollback::ABOUT)]
    Rollback(rollback::Rollback),
    #[command(about = diff::ABOUT, after_help = diff::EXAMPLES)]
    Diff(diff::Diff),
    #[command(about = completions::ABOUT, after_help = completions::EXAMPLES)]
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
