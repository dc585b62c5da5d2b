use clap::CommandFactory;
use clap_complete::Shell;
use fileset::Result;

use super::{Cli, Verdict};
use crate::console::print;

pub(super) const EXAMPLES: &str = "\
Example:
  source <(fileset completions bash)";

pub(super) const ABOUT: &str = "Print a shell's completion script";

#[derive(Debug, clap::Args)]
#[command(about = ABOUT, long_about = None)]
pub(super) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self) -> Result<Verdict> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "fileset", &mut script);
        print(String::from_utf8_lossy(&script))?;
        Ok(Verdict::Yes)
    }
}
