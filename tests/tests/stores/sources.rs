//! Tables that are read from a store or the web, and written to a store.

use std::sync::atomic::{AtomicUsize, Ordering};

use fileset_remote::Object;
use fileset_tests::stores::{Proxy, new_folders};
use fileset_tests::web::{file_reply, reply, serve, target};
use fileset_tests::{Sandbox, sandbox};

fn put(url: &str, bytes: impl Into<Vec<u8>>) {
    Object::parse(url).unwrap().put(bytes.into().into()).unwrap();
}

fn get(url: &str) -> Vec<u8> {
    Object::parse(url).unwrap().read().unwrap().0.into()
}

fn names_in(folder: &str) -> Vec<String> {
    let objects = Object::parse(folder).unwrap().list().unwrap();
    objects.iter().map(|it| it.object.name().to_owned()).collect()
}

fn bytes_of(sandbox: &Sandbox, name: &str) -> Vec<u8> {
    std::fs::read(sandbox.path(name)).unwrap()
}

/// A folder with `ref.csv`, and with `in.csv`, whose rows have 130 bytes that do not compress well.
fn with_input(rows: usize) -> Sandbox {
    let noise = crate::noise(128 * rows);
    let row = |(id, noise): (usize, &[u8])| {
        let letters: String = noise.iter().map(|byte| char::from(b'0' + byte % 43)).collect();
        format!("{id},{}\n", letters.replace(';', "z"))
    };
    let rows: String = noise.chunks(128).enumerate().map(row).collect();
    let sandbox = sandbox!();
    sandbox.write("in.csv", format!("id,text\n{rows}")).write("ref.csv", "id,v\n1,a\n");
    sandbox
}

const PROBE: &str = "fileset probe ref.csv --on id --quiet";

#[test]
#[ignore = "needs tools/stores"]
fn every_format_goes_to_a_store_and_comes_back() {
    let sandbox = with_input(10_000);
    sandbox.ok(&format!("{PROBE} in.csv -o expected.csv; python3 -m zipfile -c in.zip in.csv"));
    for folder in new_folders() {
        for name in ["a.csv", "a.jsonl.gz", "a.parquet", "a.arrow", "a.arrows"] {
            sandbox.ok(&format!("{PROBE} in.csv -o {name}; {PROBE} in.csv -o {folder}/{name}"));
            assert!(get(&format!("{folder}/{name}")) == bytes_of(&sandbox, name), "{name}");
            let same = "--select v:w --format csv | cut -d, -f1-3 | cmp - expected.csv";
            sandbox.ok(&format!("{PROBE} {folder}/{name} {same}"));
        }
        put(&format!("{folder}/in.zip"), bytes_of(&sandbox, "in.zip"));
        for name in ["in.zip", "in.zip/in.csv", "*.zip/*"] {
            sandbox.ok(&format!("{PROBE} '{folder}/{name}' | cmp - expected.csv"));
        }
    }
}

#[test]
#[ignore = "needs tools/stores"]
fn a_large_table_is_streamed_in_parts_through_faults() {
    let (sandbox, [folder, _], proxy) = (with_input(150_000), new_folders(), Proxy::before_s3());
    let probe = format!("{} {PROBE} --memory 64M --on-hit drop", proxy.setting);
    proxy.set("share=0.2");
    sandbox.ok(&format!(
        "{probe} in.csv -o {folder}/a.csv; {probe} {folder}/a.csv -o {folder}/a.parquet"
    ));
    sandbox.ok(&format!("{probe} {folder}/a.parquet --format csv | cmp - <(sed 3d in.csv)"));
    let requests = proxy.set("");
    assert!(requests.iter().any(|it| it.line.contains("partNumber=2")));
    assert!(requests.iter().any(|it| it.is_spoilt && it.line.starts_with("GET")));

    // The ids are a small part of the file.
    let build = format!("fileset build {folder}/a.parquet -o r.fs --key id --select id");
    sandbox.ok(&format!("{} {build}", proxy.setting));
    let fetched: u64 = proxy.set("").iter().map(|request| request.bytes).sum();
    assert!(fetched < get(&format!("{folder}/a.parquet")).len() as u64 / 5, "{fetched}");
    assert_eq!(sandbox.ok("fileset dump r.fs | wc -l").trim(), "150000");
}

#[test]
#[ignore = "needs tools/stores"]
fn an_output_in_parts_stands_though_the_reply_to_its_last_request_is_lost() {
    let sandbox = with_input(70_000);
    for (folder, proxy) in new_folders().iter().zip(Proxy::before_each()) {
        // The second replaces the first.
        for (fault, id) in [("lose", 1), ("cut", 2)] {
            let probe = format!("{PROBE} in.csv --on-hit drop");
            sandbox.write("ref.csv", format!("id,v\n{id},a\n")).ok(&format!("{probe} -o a.csv"));
            proxy.set(&format!("share=1&times=1&faults={fault}&match=POST.*uploadId|blocklist"));
            sandbox.ok(&format!("{} {probe} -o {folder}/a.csv", proxy.setting));
            assert!(proxy.set("").iter().any(|request| request.is_spoilt));
            assert!(get(&format!("{folder}/a.csv")) == bytes_of(&sandbox, "a.csv"));
        }
    }
}

#[test]
#[ignore = "needs tools/stores"]
fn folders_and_patterns_are_sources_inputs_and_references() {
    for folder in new_folders() {
        let sandbox = sandbox!();
        for (key, text) in
            [("day=1/a b.csv", "id\n1\n"), ("day=2/b.csv", "id\n2\n"), ("_SUCCESS", "")]
        {
            put(&format!("{folder}/t/{key}"), text);
        }
        put(&format!("{folder}/t2/day=3/c.csv"), "id\n3\n");
        let probe =
            format!("fileset probe {folder}/t/ '{folder}/t?/*/*.csv' '{folder}/**/b*' --on id");
        assert_eq!(sandbox.ok(&format!("{probe} --select day:was")), "id,day,was\n3,3,\n2,2,2\n");
        sandbox.write("job/a.toml", format!("[[lookup]]\nreference = '{folder}/t'\non = 'id'"));
        assert_eq!(
            sandbox.ok("printf 'id\\n1\\n' | fileset probe --job job/a.toml"),
            "id,day\n1,1\n"
        );

        let build = format!(
            "fileset build {folder}/t -o r.fs --key id --if-changed; fileset info r.fs --json"
        );
        let is_at = |generation: u32| {
            sandbox.ok(&build).contains(&format!("\"generation\": {generation},"))
        };
        assert!(is_at(1) && is_at(1));
        put(&format!("{folder}/t/day=2/b.csv"), "id\n4\n");
        assert!(is_at(2) && is_at(2));
        sandbox.ok(&format!("fileset update r.fs {folder}/t2"));
        assert_eq!(sandbox.ok("fileset dump r.fs | sort"), "1,1\n3,3\n4,2\nid,day\n");

        for (name, words) in [("nothing", "no such object"), ("t/*.tsv", "no data file matches")] {
            sandbox.says(&format!("fileset probe r.fs '{folder}/{name}'"), 2, &[name, words]);
        }
        put(&format!("{folder}/t2/_temporary/0/c.csv"), "id\n3\n");
        sandbox.says(&format!("fileset probe r.fs {folder}/t2"), 2, &["_SUCCESS"]);
    }
}

#[test]
#[ignore = "needs tools/stores"]
fn a_delta_table_is_read_by_its_log_and_never_by_its_files() {
    let column = |name| {
        format!(
            r#"{{\"name\":\"{name}\",\"type\":\"string\",\"nullable\":true,\"metadata\":{{}}}}"#
        )
    };
    let schema =
        format!(r#"{{\"type\":\"struct\",\"fields\":[{},{}]}}"#, column("day"), column("id"));
    let start = format!(
        r#"{{"protocol":{{"minReaderVersion":1,"minWriterVersion":2}}}}
{{"metaData":{{"id":"1","format":{{"provider":"parquet","options":{{}}}},"schemaString":"{schema}","partitionColumns":["day"],"configuration":{{}}}}}}"#
    );
    for folder in new_folders() {
        let (sandbox, table) = (with_input(0), format!("{folder}/my t"));
        let add = |id: u32| {
            sandbox.ok(&format!("printf 'id\\n{id}\\n' | {PROBE} -o a.parquet"));
            let bytes = bytes_of(&sandbox, "a.parquet");
            let size = bytes.len();
            put(&format!("{table}/day=a%2Fb/{id}.parquet"), bytes);
            format!(
                r#"{{"add":{{"path":"day=a%252Fb/{id}.parquet","size":{size},"modificationTime":{id},"dataChange":true,"partitionValues":{{"day":"a/b"}}}}}}"#
            )
        };
        let commit = |version: u32, actions: &[&str]| {
            put(&format!("{table}/_delta_log/{version:020}.json"), actions.join("\n"));
        };
        let build = format!(
            "fileset build '{table}' -o r.fs --key id --if-changed; fileset dump r.fs | sort"
        );
        commit(0, &[&start, &add(1), &add(2)]);
        assert_eq!(sandbox.ok(&build), "a/b,1\na/b,2\nday,id\n");
        commit(1, &[r#"{"remove":{"path":"day=a%252Fb/1.parquet","dataChange":true}}"#, &add(3)]);
        for _ in 0..2 {
            assert_eq!(sandbox.ok(&build), "a/b,2\na/b,3\nday,id\n");
            assert!(sandbox.ok("fileset info r.fs --json").contains("\"generation\": 2,"));
        }
        assert_eq!(
            sandbox.ok(&format!("{PROBE} '{folder}/m*' --format csv")),
            "day,id,v\na/b,2,\na/b,3,\n"
        );
        for part in ["", "my t/day=a%2Fb", "my t/day=a%2Fb/1.parquet", "my t/*/*.parquet"] {
            sandbox.says(&format!("{PROBE} '{folder}/{part}'"), 2, &["Delta", "deleted rows"]);
        }
        Object::parse(&format!("{table}/day=a%2Fb/3.parquet")).unwrap().delete().unwrap();
        sandbox.says(&format!("{PROBE} '{table}' -o out.csv"), 2, &["3.parquet", "no such object"]);
    }
}

#[test]
#[ignore = "needs tools/stores"]
fn outputs_appear_together_or_not_at_all() {
    let (sandbox, [folder, _], proxy) = (with_input(3), new_folders(), Proxy::before_s3());
    let outputs =
        format!("-o {folder}/out.csv --rejects {folder}/rejects.csv --stats {folder}/stats.json");
    let probe = format!("{} FILESET_REQUEST_TIMEOUT=1 {PROBE} {outputs}", proxy.setting);
    sandbox.says(&format!("(cat in.csv; echo 1,2,3) | {probe}"), 2, &["line 5"]);
    assert_eq!(names_in(&folder), [""; 0]);

    proxy.set("share=1&faults=drop&match=PUT.*out.csv");
    sandbox.says(&format!("{probe} in.csv"), 2, &["cannot write", "out.csv"]);
    assert_eq!(names_in(&folder), [""; 0]);

    proxy.set("");
    sandbox.ok(&format!("{probe} in.csv"));
    assert_eq!(names_in(&folder), ["out.csv", "rejects.csv", "stats.json"]);
    let lines = |name| get(&format!("{folder}/{name}")).split(|&byte| byte == b'\n').count() - 1;
    assert_eq!((lines("out.csv"), lines("rejects.csv")), (2, 3));

    // Whichever fails, all keep what they had.
    let contents = || names_in(&folder).into_iter().map(|it| get(&format!("{folder}/{it}")));
    let before = Vec::from_iter(contents());
    let other = format!("head -1 in.csv | {probe}");
    for (rules, name) in [("", "out.csv"), ("&times=9", "rejects.csv")] {
        proxy.set(&format!("share=1&faults=drop&match=PUT.*/{name}{rules}"));
        sandbox.says(&other, 2, &["cannot write", name]);
        assert_eq!(Vec::from_iter(contents()), before, "{name}");
    }
    proxy.set("");

    let again = format!("{PROBE} {folder}/rejects.csv --rejects {folder}/rejects.csv");
    sandbox.write("ref.csv", "id,v\n2,b\n");
    assert_eq!((sandbox.ok(&again).lines().count(), lines("rejects.csv")), (2, 2));
    sandbox.says(&format!("{PROBE} in.csv -o {folder}/"), 2, &["folder"]);
    sandbox.says(&format!("{PROBE} {folder}/out.csv --rejects {folder}/out.csv"), 2, &["already"]);
}

#[test]
#[ignore = "needs tools/stores"]
fn a_last_slash_names_the_folder_and_not_an_object_of_its_name() {
    let (sandbox, [_, folder]) = (with_input(1), new_folders());
    for (name, rows) in [("in", "id\n8\n"), ("in/a.csv", "id\n9\n")] {
        put(&format!("{folder}/{name}"), rows);
    }
    assert_eq!(sandbox.ok(&format!("{PROBE} {folder}/in/ --on-hit drop")), "id\n9\n");
}

/// The bytes of the input in formats that are read in order and by ranges.
fn in_each_format(sandbox: &Sandbox) -> [(&'static str, Vec<u8>); 3] {
    sandbox.ok(&format!(
        "{PROBE} in.csv --on-hit drop -o in.parquet; {PROBE} in.parquet --on-hit drop -o in.csv"
    ));
    sandbox.ok("python3 -m zipfile -c in.zip in.csv");
    ["in.csv", "in.parquet", "in.zip"].map(|name| (name, bytes_of(sandbox, name)))
}

#[test]
fn a_web_server_need_not_give_ranges_or_a_length() {
    let sandbox = with_input(3000);
    for (name, bytes) in in_each_format(&sandbox) {
        let url = serve(move |request| match target(request).split('/').nth(1) {
            Some("ranges") => file_reply(request, &bytes, "1"),
            Some("whole") => reply(200, "", &bytes),
            _ => {
                let head = format!(
                    "HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n{:x}\r\n",
                    bytes.len()
                );
                [head.as_bytes(), &bytes, b"\r\n0\r\n\r\n"].concat()
            }
        });
        for way in ["ranges", "whole", "chunks"] {
            let probe = format!("{PROBE} '{url}/{way}/{name}?a=*.json' --on-hit drop --format csv");
            sandbox.ok(&format!("{probe} | cmp - in.csv"));
        }
    }
}

#[test]
fn an_object_that_changes_or_is_cut_off_is_an_error_and_leaves_no_output() {
    let sandbox = with_input(12_000);
    for (name, bytes) in in_each_format(&sandbox) {
        let requests = [AtomicUsize::new(0), AtomicUsize::new(0)];
        let url = serve(move |request| {
            let is_cut = target(request).starts_with("/cut");
            // The version, the first bytes and the last are given.
            let is_late = target(request).ends_with(name)
                && requests[usize::from(is_cut)].fetch_add(1, Ordering::Relaxed) >= 3;
            let mut answer =
                file_reply(request, &bytes, if is_late && !is_cut { "2" } else { "1" });
            if is_late && is_cut {
                answer.truncate(answer.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
            }
            answer
        });
        let probe = format!("FILESET_REQUEST_TIMEOUT=0.2 {PROBE} -o out.csv");
        sandbox.says(
            &format!("{probe} {url}/changed/{name}"),
            2,
            &["cannot read", name, "changed"],
        );
        sandbox.says(&format!("{probe} {url}/cut/{name}"), 2, &["cannot read", name]);
        assert!(!sandbox.path("out.csv").exists());
    }
}

#[test]
fn no_secret_reaches_a_manifest_a_message_or_the_stats() {
    let url = serve(|request| match target(request) {
        "/ref.csv?sig=hush.1" => file_reply(request, b"id,v\n1,a\n,null key\n", "1"),
        "/bad.csv?sig=hush.1" => file_reply(request, b"id,v\n1,a\n1,b\n2\n", "1"),
        other => reply(403, "", format!("denied: {other}").as_bytes()),
    });
    let url = |name: &str| format!("'{}/{name}?sig=hush.1'", url.replace("//", "//me:hush@"));
    let (good, sandbox) = (url("ref.csv"), sandbox!());
    let mut scripts = vec![
        (
            format!(
                "fileset build {good} -o r.fs --key id; fileset info r.fs; fileset update r.fs {good}"
            ),
            0,
        ),
        (
            format!("fileset probe {good} {good} --on id --stats stats.json --rejects rejects.csv"),
            0,
        ),
        (format!("fileset diff r.fs {good}; fileset explain r.fs {good}"), 0),
        (format!("fileset probe {good} {good} --on nothing"), 2),
        (format!("fileset probe --job {good}"), 2),
        (format!("fileset probe r.fs {good} --fallback {good} --table t"), 2),
        (format!("fileset follow f.fs {good} --table t"), 2),
        (format!("fileset probe {good} {good} --on id -o {}", url("out.csv")), 2),
        (format!("fileset probe {good} {good} --on id --stats {}", url("stats.json")), 2),
    ];
    for bad in [url("bad.csv"), url("denied.csv")] {
        scripts.push((format!("fileset build {bad} -o r.fs --key id"), 2));
        scripts.push((format!("fileset update r.fs {bad}"), 2));
        scripts.push((format!("fileset probe {bad} {good} --on id"), 2));
        scripts.push((format!("fileset probe r.fs {bad}"), 2));
    }
    for (script, status) in scripts {
        let outcome = sandbox.says(&script, status, &[]);
        assert!(!format!("{outcome:?}").contains("hush"), "{script}\n{outcome:?}");
    }
    assert!(sandbox.ok("fileset info r.fs").contains("/ref.csv"));
    assert_eq!(sandbox.run("grep -r hush .").status, 1);
}

#[test]
#[cfg_attr(windows, ignore = "Wine itself needs TMPDIR")]
fn row_groups_beyond_the_memory_still_take_few_requests() {
    let sandbox = with_input(100_000);
    sandbox.ok(&format!("{PROBE} in.csv --on-hit drop -o in.parquet"));
    let (bytes, requests) =
        (bytes_of(&sandbox, "in.parquet"), std::sync::Arc::new(AtomicUsize::new(0)));
    let counter = requests.clone();
    let url = serve(move |request| {
        counter.fetch_add(1, Ordering::Relaxed);
        file_reply(request, &bytes, "1")
    });
    let probe = format!("{PROBE} {url}/in.parquet --on-hit drop --format csv --memory 48M");
    sandbox.ok(&format!("{probe} | cmp - <(sed 3d in.csv)"));
    assert!(requests.load(Ordering::Relaxed) < 16, "{requests:?}");
    sandbox.says(&format!("TMPDIR=/nowhere {probe}"), 2, &["in.parquet", "$TMPDIR"]);
}
