//! A signal ends a stream after the rows that have been read.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_ipc::writer::StreamWriter;

use super::{Live, stats, with_reference};

/// Long enough that only the signal can release the rows that wait.
const FLAGS: &str = "r.fs --stats stats.json --batch-wait 1h";

impl Live<'_> {
    /// Waits until the process handles SIGTERM.
    fn is_ready(&mut self) -> &mut Self {
        let tasks = format!("/proc/{}/task", self.process.id());
        self.until("handler", |_| {
            let name = |task: std::fs::DirEntry| std::fs::read(task.path().join("comm")).ok();
            std::fs::read_dir(&tasks)
                .unwrap()
                .flatten()
                .filter_map(name)
                .any(|it| it == b"signals\n")
        })
    }
}

/// With no end marker, as while its writer still runs.
fn arrow_stream() -> Vec<u8> {
    let ids: ArrayRef = Arc::new(StringArray::from(vec!["1", "9"]));
    let batch = RecordBatch::try_from_iter([("id", ids)]).unwrap();
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    let whole = writer.get_ref().len();
    writer.write(&batch).unwrap();
    writer.get_ref()[..whole + 20].to_vec()
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn the_rows_in_hand_leave_with_their_rejects_and_stats_and_half_a_record_does_not() {
    let sandbox = with_reference();
    for (input, signal, status, rejects) in [
        (b"id\n1\n9\n1".to_vec(), "TERM", 143, "r.parquet"),
        (b"{\"id\":\"1\"}\n{\"id\":\"9\"}\n{\"id\":\"1".to_vec(), "INT", 130, "r.jsonl"),
        (b"[{\"id\":\"1\"},{\"id\":\"9\"},{\"id\"".to_vec(), "TERM", 143, "r.json"),
        (arrow_stream(), "TERM", 143, "r.arrows"),
    ] {
        let mut live = Live::start(&sandbox, &format!("{FLAGS} --rejects {rejects}"));
        assert_eq!(
            live.is_ready().send(input).signal(signal).status(),
            status,
            "{}",
            live.text("err")
        );
        let read =
            |file| sandbox.ok(&format!("fileset build {file} -o x.fs --key id; fileset dump x.fs"));
        assert_eq!(read("out"), "id,v\n1,a\n");
        assert_eq!(read(rejects), "id,_row,_lookup,_reason\n9,2,r,miss\n");
        let stats = stats(&sandbox);
        assert_eq!(["rows_in", "rows_out", "rows_rejected"].map(|it| stats[it].clone()), [2, 1, 1]);
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn a_stream_that_never_began_still_writes_its_stats() {
    let sandbox = with_reference();
    for input in ["-", "fifo"] {
        sandbox.ok("rm -f stats.json fifo; mkfifo fifo");
        let mut live = Live::start(&sandbox, &format!("{FLAGS} {input}"));
        assert_eq!(live.is_ready().signal("TERM").status(), 143);
        assert_eq!(stats(&sandbox)["rows_in"], 0);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs signals")]
fn a_busy_stream_stops_with_every_row_accounted_for() {
    let sandbox = with_reference();
    sandbox.ok("mkfifo fifo");
    let mut source = sandbox.command("exec yes $'1,x\\n9,y' > fifo").spawn().unwrap();
    let mut live = Live::start(
        &sandbox,
        "r.fs fifo --no-header --on column1=id --stats stats.json --rejects r.csv",
    );
    assert_eq!(live.sees("r.csv", "miss").signal("TERM").status(), 143);
    source.wait().unwrap();
    let (stats, rows, rejects) = (stats(&sandbox), live.text("out"), live.text("r.csv"));
    assert!(rows.lines().skip(1).all(|row| row == "1,x,a") && rejects.ends_with(",r,miss\n"));
    let (rows, rejects) = (rows.lines().count() - 1, rejects.lines().count() - 1);
    let counts = ["rows_in", "rows_out", "rows_rejected"].map(|it| stats[it].clone());
    assert_eq!(counts, [rows + rejects, rows, rejects]);
}

#[test]
#[cfg_attr(windows, ignore = "needs signals")]
fn a_file_is_not_replaced_by_part_of_a_stream() {
    let sandbox = with_reference();
    sandbox.write("out.csv", "yesterday").write("r.csv", "yesterday");
    let mut live = Live::start(&sandbox, "r.fs -o out.csv --rejects r.csv");
    // More than a pipe holds, so that it has been read.
    assert_eq!(live.send("id\n").send("1\n9\n".repeat(100_000)).signal("TERM").status(), 143);
    assert_eq!([sandbox.read("out.csv"), sandbox.read("r.csv")], ["yesterday"; 2]);
}
