//! A run's output, rejects and stats succeed or fail together.

use fileset_tests::{Sandbox, sandbox};

const FILES: [&str; 3] = ["out.csv", "rejects.csv", "stats.json"];

/// Half of the input's rows hit, and each half is more than a pipe holds.
fn with_yesterdays_files() -> Sandbox {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", "id,name\n1,a\n");
    sandbox.write("in.csv", format!("id\n{}", "1\n2\n".repeat(100_000)));
    FILES.iter().fold(&sandbox, |sandbox, file| sandbox.write(file, "yesterday"));
    sandbox
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix's /dev")]
fn a_failure_of_any_output_fails_the_run_and_replaces_no_file() {
    let sandbox = with_yesterdays_files();
    let files = sandbox.list(".");
    for (flags, word) in [
        ("-o out.csv --stats stats.json --rejects >(head -1 > /dev/null)", "Broken pipe"),
        ("--stats stats.json | head -1", "Broken pipe"),
        ("-o out.csv --rejects rejects.csv --stats no/stats.json", "no/stats.json"),
        ("-o out.csv --rejects rejects.csv --stats /dev/full", "No space"),
        // With no row to write, the main output fails only as it ends.
        ("-o /dev/full --on-miss drop --stats stats.json --on id=name", "No space"),
    ] {
        let on = if flags.contains("--on ") { "" } else { "--on id" };
        sandbox.says(&format!("fileset probe ref.csv in.csv {on} {flags}"), 2, &[word]);
        assert_eq!(FILES.map(|file| sandbox.read(file)), ["yesterday"; 3], "{flags}");
        assert_eq!(sandbox.list("."), files);
    }
    // Rows that have left as a stream keep their rejects.
    let script = "fileset probe ref.csv in.csv --on id --rejects rejects.csv | head -1";
    sandbox.says(script, 2, &["Broken pipe"]);
    assert!(sandbox.read("rejects.csv").starts_with("id,_row,_lookup,_reason\n2,2,ref,miss\n"));
}

#[test]
fn files_that_were_replaced_come_back_if_a_later_one_cannot_be() {
    let sandbox = with_yesterdays_files();
    // The input is more than a pipe holds, so the outputs are open when a folder takes one's name.
    let input = "{ cat in.csv; tail -n +2 in.csv; tail -n +2 in.csv; mkdir new.csv; }";
    let probe = "fileset probe ref.csv --on id -o new.csv --rejects rejects.csv --stats new.json";
    sandbox.says(&format!("{input} | {probe}"), 2, &["cannot write new.csv"]);
    assert_eq!(sandbox.read("rejects.csv"), "yesterday");
    let files = ["in.csv", "new.csv", "out.csv", "ref.csv", "rejects.csv", "stats.json"];
    assert_eq!(sandbox.list("."), files);
}

#[test]
fn a_jobs_rejects_are_in_input_order_however_many_a_batch_has() {
    const ROWS: usize = 400_000;
    let sandbox = sandbox!();
    let input: String = (0..ROWS).map(|row| format!("{}\n", row % 3)).collect();
    sandbox.write("in.csv", format!("id\n{input}")).write("folder/b.csv", "id\n0\n");
    // Key 1 is rejected by the second lookup, once for both of its matches in the first.
    sandbox.write("a.csv", "id\n0\n1\n1\n").write(
        "job.toml",
        "[[lookup]]\nreference = 'a.csv'\non = 'id'\non_duplicate = 'all'\nrejects = 'r.csv'\n\
         [[lookup]]\nreference = 'folder/b.csv'\non = 'id'\nrejects = 'folder/../r.csv'\n",
    );
    sandbox.ok("fileset probe --job job.toml in.csv -o out.parquet --threads 2");
    let expected = (0..ROWS).map(|row| match row % 3 {
        0 => String::new(),
        1 => format!("1,{},b,miss\n", row + 1),
        _ => format!("2,{},a,miss\n", row + 1),
    });
    assert!(sandbox.read("r.csv").split_once('\n').unwrap().1 == expected.collect::<String>());
}
