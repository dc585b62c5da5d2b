//! The `fileset` command, as a function, so that the Python package can install it too.

mod commands;
mod console;

use std::ffi::OsString;

use clap::Parser;
use fileset::ErrorKind;
/// Keeps large buffers between batches, where the system's allocator would map them afresh.
pub use mimalloc::MiMalloc as Allocator;

use crate::commands::{Cli, Verdict};
use crate::console::{complain, mask_urls};

const DONE: u8 = 0;
const BROKEN_RULE: u8 = 1;
const FAILED: u8 = 2;

/// Runs a command line, whose first item is the program's name, and returns the exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    // A damaged file can make a format's library panic, which is then reported as an error.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !fileset::is_catching_panics() {
            report(panic);
        }
    }));
    let arguments: Vec<OsString> = arguments.into_iter().collect();
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(help) if !help.use_stderr() => {
            // A closed pipe is no failure.
            let _ = help.print();
            return DONE;
        }
        Err(error) => {
            console::tell(mask_urls(&error.render().to_string(), &arguments).trim_end());
            return FAILED;
        }
    };
    match cli.run() {
        Ok(Verdict::Yes) => DONE,
        Ok(Verdict::No) => BROKEN_RULE,
        Err(error) if error.kind() == ErrorKind::ClosedPipe => DONE,
        Err(error) => {
            complain(mask_urls(&error.to_string(), &arguments));
            if error.kind().is_broken_rule() { BROKEN_RULE } else { FAILED }
        }
    }
}
