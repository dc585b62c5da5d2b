//! Patterns, and the columns that folders add to text.

use std::fs;

use fileset_tables::{ReadOptions, ReadPlan, Reader};

use crate::support::*;

fn folder_of(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    for (name, text) in files {
        folder.put(name, text);
    }
    folder
}

/// What a probe on `key` writes.
fn probed(folder: &Folder, key: &str, output: &str) -> String {
    let reader = Reader::open(&[folder.path("in")], &keyed(key)).unwrap();
    pass(reader, &folder.path(output), Some(key), &["v"], 16).unwrap();
    fs::read_to_string(folder.path(output)).unwrap()
}

#[test]
fn a_pattern_matches_each_file_once_and_in_order() {
    let names =
        ["a.csv", "b.csv", "b.txt", "s/c.csv", "s/t/d.csv", "s/_e.csv", "_x/f.csv", "[a].csv"];
    let folder = Folder::new();
    for (id, name) in names.iter().enumerate() {
        folder.put(&format!("d [1]/{name}"), format!("id\n{id}\n"));
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink("nowhere", folder.path("d [1]/link")).unwrap();
    for (pattern, ids) in [
        ("*.csv", "7 / 0 / 1"),
        ("?.*", "0 / 1 / 2"),
        ("[!a].csv", "1"),
        ("[a].csv", "7"),
        ("*/*.csv", "3"),
        ("**/?.csv", "0 / 1 / 3 / 4"),
        ("s/**", "3 / 4"),
        ("s/*/", "4"),
        ("s/**/*", "3 / 4"),
        ("s*/**/**/d.csv", "4"),
        ("s/_*", "5"),
        ("_*/*", "6"),
    ] {
        let table = read(&folder.path(&format!("d [1]/{pattern}")), &keyed("id"), 99);
        assert_eq!(table.unwrap().shown(), format!("id / {ids}"), "{pattern}");
    }
    for (pattern, part) in [("*.tsv", "no data file matches"), ("**.csv", "is not a pattern")] {
        assert_refused(read(&folder.path(pattern), &keyed("id"), 99), &[pattern, part]);
    }
}

#[test]
fn only_the_folders_from_the_first_wildcard_on_add_columns() {
    let folder = folder_of(&[("y=1/m=a%2Fb/p.csv", "id\n1\n"), ("y=1/m=c/p.csv", "id\n2\n")]);
    for (pattern, shown) in [
        ("*/*/p.csv", "id|y|m / 1|1|a/b / 2|1|c"),
        ("y=1/m=*/p.csv", "id|m / 1|a/b / 2|c"),
        ("*/m=c", "id|y|m / 2|1|c"),
        ("y=1/m=c/*", "id / 2"),
    ] {
        assert_eq!(read(&folder.path(pattern), &keyed("id"), 99).unwrap().shown(), shown);
    }
}

#[test]
fn delimited_records_gain_their_folders_values() {
    let folder = folder_of(&[
        ("in/day=__HIVE_DEFAULT_PARTITION__/a.csv", "title\nid;x\n1;\"\"\n"),
        ("in/day=a%3B%22b/a.csv", "x;id\nq;2\nr;3\n"),
    ]);
    assert_eq!(
        probed(&folder, "id", "out.txt"),
        "id;x;day;v\n1;\"\";;+\n2;q;\"a;\"\"b\";+\n3;r;\"a;\"\"b\";+\n"
    );
    let last = probed(&folder, "id", "out.jsonl").lines().last().map(str::to_owned);
    assert_eq!(last.unwrap(), r#"{"id":"3","x":"r","day":"a;\"b","v":"+"}"#);
}

#[test]
fn a_folders_column_may_be_the_key_and_the_only_one_read() {
    let folder = folder_of(&[("in/day=1/a.csv", "id\n7\n8\n"), ("in/day=2/a.csv", "id\n9\n")]);
    assert_eq!(probed(&folder, "DAY", "out.csv"), "id,day,v\n7,1,+\n8,1,+\n9,2,+\n");
    let chunks = |column: &str| {
        let reader = Reader::open(&[folder.path("in")], &keyed("day")).unwrap();
        reader.chunks(ReadPlan { columns: Some(vec![column.into()]), ..plan(99) })
    };
    for column in ["day", "id"] {
        let schema = chunks(column).unwrap().schema();
        assert_eq!(Vec::from_iter(schema.fields().iter().map(|it| it.name())), [column]);
    }
    assert_refused(chunks("dya"), &["dya", "day"]);
}

#[test]
fn a_files_own_column_wins_over_its_folders() {
    let folder = folder_of(&[("in/day=1/a.csv", "a title\nid,day\n7,first\n")]);
    assert_eq!(probed(&folder, "day", "out.csv"), "id,day,v\n7,first,+\n");
}

#[test]
fn json_records_gain_the_values_that_they_lack() {
    let folder = folder_of(&[
        ("in/day=1/a.jsonl", "{\"id\": 1}\n{ }\n"),
        ("in/day=2/a.json", "[{\"id\":2,\"day\":5},\n{\"id\":3}]"),
    ]);
    let records = [
        r#"{"id": 1,"day":"1","v":"+"}"#,
        r#"{"day":"1","v":"+"}"#,
        r#"{"id":2,"day":5,"v":"+"}"#,
        r#"{"id":3,"day":"2","v":"+"}"#,
    ];
    assert_eq!(probed(&folder, "id", "out.jsonl"), records.join("\n") + "\n");
    let table = read(&folder.path("in"), &keyed("id"), 99).unwrap();
    assert_eq!(table.shown(), "id|day / 1|1 / ∅|1 / 2|5 / 3|2");
}

#[test]
fn folders_of_unlike_columns_need_a_union() {
    let folder = folder_of(&[("in/a=1/x.csv", "id\n1\n"), ("in/b=2/x.csv", "id\n2\n")]);
    assert_refused(read(&folder.path("in"), &keyed("id"), 99), &["b=2", "--union-by-name"]);
    let options = ReadOptions { union_by_name: true, ..keyed("id") };
    let table = read(&folder.path("in"), &options, 99).unwrap();
    assert_eq!(table.shown(), "id|a|b / 1|1|∅ / 2|∅|2");
}

#[test]
fn the_version_changes_with_the_files_that_match() {
    let folder = folder_of(&[("a.csv", "id\n1\n")]);
    let version = || {
        let reader = Reader::open(&[folder.path("*.csv")], &keyed("id")).unwrap();
        reader.version().unwrap().to_owned()
    };
    let first = version();
    folder.put("other.txt", "id\n2\n");
    assert_eq!(version(), first);
    folder.put("b.csv", "id\n2\n");
    assert_ne!(version(), first);
}
