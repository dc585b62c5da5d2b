//! New files, and who may read them.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, linkat};
use rustix::process::geteuid;

use super::descriptor_path;

/// Who may use a file.
#[derive(Debug)]
pub struct Access(pub(super) Metadata);

impl Access {
    /// That of the file at `path`.
    pub fn of(path: &Path) -> io::Result<Self> {
        fs::metadata(path).map(Self)
    }
}

/// Gives a file that `open` creates, with the mode that it is given, the access of a model.
pub(super) fn create_with(
    model: Option<&Access>,
    open: impl FnOnce(u32) -> io::Result<File>,
) -> io::Result<File> {
    let Some(Access(model)) = model else { return open(0o666) };
    let (file, mode) = (open(0o600)?, model.mode());
    // Only root may give a file away. Rights meant for the model's group must not pass to another.
    let kept = fchown(&file, Some(model.uid()), Some(model.gid()))
        .or_else(|_| fchown(&file, None, Some(model.gid())));
    let mode = mode & if kept.is_ok() { 0o777 } else { 0o707 | (mode & 0o7) << 3 };
    file.set_permissions(Permissions::from_mode(mode)).map(|()| file)
}

/// Creates a file that nobody may read who may not read the model. With none, the umask decides.
pub fn create_new(path: &Path, model: Option<&Access>) -> io::Result<File> {
    create_with(model, |mode| OpenOptions::new().write(true).create_new(true).mode(mode).open(path))
}

/// As [`create_new`], but the file has no name yet, so it vanishes however the process ends. `None` where
/// there are no such files, or they could not be given a name.
pub fn create_unnamed(folder: &Path, model: Option<&Access>) -> Option<File> {
    let flags = cfg_select! {
        target_os = "linux" => Some(libc::O_TMPFILE),
        _ => None,
    }?;
    let open = |mode| OpenOptions::new().write(true).custom_flags(flags).mode(mode).open(folder);
    create_with(model, open).ok().filter(|file| descriptor_path(file).exists())
}

/// Gives a file from [`create_unnamed`] a name that no other has.
pub fn link_unnamed(file: &File, path: &Path) -> io::Result<()> {
    Ok(linkat(CWD, descriptor_path(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

/// Opens or creates a file of this user's, to be written here and there. Its holes take no room.
pub fn open_sparse(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Makes a folder if need be, and says whether it is this user's alone.
pub fn make_private_folder(path: &Path) -> bool {
    let found = fs::symlink_metadata(path).or_else(|_| {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        fs::symlink_metadata(path)
    });
    found.is_ok_and(|it| it.is_dir() && it.uid() == geteuid().as_raw() && it.mode() & 0o077 == 0)
}

/// Whether a file's mode has any of these bits.
pub fn has_mode(path: &Path, bits: u32) -> bool {
    path.metadata().is_ok_and(|it| it.mode() & bits != 0)
}
