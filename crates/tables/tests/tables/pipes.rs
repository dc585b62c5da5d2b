//! Named pipes, in and out.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use arrow_array::Int64Array;
use arrow_ipc::writer::StreamWriter;
use fileset_tables::{Error, ReadOptions, Reader};

use crate::support::*;

fn pipe(folder: &Folder, name: &str) -> PathBuf {
    assert!(Command::new("mkfifo").arg(folder.path(name)).status().unwrap().success());
    folder.path(name)
}

/// Each of `sends` completes one row, which must arrive before the next is sent.
fn assert_live(sends: &[&[u8]]) {
    let folder = Folder::new();
    let paths = [pipe(&folder, "in")];
    let path = paths[0].clone();
    let (sender, rows) = mpsc::channel();
    let reading = thread::spawn(move || {
        let options = ReadOptions { batch_wait: Some(Duration::from_millis(10)), ..keyed("id") };
        for chunk in Reader::open(&paths, &options).unwrap().chunks(plan(1 << 20)).unwrap() {
            for batch in chunk.unwrap().decode() {
                sender.send(batch.unwrap().len()).unwrap();
            }
        }
    });
    let mut file = File::create(path).unwrap();
    for bytes in sends {
        file.write_all(bytes).unwrap();
        assert_eq!(rows.recv_timeout(Duration::from_secs(20)), Ok(1), "{bytes:?}");
    }
    drop(file);
    reading.join().unwrap();
    assert!(rows.recv().is_err());
}

#[test]
#[cfg_attr(windows, ignore = "needs mkfifo")]
fn text_rows_arrive_while_the_pipe_stays_open() {
    assert_live(&[b"id\n1\n", b"2\r", b"\n3\n\"4\n", b"4\"\n"]);
    assert_live(&[b"id,v,\n1,a,\n2,", b"b,\n"]);
    assert_live(&[b"\xff\xfei\0d\0\n\x001\0\n\x002", b"\0\n\0"]);
    assert_live(&[b"{\"id\":1}\n{\"i", b"d\":2}\n"]);
    assert_live(&[b"[{\"id\":1},", b"{\"id\":2}", b",{\"id\":3}]"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs mkfifo")]
fn arrow_batches_arrive_while_the_pipe_stays_open() {
    let batch = batch_of("id", Int64Array::from(vec![1]));
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    let mut message = || writer.write(&batch).map(|()| std::mem::take(writer.get_mut())).unwrap();
    assert_live(&[&message(), &message(), &message()]);
}

fn read_piped(bytes: Vec<u8>, memory_bytes: usize) -> Result<Table, Error> {
    let folder = Folder::new();
    let path = pipe(&folder, "in");
    let options = ReadOptions { memory_bytes: Some(memory_bytes), ..keyed("id") };
    thread::scope(|scope| {
        // The reader may stop early.
        scope.spawn(|| fs::write(&path, bytes).ok());
        read(&path, &options, 1 << 20)
    })
}

#[test]
#[cfg_attr(windows, ignore = "needs mkfifo")]
fn a_piped_file_is_known_by_its_first_bytes_and_held_within_bounds() {
    let folder = Folder::new();
    for name in ["t.parquet", "t.arrow", "t.arrows", "t.json", "t.jsonl.zst", "t.tsv.gz"] {
        let bytes =
            fs::read(folder.write(name, &[batch_of("id", Int64Array::from(vec![1, 2]))]).unwrap())
                .unwrap();
        assert_eq!(read_piped(bytes, 1 << 20).unwrap().shown(), "id / 1 / 2", "{name}");
    }
    let large = batch_of("id", Int64Array::from_iter_values(0..100_000));
    let bytes = fs::read(folder.write("t.parquet", &[large]).unwrap()).unwrap();
    assert_refused(read_piped(bytes, 100_000), &["--memory"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs mkfifo")]
fn piped_json_that_changes_late_is_refused_with_a_remedy() {
    for (last, part) in
        [("{\"id\":1,\"late\":2}", "\"late\" is new"), ("{\"id\":1.5}", "holds 1.5")]
    {
        let text = "{\"id\":1}\n".repeat(80_000) + last;
        assert_refused(
            read_piped(text.into(), 1 << 20),
            &["line 80001", part, "save it to a file"],
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs mkfifo")]
fn a_pipe_is_written_in_place_and_its_closing_is_recognised() {
    let folder = Folder::new();
    let input = [folder
        .put("in.csv", (0..200_000).fold("id\n".to_owned(), |text, id| text + &format!("{id}\n")))];
    for name in ["out.csv", "out.parquet", "out.arrow", "out.arrows"] {
        let path = pipe(&folder, name);
        let error = thread::scope(|scope| {
            scope.spawn(|| drop(File::open(&path)));
            pass(Reader::open(&input, &keyed("id")).unwrap(), &path, None, &[], 1 << 16)
                .unwrap_err()
        });
        assert!(error.is_closed_pipe(), "{name}: {error}");
    }
}
