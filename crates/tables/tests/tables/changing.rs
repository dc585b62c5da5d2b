//! Input that changes, or ends, before it is read whole.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use arrow_array::Int64Array;
use fileset_platform::FileExt;
use fileset_tables::{Error, ReadOptions, Reader};

use crate::support::*;

const ROWS: usize = 200_000;
const NAMES: [&str; 6] = ["t.csv", "t.csv.zst", "t.jsonl", "t.parquet", "t.arrow", "t.arrows"];

/// Dated yesterday, so that the test does not depend on the fineness of the file system's clock.
fn old_file(folder: &Folder, name: &str) -> PathBuf {
    let ids = (0..ROWS as i64).map(|id| id.wrapping_mul(0x1E37_79B9_7F4A_7C15));
    let path = folder.write(name, &[batch_of("id", Int64Array::from_iter_values(ids))]).unwrap();
    writable(&path).set_modified(SystemTime::now() - Duration::from_secs(86_400)).unwrap();
    path
}

fn writable(path: &Path) -> File {
    File::options().write(true).open(path).unwrap()
}

/// The rows of `path`, if `meddle` runs after the first batch.
fn count_rows(path: &Path, meddle: impl FnOnce()) -> Result<usize, Error> {
    let (mut rows, mut meddle) = (0, Some(meddle));
    for chunk in Reader::open(&[path.to_owned()], &keyed("id"))?.chunks(plan(64 << 10))? {
        for batch in chunk?.decode() {
            rows += batch?.len();
            meddle.take().into_iter().for_each(|meddle| meddle());
        }
    }
    Ok(rows)
}

#[test]
fn a_file_that_changes_while_it_is_read_is_an_error() {
    let changes: [fn(&Path); 4] = [
        |path| writable(path).set_len(0).unwrap(),
        |path| writable(path).set_len(fs::metadata(path).unwrap().len() - 999).unwrap(),
        |path| writable(path).write_all_at(b"1", 999).unwrap(),
        |path| File::options().append(true).open(path).unwrap().write_all(b"1\n").unwrap(),
    ];
    let folder = Folder::new();
    for name in NAMES {
        for change in changes {
            let path = old_file(&folder, name);
            assert_refused(count_rows(&path, || change(&path)), &[name, "changed while"]);
        }
    }
}

#[test]
#[cfg_attr(windows, ignore = "Wine cannot rename over an open file")]
fn a_file_that_is_replaced_while_it_is_read_stays_whole() {
    let folder = Folder::new();
    for name in NAMES {
        let path = old_file(&folder, name);
        let replace = || fs::rename(folder.put("new", "junk"), &path).unwrap();
        let outcome = count_rows(&path, replace);
        assert_eq!(outcome.unwrap(), ROWS, "{name} was replaced, and the open file is whole");
    }
}

#[test]
fn a_file_that_is_emptied_before_its_turn_is_not_skipped() {
    let folder = Folder::new();
    let [_, second] = ["in/a.parquet", "in/b.parquet"].map(|name| old_file(&folder, name));
    let outcome = count_rows(&folder.path("in"), || writable(&second).set_len(0).unwrap());
    assert_refused(outcome, &["b.parquet", "changed while"]);
}

#[test]
fn only_rows_that_pass_through_may_come_from_a_stream_with_no_end_marker() {
    let folder = Folder::new();
    let path = folder.write("t.arrows", &[batch_of("id", Int64Array::from(vec![1]))]).unwrap();
    let bytes = fs::read(path).unwrap();
    let plain = &bytes[..bytes.len() - 8];
    for bytes in [plain, &zstd::encode_all(plain, 1).unwrap()] {
        assert_refused(read_bytes("in", bytes, &keyed("id")), &["end marker"]);
        let passing = ReadOptions { batch_wait: Some(Duration::ZERO), ..keyed("id") };
        assert_eq!(read_bytes("in", bytes, &passing).unwrap().shown(), "id / 1");
    }
    assert_refused(read_bytes("in", bytes.repeat(2), &keyed("id")), &["follows its end marker"]);
}
