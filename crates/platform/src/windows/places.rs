//! The usual folders and files. None is one of Unix's, since any user may create `C:\etc`.

use std::path::{Path, PathBuf};

use crate::{MysqlFiles, PostgresFiles, Variables, path_variable};

/// A local server is reached by TCP.
pub const POSTGRES_SOCKET_FOLDERS: &[&str] = &[];

/// `TMPDIR`, or else the one that `TMP` or `TEMP` names.
pub fn temporary_folder() -> PathBuf {
    path_variable("TMPDIR").unwrap_or_else(std::env::temp_dir)
}

/// Where this user's programs keep their caches.
pub fn cache_folder() -> Option<PathBuf> {
    path_variable("LOCALAPPDATA")
}

/// A name for this user's folder within one that others may share.
pub fn own_name() -> String {
    format!("fileset-{}", std::env::var("USERNAME").unwrap_or_default())
}

/// A C string names a path only if it is UTF-8.
pub fn path_of_bytes(bytes: &[u8]) -> Option<&Path> {
    str::from_utf8(bytes).ok().map(Path::new)
}

/// Where libpq looks, unless it is told otherwise.
pub fn postgres_files(variable: Variables<'_>) -> PostgresFiles {
    let own = variable("APPDATA").map(|folder| Path::new(&folder).join("postgresql"));
    PostgresFiles {
        passwords: own.as_ref().map(|it| it.join("pgpass.conf")),
        services: own.as_ref().map(|it| it.join(".pg_service.conf")),
        certificates: own,
        system: None,
    }
}

/// Of the files that `!includedir` takes.
pub const MYSQL_EXTENSIONS: &[&str] = &["ini", "cnf"];

/// Where MySQL's clients look.
pub fn mysql_files(variable: Variables<'_>) -> MysqlFiles {
    let folders = [variable("WINDIR"), Some(r"C:\".into()), variable("MYSQL_HOME")];
    let both = |folder: String| ["my.ini", "my.cnf"].map(|name| Path::new(&folder).join(name));
    MysqlFiles {
        options: folders.into_iter().flatten().flat_map(both).collect(),
        login: variable("APPDATA").map(|it| Path::new(&it).join(r"MySQL\.mylogin.cnf")),
    }
}
