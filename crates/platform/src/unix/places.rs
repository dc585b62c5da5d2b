//! The usual folders and files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::{MysqlFiles, PostgresFiles, Variables, path_variable};

/// The folders that may have a local server's socket.
pub const POSTGRES_SOCKET_FOLDERS: &[&str] = &["/var/run/postgresql", "/tmp"];

/// For large nameless files. `/tmp` may be memory.
pub fn temporary_folder() -> PathBuf {
    path_variable("TMPDIR").unwrap_or_else(|| "/var/tmp".into())
}

/// Where this user's programs keep their caches.
pub fn cache_folder() -> Option<PathBuf> {
    let caches = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    path_variable("XDG_CACHE_HOME").or_else(|| Some(path_variable("HOME")?.join(caches)))
}

/// A name for this user's folder within one that others may share.
pub fn own_name() -> String {
    format!("fileset-{}", rustix::process::geteuid().as_raw())
}

/// The path that a C string names, if it names one.
pub fn path_of_bytes(bytes: &[u8]) -> Option<&Path> {
    Some(OsStr::from_bytes(bytes).as_ref())
}

/// Where libpq looks, unless it is told otherwise.
pub fn postgres_files(variable: Variables<'_>) -> PostgresFiles {
    let in_home = |name| Some(Path::new(&variable("HOME")?).join(name));
    PostgresFiles {
        passwords: in_home(".pgpass"),
        services: in_home(".pg_service.conf"),
        certificates: in_home(".postgresql"),
        system: Some("/etc/postgresql-common".into()),
    }
}

/// Of the files that `!includedir` takes.
pub const MYSQL_EXTENSIONS: &[&str] = &["cnf"];

/// Where MySQL's clients look.
pub fn mysql_files(variable: Variables<'_>) -> MysqlFiles {
    let within = |folder, name| Some(Path::new(&variable(folder)?).join(name));
    let system = ["/etc/my.cnf", "/etc/mysql/my.cnf"].map(|file| Some(file.into()));
    let own = [within("MYSQL_HOME", "my.cnf"), within("HOME", ".my.cnf")];
    MysqlFiles {
        options: system.into_iter().chain(own).flatten().collect(),
        login: within("HOME", ".mylogin.cnf"),
    }
}
