//! All that differs between Linux, macOS and Windows.
//!
//! `unix` and `windows` have the same files and the same items. The former say what each item is for,
//! and the latter what is different there.

mod region;
#[cfg(feature = "signals")]
mod stops;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

use std::path::PathBuf;

pub use region::Region;
#[cfg(feature = "signals")]
pub use stops::{Stops, on_interrupt};
pub use system::access::{
    Access, create_new, create_unnamed, has_mode, link_unnamed, make_private_folder, open_sparse,
};
pub use system::directory::Directory;
pub use system::files::{
    FileExt, MAPPING_HOLDS_FILE, disk_bytes, evict, is_in_use, is_removed, may_have_size,
    open_to_touch, remove_name, rename, stored_bytes, will_read,
};
pub use system::memory::{advise, give_up, pages_read};
pub use system::places::{
    MYSQL_EXTENSIONS, POSTGRES_SOCKET_FOLDERS, cache_folder, mysql_files, own_name, path_of_bytes,
    postgres_files, temporary_folder,
};
pub use system::streams::{
    Input, is_descriptor, open_descriptor, standard_input, standard_output, write,
};

/// The unit in which cold reads are counted.
pub const PAGE_BYTES: usize = 4096;
const LARGE_PAGE_BYTES: usize = 2 << 20;

/// How a range of a mapped file is about to be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Advice {
    /// Here and there, so a fault should read one page.
    Random,
    /// In order, so a fault should read ahead, in large pages where the file system has them.
    Scan,
    /// Here and there again, after [`Self::Scan`].
    EndScan,
    /// Whole, though mostly from storage, so the pages that earlier reads have scattered over it should
    /// go. Each would keep its neighbours out of a large page for as long as it stayed.
    Afresh,
    /// Soon, so reading should start now.
    Soon,
    /// At once, so the call waits until it has been read.
    Now,
}

/// Gives the value of an environment variable.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Where libpq looks, unless it is told otherwise.
#[derive(Debug)]
pub struct PostgresFiles {
    /// The password file.
    pub passwords: Option<PathBuf>,
    /// The user's service file.
    pub services: Option<PathBuf>,
    /// The folder of the user's certificates.
    pub certificates: Option<PathBuf>,
    /// The folder of the system's service file.
    pub system: Option<PathBuf>,
}

/// Where MySQL's clients look.
#[derive(Debug)]
pub struct MysqlFiles {
    /// The option files, of which later ones override earlier ones.
    pub options: Vec<PathBuf>,
    /// The file of `mysql_config_editor`.
    pub login: Option<PathBuf>,
}

/// The path in an environment variable, unless it is unset or empty.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
