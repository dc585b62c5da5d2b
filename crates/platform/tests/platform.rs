//! What every platform must do alike.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::time::{Duration, Instant};

use fileset_platform::{Access, Directory, FileExt, Input, Region, is_removed};
use tempfile::{tempdir, tempfile};

fn file_of(bytes: &[u8]) -> File {
    let file = tempfile().unwrap();
    file.write_all_at(bytes, 0).unwrap();
    file
}

#[test]
fn a_read_at_an_offset_leaves_the_reading_in_order_where_it_was() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("a"), "0123456789").unwrap();
    let input = Input::from(File::open(folder.path().join("a")).unwrap());
    let (mut buffer, mut bytes) = ([0; 3], Vec::with_capacity(8));
    assert_eq!((input.read(&mut buffer).unwrap(), &buffer), (3, b"012"));
    assert_eq!(input.append_from(7, &mut bytes).unwrap(), 3);
    assert_eq!(input.append_from(10, &mut bytes).unwrap(), 0);
    assert_eq!(bytes, b"789");
    assert_eq!((input.read(&mut buffer).unwrap(), &buffer), (3, b"345"));
    let past_the_end = input.file().read_exact_at(&mut buffer, 8);
    assert_eq!(past_the_end.unwrap_err().kind(), ErrorKind::UnexpectedEof);
}

#[test]
fn a_read_of_a_pipe_times_out_and_loses_nothing() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let input = Input::from(cfg_select! {
        unix => { File::from(std::os::fd::OwnedFd::from(reader)) }
        _ => { File::from(std::os::windows::io::OwnedHandle::from(reader)) }
    });
    assert!(input.regular_metadata().unwrap().is_none());
    let soon = Instant::now() + Duration::from_millis(20);
    assert_eq!(input.read_by(Some(soon), &mut [0; 99]).unwrap_err().kind(), ErrorKind::WouldBlock);
    writer.write_all(b"abcde").unwrap();
    drop(writer);
    let (mut buffer, mut all) = ([0; 2], Vec::<u8>::new());
    while let count @ 1.. = input.read_by(None, &mut buffer).unwrap() {
        all.extend(&buffer[..count]);
    }
    assert_eq!(all, b"abcde");
}

#[test]
fn a_shared_lock_bars_a_writer() {
    let folder = tempdir().unwrap();
    let (directory, name) = (Directory::open(folder.path()).unwrap(), "a".as_ref());
    drop(directory.create_new(name, None).unwrap());
    assert_eq!(directory.create_new(name, None).unwrap_err().kind(), ErrorKind::AlreadyExists);
    let reader = directory.read(name).unwrap();
    reader.lock_shared().unwrap();
    assert!(matches!(directory.try_lock(name), Err(TryLockError::WouldBlock)));
    // Wine unlocks, and then reports an error.
    _ = reader.unlock();
    let bar = directory.try_lock(name).unwrap();
    directory.remove(name).unwrap();
    drop((bar, reader));
    assert!(!directory.has(name) && directory.names().unwrap().is_empty());
}

#[test]
#[cfg_attr(windows, ignore = "Wine does not tell of a pending removal")]
fn a_removal_shows_in_an_open_file() {
    let folder = tempdir().unwrap();
    let file = File::create(folder.path().join("a")).unwrap();
    assert!(!is_removed(&file).unwrap());
    Directory::open(folder.path()).unwrap().remove("a".as_ref()).unwrap();
    assert!(is_removed(&file).unwrap());
}

#[test]
fn a_rename_outwaits_a_brief_reader() {
    let folder = tempdir().unwrap();
    let directory = Directory::open(folder.path()).unwrap();
    let [old, new] = ["old", "new"].map(|name| folder.path().join(name));
    fs::write(&old, "old").unwrap();
    let model = Access::of(&old).unwrap();
    fileset_platform::create_new(&new, Some(&model)).unwrap().write_all(b"new").unwrap();
    let reader = directory.read("old".as_ref()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            std::thread::sleep(Duration::from_millis(50));
            drop(reader);
        });
        directory.rename("new".as_ref(), "old".as_ref()).unwrap();
    });
    assert_eq!(fs::read(old).unwrap(), b"new");
}

#[test]
fn a_held_directory_never_gives_the_files_of_one_that_took_its_name() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("held");
    fs::create_dir(&path).unwrap();
    let directory = Directory::open(&path).unwrap();
    // Where a held folder cannot be renamed, nothing can take its name.
    if fs::rename(&path, folder.path().join("aside")).is_ok() {
        fs::create_dir(&path).unwrap();
        fs::write(path.join("a"), "").unwrap();
        assert!(!directory.is_at(&path));
    }
    assert_eq!(directory.read("a".as_ref()).unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn a_region_keeps_its_addresses_and_never_changes_its_file() {
    let bytes: Vec<u8> = (0..3_000_000u32).map(|at| (at % 251) as u8).collect();
    let (file, mut region) = (file_of(&bytes), Region::of_zeros(bytes.len()).unwrap());
    let mapping = region.mapping().clone();
    region.write(4095, &bytes[4095..4098]).unwrap();
    assert_eq!(mapping[4094..4099], [0, 79, 80, 81, 0]);
    region.replace(&file, bytes.len()).unwrap();
    assert!(mapping[..bytes.len()] == bytes);

    let mut region = Region::of_file(&file, bytes.len()).unwrap();
    region.write(1, b"x").unwrap();
    let mut start = [0; 3];
    file.read_exact_at(&mut start, 0).unwrap();
    assert_eq!((&region.mapping()[..3], start), (&b"\0x\x02"[..], [0, 1, 2]));
}

#[test]
fn the_room_on_a_disk_is_known() {
    let folder = tempdir().unwrap();
    let (free, total) = fileset_platform::disk_bytes(folder.path()).unwrap();
    assert!(0 < free && free <= total);
    let path = folder.path().join("a");
    let file = fileset_platform::open_sparse(&path).unwrap();
    file.write_all_at(&[1; 8192], 1 << 20).unwrap();
    assert!(fileset_platform::stored_bytes(&path, &file.metadata().unwrap()) > 0);
}
