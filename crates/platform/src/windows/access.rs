//! New files, and who may read them.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{GENERIC_READ, GENERIC_WRITE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetFileSecurityW, SECURITY_ATTRIBUTES,
};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateFileW, FILE_ATTRIBUTE_NORMAL, FILE_SHARE_DELETE, FILE_SHARE_READ,
    FILE_SHARE_WRITE,
};
use windows_sys::Win32::System::IO::DeviceIoControl;
use windows_sys::Win32::System::Ioctl::FSCTL_SET_SPARSE;

use super::{checked, wide};

/// A security descriptor with a file's access list. It is empty where the file system has none.
#[derive(Debug)]
pub struct Access(Vec<u32>);

impl Access {
    /// That of the file at `path`.
    pub fn of(path: &Path) -> io::Result<Self> {
        fs::metadata(path)?;
        let (path, mut bytes) = (wide(path)?, 0);
        let ask = |words: &mut [u32], needed: &mut u32| {
            let (room, len) = (words.as_mut_ptr().cast(), size_of_val(words) as u32);
            // SAFETY: the path ends with NUL, and `room` has `len` bytes.
            unsafe { GetFileSecurityW(path.as_ptr(), DACL_SECURITY_INFORMATION, room, len, needed) }
        };
        ask(&mut [], &mut bytes);
        let mut words = vec![0; bytes.div_ceil(4) as usize];
        if bytes > 0 {
            checked(ask(&mut words, &mut bytes))?;
        }
        Ok(Self(words))
    }
}

/// Creates a file with the model's access list. With no model, it inherits its folder's.
pub fn create_new(path: &Path, model: Option<&Access>) -> io::Result<File> {
    let Some(Access(descriptor)) = model.filter(|it| !it.0.is_empty()) else {
        return File::create_new(path);
    };
    let security = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor.as_ptr().cast_mut().cast(),
        bInheritHandle: 0,
    };
    let (path, rights) = (wide(path)?, GENERIC_READ | GENERIC_WRITE);
    let (shared, kind) =
        (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, FILE_ATTRIBUTE_NORMAL);
    // SAFETY: the path ends with NUL, the descriptor is Windows' own, and a valid handle is ours.
    unsafe {
        match CreateFileW(path.as_ptr(), rights, shared, &security, CREATE_NEW, kind, null_mut()) {
            INVALID_HANDLE_VALUE => Err(io::Error::last_os_error()),
            handle => Ok(File::from_raw_handle(handle)),
        }
    }
}

/// Every file has a name.
pub fn create_unnamed(_: &Path, _: Option<&Access>) -> Option<File> {
    None
}

/// Every file has a name.
pub fn link_unnamed(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// A file has holes only if it asks, and on a file system that has them.
pub fn open_sparse(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().write(true).create(true).truncate(false).open(path)?;
    let handle = file.as_raw_handle();
    // SAFETY: the request takes and gives no buffer.
    unsafe {
        DeviceIoControl(handle, FSCTL_SET_SPARSE, null(), 0, null_mut(), 0, &mut 0, null_mut())
    };
    Ok(file)
}

/// The folder is as private as the one that holds it, which by default is the user's own.
pub fn make_private_folder(path: &Path) -> bool {
    fs::create_dir_all(path).is_ok()
}

/// Files have no mode, and the databases' own clients check none.
pub fn has_mode(_: &Path, _: u32) -> bool {
    false
}
