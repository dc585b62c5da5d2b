//! What the test suites share: a scratch folder in which to run the command as users do.

pub mod stores;
pub mod web;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use tempfile::TempDir;

/// The variable that is set when the command runs in an emulator.
const EMULATED_BIN: &str = "FILESET_TEST_BIN";

/// The script that starts the command, when the tests run under qemu.
pub fn qemu_script() -> Option<PathBuf> {
    let bin = std::env::var_os(EMULATED_BIN).filter(|_| cfg!(unix))?;
    Some(Path::new(&bin).join("fileset"))
}

/// Makes a symbolic link. On Windows, that needs developer mode.
pub fn link(original: impl AsRef<Path>, link: impl AsRef<Path>) {
    #[cfg(unix)]
    std::os::unix::fs::symlink(original, link).unwrap();
    #[cfg(windows)]
    match link.as_ref().with_file_name("").join(&original).is_dir() {
        true => std::os::windows::fs::symlink_dir(original, link).unwrap(),
        false => std::os::windows::fs::symlink_file(original, link).unwrap(),
    }
}

/// Sends a signal, such as `INT`.
pub fn send_signal(process: &Child, name: &str) {
    if cfg!(windows) {
        panic!("Windows has no signals, so this test must be ignored there");
    }
    let script = format!("kill -{name} {}", process.id());
    assert!(Command::new("bash").args(["-c", &script]).status().unwrap().success());
}

/// The signal that ended a process, if one did.
pub fn ending_signal(_status: ExitStatus) -> Option<i32> {
    cfg_select! {
        unix => { std::os::unix::process::ExitStatusExt::signal(&_status) }
        _ => { None }
    }
}

/// A new [`Sandbox`] whose `fileset` is the binary built with these tests.
#[macro_export]
macro_rules! sandbox {
    () => {
        $crate::Sandbox::new(env!("CARGO_BIN_EXE_fileset-under-test"))
    };
}

/// An empty folder, with `fileset` on the path of the commands that run in it.
///
/// If `FILESET_TEST_STORE` is `s3` or `az`, every name that ends in `.fs` stands for a URL there.
/// If `FILESET_TEST_BIN` names a folder, the `fileset` there runs, which may start an emulator.
pub struct Sandbox {
    folder: TempDir,
    bin: TempDir,
    /// The URL of the folder that has its filesets instead.
    store: Option<String>,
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
        let command = bin.path().join(format!("fileset{}", std::env::consts::EXE_SUFFIX));
        if std::env::var_os(EMULATED_BIN).is_none() {
            link(binary, command);
        }
        let store = std::env::var("FILESET_TEST_STORE").ok().map(|scheme| {
            stores::new_folders().into_iter().find(|url| url.starts_with(&scheme)).unwrap()
        });
        Self { folder, bin, store }
    }

    /// Whether its filesets are in an object store.
    pub fn is_in_store(&self) -> bool {
        self.store.is_some()
    }

    /// The text with each fileset's URL for its name.
    fn with_urls(&self, text: &str) -> String {
        let Some(store) = &self.store else { return text.into() };
        let in_name = |it: char| it.is_ascii_alphanumeric() || "./_".contains(it);
        let replace = |piece: &str| match piece.trim_end_matches(|it| !in_name(it)) {
            name if name.ends_with(".fs") => format!("{store}/{}", piece.trim_start_matches("../")),
            _ => piece.into(),
        };
        text.split_inclusive(|it| !in_name(it)).map(replace).collect()
    }

    /// The name and the size of each file of a fileset, sorted.
    pub fn sizes(&self, fileset: &str) -> Vec<(String, u64)> {
        if self.is_in_store() {
            let listed =
                fileset_remote::Object::parse(&self.with_urls(fileset)).unwrap().list().unwrap();
            return listed
                .iter()
                .map(|it| (it.object.name().into(), it.version.bytes.unwrap()))
                .collect();
        }
        let size = |name: &str| fs::metadata(self.path(fileset).join(name)).unwrap().len();
        self.list(fileset).into_iter().map(|name| (name.clone(), size(&name))).collect()
    }

    /// The path of a file in the folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        match name.as_ref().to_str().map(|name| self.with_urls(name)) {
            Some(url) if url.contains("://") => url.into(),
            _ => self.folder.path().join(name),
        }
    }

    /// Writes a file, and any folder that it needs.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        match str::from_utf8(contents.as_ref()) {
            Ok(job) if name.ends_with(".toml") => fs::write(self.path(name), self.with_urls(job)),
            _ => fs::write(self.path(name), contents),
        }
        .unwrap();
        self
    }

    /// A file's text.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in a folder, sorted.
    pub fn list(&self, name: &str) -> Vec<String> {
        if self.is_in_store() && name.ends_with(".fs") {
            return self.sizes(name).into_iter().map(|(name, _)| name).collect();
        }
        let name_of = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
        let mut names: Vec<_> =
            fs::read_dir(self.path(name)).unwrap().flatten().map(name_of).collect();
        names.sort();
        names
    }

    /// A bash script, ready to be spawned. It stops at the first command that fails.
    pub fn command(&self, script: &str) -> Command {
        let bin = std::env::var_os(EMULATED_BIN).map_or(self.bin.path().into(), PathBuf::from);
        let path = std::env::var_os("PATH").unwrap();
        let path = std::env::join_paths([bin].into_iter().chain(std::env::split_paths(&path)));
        let mut command = Command::new("bash");
        command.args(["-eo", "pipefail", "-c", &self.with_urls(script)]).current_dir(&self.folder);
        command.env("PATH", path.unwrap()).stdin(Stdio::null());
        command
    }

    /// Runs a bash script.
    pub fn run(&self, script: &str) -> Outcome {
        let output = self.command(script).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let status =
            output.status.code().or(ending_signal(output.status).map(|signal| 128 + signal));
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
