//! What the test suites share: a scratch folder in which to run the command as users do.

pub mod stores;
pub mod web;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// A new [`Sandbox`] whose `fileset` is the binary built with these tests.
#[macro_export]
macro_rules! sandbox {
    () => {
        $crate::Sandbox::new(env!("CARGO_BIN_EXE_fileset-under-test"))
    };
}

/// An empty folder, with `fileset` on the path of the commands that run in it.
pub struct Sandbox {
    folder: TempDir,
    bin: TempDir,
}

/// What a command did.
#[derive(Debug)]
pub struct Outcome {
    /// Its exit status; 128 and up for a signal.
    pub status: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Sandbox {
    /// See [`sandbox!`].
    pub fn new(binary: &str) -> Self {
        let (folder, bin) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        std::os::unix::fs::symlink(binary, bin.path().join("fileset")).unwrap();
        Self { folder, bin }
    }

    /// The path of a file in the folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file, and any folder that it needs.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    /// A file's text.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in a folder, sorted.
    pub fn list(&self, name: &str) -> Vec<String> {
        let name_of = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
        let mut names: Vec<_> =
            fs::read_dir(self.path(name)).unwrap().flatten().map(name_of).collect();
        names.sort();
        names
    }

    /// A bash script, ready to be spawned. It stops at the first command that fails.
    pub fn command(&self, script: &str) -> Command {
        let path = format!("{}:{}", self.bin.path().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("bash");
        command.args(["-eo", "pipefail", "-c", script]).current_dir(&self.folder);
        command.env("PATH", path).stdin(Stdio::null());
        command
    }

    /// Runs a bash script.
    pub fn run(&self, script: &str) -> Outcome {
        use std::os::unix::process::ExitStatusExt;
        let output = self.command(script).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let status = output.status.code().or(output.status.signal().map(|signal| 128 + signal));
        Outcome {
            status: status.unwrap(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Runs a script that must succeed, and returns its standard output.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        let outcome = self.run(script);
        assert_eq!(outcome.status, 0, "{script}\n{}", outcome.stderr);
        outcome.stdout
    }

    /// Runs a script that must end with `status` and say each of `words` on standard error.
    #[track_caller]
    pub fn says(&self, script: &str, status: i32, words: &[&str]) -> Outcome {
        let outcome = self.run(script);
        assert_eq!(outcome.status, status, "{script}\n{}", outcome.stderr);
        for word in words {
            assert!(
                outcome.stderr.contains(word),
                "{script}\nlacks {word:?} in: {}",
                outcome.stderr
            );
        }
        outcome
    }
}
