//! Fixed-width text.

use fileset_tables::ReadOptions;
use proptest::prelude::*;

use crate::support::*;

fn widths(items: &str) -> ReadOptions {
    ReadOptions { widths: items.split(',').map(Into::into).collect(), ..keyed("id") }
}

fn counting(unit: &str, items: &str) -> ReadOptions {
    ReadOptions { width_unit: Some(unit.into()), ..widths(items) }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn padded_values_come_back(
        rows in prop::collection::vec(["[0-9]{1,3}", "([ a,\"é東]{0,4}[aé])?", "[xü]{0,2}"], 1..20),
        line_end in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        (is_trimmed, in_bytes, chunk_bytes) in (any::<bool>(), any::<bool>(), 1..200_usize),
    ) {
        let pad = |text: &str, width: usize| {
            let len = if in_bytes { text.len() } else { text.chars().count() };
            format!("{text}{}", " ".repeat(width - len))
        };
        let line = |[id, name, mark]: &[String; 3]| {
            let line = [pad(id, 3), pad(name, 14), "--".into(), pad(mark, 4)].concat();
            format!("{}{line_end}", if is_trimmed { line.trim_end() } else { &line })
        };
        let folder = Folder::new();
        let path = folder.put("a.dat", rows.iter().map(line).collect::<String>());
        let unit = if in_bytes { "bytes" } else { "characters" };
        let table = read(&path, &counting(unit, "id:3,name:14,:2,mark:4"), chunk_bytes).unwrap();
        let cell = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let expected: Vec<Row> = rows.iter().map(|row| row.iter().map(cell).collect()).collect();
        prop_assert_eq!(table.rows(), expected);
        prop_assert_eq!(&table.places[rows.len() - 1], &format!("a.dat, line {}", rows.len()));
    }
}

#[test]
fn a_file_as_it_is_really_saved_gives_the_same_rows() {
    let options = ReadOptions {
        comment: Some("#".into()),
        nulls: vec!["NA".into()],
        ..widths("id:4,name:6")
    };
    for text in [
        "0007Acmé  \n  42NA    \n",
        "\u{FEFF}0007Acmé\r\n\u{FEFF}  42\r\n\r\n\x1A",
        "ID  Name  \n0007Acmé      \n# a note\n   \n  42NA",
    ] {
        let table = read_bytes("a.json", text, &options).unwrap();
        assert_eq!(table.shown(), "id|name / 0007|Acmé /   42|∅", "{text:?}");
    }
}

#[test]
fn widths_in_bytes_are_those_of_the_files_encoding_and_are_never_guessed() {
    let utf8 = "1 éé 22\n";
    assert_refused(read_bytes("a", utf8, &widths("id:2,a:5,b:2")), &["line 1", "--width-unit"]);
    let table = read_bytes("a", utf8, &counting("bytes", "id:2,a:5,b:2"));
    assert_eq!(table.unwrap().shown(), "id|a|b / 1|éé|22");
    assert_refused(read_bytes("a", utf8, &counting("bytes", "id:3,a:6")), &["inside a character"]);

    let encoded = |label: &str, options| ReadOptions { encoding: Some(label.into()), ..options };
    let table = read_bytes("a", b"1 \xe9\xe9 22\n", &encoded("latin1", widths("id:2,a:3,b:2")));
    assert_eq!(table.unwrap().shown(), "id|a|b / 1|éé|22");
    let options = encoded("shift_jis", counting("bytes", "id:2,a:3,b:2"));
    assert_eq!(read_bytes("a", b"1 \x93\x8c 22\n", &options).unwrap().shown(), "id|a|b / 1|東|22");
}

#[test]
fn what_does_not_fit_the_widths_is_refused() {
    for (items, text, parts) in [
        ("id:2,v:2", "1 a\n2 bcd\n", &["line 2", "\"d\"", "--widths"][..]),
        ("id:2,v:2", "1 a 2 b 3 c ", &["fold"]),
        ("id:4,v:9", "v,id\na,1\n", &["not fixed-width"]),
        ("id:4,v:20", "{\"id\":1,\"v\":2}\n", &["not fixed-width"]),
        ("id:2,v", "1", &["\"v\" is not NAME:WIDTH"]),
        ("id:0", "1", &["NAME:WIDTH"]),
        ("id:1,id:1", "1", &["twice"]),
    ] {
        assert_refused(read_bytes("a.dat", text, &widths(items)), parts);
    }
    let options = ReadOptions { memory_bytes: Some(1 << 16), ..widths("id:2") };
    assert_refused(read_bytes("a.dat", "1".repeat(1 << 20), &options), &["--memory", "fold"]);
}
