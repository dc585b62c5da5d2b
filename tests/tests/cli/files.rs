//! Files as people save them, and output as other programs meet it.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use fileset_tests::{Sandbox, sandbox};

const ENRICHED: &str = "id,n,v\n2,x,b\n9,y,\n";

fn with_fileset() -> Sandbox {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", "id,v\n1,a\n2,b\n").write("in.csv", "id,n\n2,x\n9,y\n");
    sandbox.ok("fileset build ref.csv -o r.fs --key id");
    sandbox
}

#[test]
fn a_spreadsheets_export_serves_as_source_and_as_input_and_says_what_it_skipped() {
    let sandbox = sandbox!();
    sandbox.write(
        "Export.CSV",
        "\u{FEFF}Customers;;\r\n;;\r\nID ;name;\r\n007;\"Bond; J\";\r\n;;\r\n",
    );
    let skipped = ["1 row above the header", "Customers", "2 blank rows"];
    sandbox.says("fileset build Export.CSV -o r.fs --key id:int", 0, &skipped);
    let probed = sandbox.says("fileset probe r.fs Export.CSV", 0, &skipped);
    assert_eq!(probed.stdout, "ID;name;name_right\n007;\"Bond; J\";\"Bond; J\"\n");
}

#[test]
fn every_format_leads_to_every_other_through_files_and_pipes() {
    let sandbox = with_fileset();
    let formats = ["csv", "tsv", "jsonl", "json", "parquet", "arrow", "arrows"];
    for from in formats {
        sandbox.ok(&format!("fileset probe r.fs in.csv -o a.{from}"));
        for to in formats {
            let script = format!(
                "cat a.{from} | fileset probe r.fs --select v:w --format {to} > b
                 fileset probe r.fs b --select v:x --format csv"
            );
            assert_eq!(sandbox.ok(&script), "id,n,v,w,x\n2,x,b,b,b\n9,y,,,\n", "{from} to {to}");
        }
    }
}

#[test]
fn gzip_goes_both_ways_and_a_cut_stream_leaves_no_output() {
    let sandbox = with_fileset();
    let script = "gzip < in.csv | fileset probe r.fs -o out.csv.gz; gzip -d < out.csv.gz";
    assert_eq!(sandbox.ok(script), ENRICHED);
    sandbox.ok("{ echo id; seq 300000; } | gzip > whole.gz; head -c 500000 whole.gz > cut.csv.gz");
    sandbox.says("fileset probe r.fs cut.csv.gz -o cut.out", 2, &["cut.csv.gz", "cut short"]);
    assert!(!sandbox.path("cut.out").exists());
}

#[test]
fn each_reading_flag_reaches_the_reader() {
    let sandbox = with_fileset();
    sandbox.write("odd.json", b"2:caf\xe9\nNA:x\n");
    let flags = "--input-format csv --delimiter : --encoding windows-1252 --null NA --no-header";
    assert_eq!(
        sandbox.ok(&format!("fileset probe r.fs odd.json {flags} --on column1=id --format jsonl")),
        "{\"column1\":\"2\",\"column2\":\"café\",\"v\":\"b\"}\n{\"column1\":null,\"column2\":\"x\",\"v\":null}\n"
    );
}

#[test]
fn an_ambiguous_date_or_number_names_the_flag_that_then_reads_it() {
    let sandbox = sandbox!();
    for (key, value, flag, plain) in [
        ("date", "03/04/2024", "--date-format %d/%m/%Y", "2024-04-03"),
        ("decimal", "1,234", "--decimal-mark ,", "1.234000"),
    ] {
        sandbox.write("ref.csv", format!("k;v\n{value};found\n"));
        let build = format!("fileset build ref.csv -o {key}.fs --key k:{key}");
        sandbox.says(&build, 1, &["ref.csv, line 2", value, flag.split(' ').next().unwrap()]);
        assert!(
            sandbox.ok(&format!("{build} {flag}; fileset get {key}.fs {plain}")).contains("found")
        );
    }
}

#[test]
fn json_values_come_out_of_a_fileset_as_json() {
    let sandbox = sandbox!();
    let values = r#""big":123456789012345678901234567890,"tags":[1,{"a":null}],"n":7"#;
    sandbox.write("ref.jsonl", format!("{{\"id\":1,{values}}}\n"));
    sandbox.write("in.jsonl", "{\"id\": 1.0, \"own\": 1.50}\n");
    assert_eq!(
        sandbox.ok("fileset build ref.jsonl -o r.fs --key id; fileset probe r.fs in.jsonl"),
        format!("{{\"id\": 1.0, \"own\": 1.50,{values}}}\n")
    );
}

#[test]
fn a_json_field_first_seen_late_can_be_selected_and_is_never_overwritten() {
    let sandbox = with_fileset();
    let early: String = (10..3000).map(|id| format!("{{\"id\":{id}}}\n")).collect();
    sandbox.write("late.jsonl", early + "{\"id\":2,\"v\":\"own\"}\n");
    let last = sandbox.ok("fileset probe r.fs late.jsonl | tail -n 1");
    assert_eq!(last, "{\"id\":2,\"v\":\"own\",\"v_right\":\"b\"}\n");
    let script = "fileset build late.jsonl -o l.fs --key id --select v; fileset get l.fs 2";
    assert_eq!(sandbox.ok(script), "id,v\n2,own\n");
}

#[test]
fn a_folder_is_one_source_and_a_duplicate_names_both_files() {
    let sandbox = sandbox!();
    sandbox
        .write("parts/a.csv", "id,v\n1,a\n")
        .write("parts/b.csv", "v;id\nb;2\n")
        .write("parts/_SUCCESS", "");
    assert_eq!(
        sandbox.ok("fileset build parts -o r.fs --key id; fileset get r.fs 2"),
        "id,v\n2,b\n"
    );
    sandbox.write("parts/c.csv", "id,v\n3,c\n1,d\n");
    sandbox.says("fileset build parts -o r.fs --key id", 1, &["a.csv, line 2", "c.csv, line 3"]);
}

#[test]
fn a_source_with_nothing_in_it_breaks_the_guard_of_a_fileset_that_has_rows() {
    let sandbox = with_fileset();
    for (name, text) in
        [("a.csv", ""), ("b.csv", "\u{FEFF}\r\n,\r\n"), ("c.parquet", ""), ("d.jsonl", "\n")]
    {
        sandbox.write(name, text).says(
            &format!("fileset build {name} -o r.fs --key id"),
            1,
            &["empty"],
        );
    }
    assert_eq!(sandbox.ok("fileset probe r.fs in.csv"), ENRICHED);
    sandbox.says("fileset build a.csv -o new.fs --key id", 2, &["a.csv", "empty"]);
}

#[test]
fn rows_leave_an_open_pipe_one_by_one() {
    let sandbox = with_fileset();
    for exchanges in [
        [("id\n1\n", "1,a"), ("2\n", "2,b")],
        [("{\"id\":1}\n", "{\"id\":1,\"v\":\"a\"}"), ("{\"id\":9}\n", "{\"id\":9,\"v\":null}")],
    ] {
        let mut command = sandbox.command("fileset probe r.fs --batch-wait 10ms --quiet");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let output = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap())));
        for (sent, expected) in exchanges {
            child.stdin.as_ref().unwrap().write_all(sent.as_bytes()).unwrap();
            let mut arrived =
                std::iter::from_fn(|| lines.recv_timeout(Duration::from_secs(30)).ok());
            assert_eq!(arrived.find(|line| line != "id,v").as_deref(), Some(expected));
        }
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn a_closed_pipe_is_success_in_every_format() {
    let sandbox = with_fileset();
    sandbox.ok("{ echo id; seq 200000; } > many.csv");
    for format in ["csv", "json", "parquet", "arrows"] {
        sandbox.ok(&format!("fileset probe r.fs many.csv --format {format} | head -c 1 > first"));
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix's permissions")]
fn output_follows_the_umask_and_a_descriptor_is_written_in_place() {
    let sandbox = with_fileset();
    let listing = sandbox.ok("umask 027; fileset probe r.fs in.csv -o out.csv; ls -l out.csv");
    assert!(listing.starts_with("-rw-r-----"), "{listing}");
    sandbox.ok("echo first > log; fileset probe r.fs in.csv -o /dev/stdout >> log");
    assert_eq!(sandbox.read("log"), format!("first\n{ENRICHED}"));
    sandbox.says("fileset probe r.fs in.csv -o no/out.csv", 2, &["cannot write no/out.csv"]);
}

#[cfg(target_os = "linux")]
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux has files with no name")]
fn a_killed_run_leaves_no_file() {
    let sandbox = with_fileset();
    let mut command = sandbox.command("mkdir out; exec fileset probe r.fs -o out/a.csv");
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    // More than the pipe and the queues hold, so that output has been written.
    let rows = format!("id,n\n{}", format!("1,{}\n", "x".repeat(1000)).repeat(40_000));
    child.stdin.as_ref().unwrap().write_all(rows.as_bytes()).unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(sandbox.list("out"), [""; 0]);
}

#[cfg(target_os = "linux")]
#[test]
#[cfg_attr(windows, ignore = "needs Unix's /dev")]
fn a_full_device_is_an_error() {
    with_fileset().says("fileset probe r.fs in.csv -o /dev/full", 2, &["No space left"]);
}

#[cfg(target_os = "linux")]
#[test]
#[cfg_attr(windows, ignore = "needs ulimit")]
fn endless_input_past_a_limit_is_refused_under_a_memory_cap() {
    let sandbox = with_fileset();
    // An emulator's own heap would count, and qemu then hangs.
    let cap = if fileset_tests::qemu_script().is_some() { "unlimited" } else { "524288" };
    for (start, filler, limit) in [
        (r#"id,n\n1,""#, "x", "64 MiB"),
        ("id", ",", "50000 columns"),
        (r#"{"id":1}\n{"id":""#, "x", "64 MiB"),
        (r#"[{"id":"#, "[", "512 deep"),
    ] {
        let endless = format!("printf '{start}'; tr '\\0' '{filler}' < /dev/zero");
        let script = format!("ulimit -d {cap}; fileset probe r.fs --threads 2 < <({endless})");
        sandbox.says(&script, 2, &["standard input, line", limit]);
    }
}

#[test]
#[cfg_attr(windows, ignore = "no name may hold a control character")]
fn control_characters_never_reach_the_terminal() {
    let sandbox = with_fileset();
    for (name, text) in [
        ("a.csv", "\x1b[2Jtitle\nid,n\n1,\x1b[2J\n"),
        ("b.csv", "\x1b[2J,n\n"),
        ("c\x1b[2J.csv", "id,n\n\x1b[2J\n"),
        ("d.jsonl", "{\"id\":\x1b[2J}\n"),
    ] {
        let said = sandbox.write(name, text).run(&format!("fileset probe r.fs '{name}'")).stderr;
        assert!(said.contains("\\u{1b}[2J") && !said.contains('\x1b'), "{said:?}");
    }
}
