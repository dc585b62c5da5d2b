//! Other ways of quoting, comments, and files joined by `cat`.

use fileset_tables::{ReadOptions, Reader};
use proptest::prelude::*;

use super::oracle;
use crate::support::*;

/// Options from text such as `quote=none comment=#`.
pub(super) fn with(flags: &str) -> ReadOptions {
    let flag = |name: &str| flags.split(' ').find_map(|it| it.strip_prefix(name)).map(Into::into);
    ReadOptions {
        quote: flag("quote="),
        escape: flag("escape="),
        comment: flag("comment="),
        ..keyed("id")
    }
}

fn shown(name: &str, text: &str, flags: &str) -> String {
    read_bytes(name, text, &with(flags)).unwrap().shown()
}

/// A value as a writer with these flags would spell it.
fn spelled(value: &str, flags: &str) -> String {
    let options = with(flags);
    let before = |mark: &str, special: &str| -> String {
        let spell = |it| if special.contains(it) { format!("{mark}{it}") } else { format!("{it}") };
        value.chars().map(spell).collect()
    };
    match (options.quote.as_deref().unwrap_or("\""), options.escape.as_deref()) {
        ("none", _) => before("\\", "\\,\n").replace('\t', "\\t"),
        (quote, None) => format!("{quote}{}{quote}", before(quote, quote)),
        (quote, Some(escape)) => {
            format!("{quote}{}{quote}", before(escape, &[quote, escape].concat()))
        }
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn values_and_lines_survive_every_dialect_and_leave_as_standard_text(
        rows in prop::collection::vec(("[ab]{0,9}|[at,\"'\\\\#\n\té]{0,70}", "(#[a,\"'\\\\]{0,70}\r?\n)?", any::<bool>()), 1..300),
        flags in prop::sample::select(&["escape=\\", "quote='", "quote=' escape=\\", "quote=none escape=\\", "quote=\""][..]),
        chunk_bytes in 1..3000usize,
    ) {
        let (mut text, mut places) = ("# it's \"one\nv,id\n".to_owned(), Vec::new());
        for (index, (value, comment, is_joined)) in rows.iter().enumerate() {
            let mark = if *is_joined && index % 16 == 1 { "\u{FEFF}" } else { "" };
            text += &format!("{mark}{comment}");
            places.push(format!("in.csv, line {}", text.matches('\n').count() + 1));
            text += &format!("{mark}{},{index}\n", spelled(&format!("a{value}"), flags));
        }
        let row = |(index, (value, ..)): (usize, &(String, _, _))| vec![Some(format!("a{value}")), Some(index.to_string())];
        let expected: Vec<Row> = rows.iter().enumerate().map(row).collect();
        let (folder, options) = (Folder::new(), with(&format!("{flags} comment=#")));
        let input = [folder.put("in.csv", &text)];
        let table = read(&input[0], &options, chunk_bytes)?;
        prop_assert_eq!(&table.rows(), &expected);
        prop_assert_eq!(table.places, places);
        for (name, separator) in [("out.csv", b','), ("out.tsv", b'\t')] {
            pass(Reader::open(&input, &options)?, &folder.path(name), Some("id"), &[], chunk_bytes)?;
            prop_assert_eq!(&oracle(&std::fs::read(folder.path(name))?, separator), &expected);
        }
    }
}

#[test]
fn each_exporter_reads_rightly_with_its_flags() {
    let spark = "id,v\n1,\"say \\\"hi\\\", \\\\\"\n2,\\\\host\\dir\\\n";
    assert_eq!(shown("in.csv", spark, "escape=\\"), r#"id|v / 1|say "hi", \ / 2|\\host\dir\"#);
    assert_eq!(shown("in.csv", "id,v\n1,5\\\" \\\\\n", "escape=\\"), "id|v / 1|5\" \\");
    let postgres = "id\tv\n1\t\"a\\tb\\nc\\\\t\n2\t\\N\n";
    let options = ReadOptions { nulls: vec!["\\N".into()], ..with("quote=none escape=\\") };
    let table = read_bytes("in.tsv", postgres, &options).unwrap();
    assert_eq!(table.shown(), "id|v / 1|\"a\tb\nc\\t / 2|∅");
    let bare = "id\tv\n1\t\"open\n2\t\"Heroes\"\n3\t12\"\n";
    assert_eq!(shown("in.tsv", bare, "quote=none"), "id|v / 1|\"open / 2|\"Heroes\" / 3|12\"");
    assert_eq!(shown("in.csv", "#a,b\nid\n#\n1\n\"#2\"\n# end", "comment=#"), "id / 1 / #2");
}

#[test]
fn without_its_flags_another_dialect_names_them() {
    for (name, text, flag) in [
        ("in.csv", "id,v\n1,\"say \\\"hi\\\"\"\n", "--escape"),
        ("in.csv", "id,v\n1,\"a\\\", b\"\n", "--escape"),
        ("in.csv", "id,v\n1,\"5\\\"\"\n2,\"6\\\"\"\n", "--escape"),
        ("in.csv", "id,v\n1,\"5\\\"\"\n", "--escape"),
        ("in.csv", "id,v\n1,5\\\" pipe\n", "--escape"),
        ("in.csv", "id,v\n1,a\\,b\n", "--escape"),
        ("in.tsv", "id\tv\n1\t\"say \\\"hi\\\"\"\n", "--escape"),
        ("in.tsv", "id\tv\n1\t\"open\n2\tplain\n3\t12\"\n", "--quote none"),
        ("in.txt", "id|v\r\n1|\"open\r\n2|12\"\r\n", "--quote none"),
        ("in.tsv", "id\tv\n1\t\"\n2\tplain\n", "--quote none"),
        ("in.tsv", "id\tv\tw\n1\t\"a\tb\"\n", "--quote none"),
        ("in.tsv", "id\tv\n1\t\"Heroes\"\n2\t12\" single\n", "--quote none"),
        ("in.csv", "id,v\n1,'a,b'\n", "--quote \"'\""),
        ("in.csv", "id,v\n# later\n1,a\n", "--comment"),
    ] {
        assert_refused(read_bytes(name, text, &keyed("id")), &["line 2", flag]);
    }
    assert_refused(read_bytes("in.csv", "id,v\n1,a\\,b\n", &with("escape=\\")), &["--quote none"]);
    let lone = read_bytes("in.tsv", "id\tv\n1\t\"Heroes\"\n", &keyed("id")).unwrap();
    assert!(lone.notes[0].contains("line 2: dropped quotes; set --quote none"));
    assert_refused(read_bytes("in.csv", "# a, b\nid,v\n", &keyed("id")), &["--comment"]);
    for (name, text) in [("in.tsv", "id\tv\n1\ta\\tb\n"), ("in.csv", "id,v\n1,\"a\\\\b\"\n")] {
        assert!(read_bytes(name, text, &keyed("id")).unwrap().notes[0].contains("--escape"));
    }
}

#[test]
fn standard_text_with_backslashes_or_long_cells_needs_no_flag() {
    for (name, text, value) in [
        ("in.csv", "id,v\n1,\"C:\\data\\\"\n", "C:\\data\\"),
        ("in.csv", "id,v\n1,\"{\"\"a\"\":\"\"\\\"\"\\d\"\"}\"\n", r#"{"a":"\"\d"}"#),
        ("in.csv", "id,v\n1,\"1 Main St\nSpringfield, IL\"\n", "1 Main St\nSpringfield, IL"),
        ("in.tsv", "\"id\"\t\"v\"\n1\t\"all quoted\"\n", "all quoted"),
        ("in.tsv", "id\tv\n1\t\"two\nlines\"\n", "two\nlines"),
        ("in.tsv", "id\tv\n1\t{\"a\":\"\\\"\\d\"}\n", r#"{"a":"\"\d"}"#),
    ] {
        let table = read_bytes(name, text, &keyed("id")).unwrap();
        assert_eq!((table.shown(), table.notes), (format!("id|v / 1|{value}"), vec![]));
    }
}

#[test]
fn flags_that_cannot_work_are_refused() {
    for (flags, word) in
        [("quote=ab", "--quote"), ("escape=n", "--escape"), ("comment=\"", "different")]
    {
        assert_refused(read_bytes("in.csv", "id\n1\n", &with(flags)), &[word]);
    }
}

#[test]
fn files_joined_by_cat_lose_their_marks_and_later_headers() {
    let joined = "\u{FEFF}id,v\n1,a\n\u{FEFF}\"id\",v\r\n2,b\n\u{FEFF}\u{FEFF}\"3,\n\",c\n\u{FEFF}";
    let table = read_bytes("in.csv", joined, &keyed("id")).unwrap();
    assert_eq!(table.shown(), "id|v / 1|a / 2|b / 3,\n|c");
    assert!(table.notes[0].ends_with("line 3: skipped the header of a joined file"));
    assert_eq!(passed("in.csv", joined, "out.csv", &[]).unwrap(), "id,v\n1,a\n2,b\n\"3,\n\",c\n");
    let reordered = "id,v\n1,a\n\u{FEFF}v,id\nb,2\n";
    assert_refused(read_bytes("in.csv", reordered, &keyed("id")), &["line 3", "another header"]);
}

#[test]
fn a_record_beyond_its_share_of_memory_is_refused() {
    let options = ReadOptions { memory_bytes: Some(4 << 20), ..keyed("id") };
    let long = "x".repeat(3 << 20);
    for (name, text) in [
        ("in.csv", format!("id\n1\n{long}\n")),
        ("in.jsonl", format!("{{\"id\":1}}\n\n{{\"id\":\"{long}\"}}\n")),
    ] {
        assert_refused(read_bytes(name, text, &options), &["line 3", "--memory"]);
    }
}
