use std::io::{Cursor, Write};

use fileset_tables::ReadOptions;

use crate::support::*;

/// A cell is text, `STYLE#NUMBER`, a formula as `=RESULT`, or `~RANGE` for a blank under a merged
/// range. The styles are: general, `00000`, date, date and time, time.
fn workbook(sheets: &[(&str, &[&[&str]])]) -> Vec<u8> {
    const OFFICE: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut put = |name: &str, xml: &str| {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let (mut list, mut links) = (String::new(), String::new());
    for (id, (name, rows)) in sheets.iter().enumerate() {
        list += &format!(r#"<sheet name="{name}" r:id="s{id}"/>"#);
        links += &format!(
            r#"<Relationship Id="s{id}" Type="{OFFICE}/worksheet" Target="worksheets/{id}.xml"/>"#
        );
        let (mut data, mut merges) = (String::new(), String::new());
        for (row, cells) in (1..).zip(*rows) {
            let cells = ('A'..).zip(*cells).map(|(column, cell)| match cell.split_once('#') {
                Some((style, number)) => {
                    format!(r#"<c r="{column}{row}" s="{style}"><v>{number}</v></c>"#)
                }
                None if let Some(result) = cell.strip_prefix('=') => {
                    format!(r#"<c r="{column}{row}"><f>1+1</f><v>{result}</v></c>"#)
                }
                None if let Some(range) = cell.strip_prefix('~') => {
                    merges += &format!(r#"<mergeCell ref="{range}"/>"#);
                    format!(r#"<c r="{column}{row}"/>"#)
                }
                None => format!(r#"<c r="{column}{row}" t="inlineStr"><is><t>{cell}</t></is></c>"#),
            });
            data += &format!(r#"<row r="{row}">{}</row>"#, cells.collect::<String>());
        }
        put(
            &format!("xl/worksheets/{id}.xml"),
            &format!(
                "<worksheet><sheetData>{data}</sheetData><mergeCells>{merges}</mergeCells></worksheet>"
            ),
        );
    }
    let root = format!(
        r#"<Relationship Id="w" Type="{OFFICE}/officeDocument" Target="xl/workbook.xml"/>"#
    );
    put("_rels/.rels", &format!("<Relationships>{root}</Relationships>"));
    put(
        "xl/workbook.xml",
        &format!(r#"<workbook xmlns:r="{OFFICE}"><sheets>{list}</sheets></workbook>"#),
    );
    put("xl/_rels/workbook.xml.rels", &format!("<Relationships>{links}</Relationships>"));
    let styles = [0, 164, 14, 22, 21].map(|id| format!(r#"<xf numFmtId="{id}"/>"#)).concat();
    let formats = r#"<numFmts><numFmt numFmtId="164" formatCode="00000"/></numFmts>"#;
    put("xl/styles.xml", &format!("<styleSheet>{formats}<cellXfs>{styles}</cellXfs></styleSheet>"));
    zip.finish().unwrap().into_inner()
}

#[test]
fn whole_numbers_and_dates_read_as_shown() {
    let bytes = workbook(&[(
        "Data",
        &[
            &["", "Customers"],
            &[],
            &["", "id", "v"],
            &["", "0#42", "a,\nb"],
            &["", "1#42", "0#1.5"],
            &["", "0#1.23456789012E+14"],
            &["", "2#45351", "3#45351.5"],
            &["", "3#45351", "4#0.75"],
        ],
    )]);
    let table = read_bytes("in.XLSX", bytes, &keyed("id")).unwrap();
    assert_eq!(
        table.shown(),
        "id|v / 42|a,\nb / 00042|1.5 / 123456789012000|∅ / 2024-02-29|2024-02-29 12:00:00 / \
         2024-02-29 00:00:00|18:00:00"
    );
    assert_eq!(table.places[..2], ["in.XLSX, row 4", "in.XLSX, row 5"]);
}

#[test]
fn the_sheet_is_the_first_with_the_key_unless_one_is_named() {
    let bytes = workbook(&[
        ("Notes", &[&["read me"]]),
        ("A", &[&["id"], &["a"]]),
        ("B", &[&["id"], &["b"]]),
    ]);
    let with = |sheet: Option<&str>| {
        read_bytes("in.xlsx", &bytes, &ReadOptions { sheet: sheet.map(Into::into), ..keyed("id") })
    };
    let table = with(None).unwrap();
    assert_eq!(table.shown(), "id / a");
    assert!(table.notes[0].contains("--sheet"));
    assert_eq!(with(Some("b")).unwrap().shown(), "id / b");
    assert_eq!(with(Some("3")).unwrap().shown(), "id / b");
    assert_refused(with(Some("C")), &["--sheet", "Notes"]);
    assert_refused(
        read_bytes("in.xlsx", &bytes[..bytes.len() / 2], &keyed("id")),
        &["in.xlsx", "workbook"],
    );
}

fn sheet(rows: &[&[&str]]) -> Result<Table, fileset_tables::Error> {
    read_bytes("in.xlsx", workbook(&[("Data", rows)]), &keyed("id"))
}

#[test]
fn every_cell_of_a_merged_range_has_its_value() {
    let table = sheet(&[
        &["Regions", "~A1:C1"],
        &["id", "a", "b"],
        &["1", "north", "x"],
        &["2", "~B3:B4", "y"],
        &["3", "closed", "~B5:C6"],
        &["4"],
        &["5", "tall", "z"],
        &["~A7:A8", "~B7:B8", "~C7:C8"],
        &["6"],
    ]);
    assert_eq!(
        table.unwrap().shown(),
        "id|a|b / 1|north|x / 2|north|y / 3|closed|closed / 4|closed|closed / 5|tall|z / 6|∅|∅"
    );
    let two_rows = sheet(&[&["id", "2024", "~B1:C1"], &["~A1:A2", "Jan", "Feb"], &["1", "a", "b"]]);
    assert!(two_rows.unwrap().notes[0].contains("merged heading in A1"));
}

#[test]
fn a_formula_gives_its_saved_result_and_is_refused_without_one() {
    let table = sheet(&[&["="], &["id", "v"], &["1", "=2"]]);
    assert_eq!(table.unwrap().shown(), "id|v / 1|2");
    assert_refused(sheet(&[&["id", "v"], &["1", "=2"], &["2", "="]]), &["row 3", "formula in B3"]);
}

#[test]
fn digits_past_the_fifteenth_are_never_trusted_in_silence() {
    let table = sheet(&[
        &["id", "v"],
        &["0#999999999999999", "0#0.30000000000000004"],
        &["0#4111111111111111", "0#0.3333333333333333"],
        &["0#2.9999999999999996", "0#1.23456789012345E+18"],
        &["0#1E+18"],
    ]);
    let table = table.unwrap();
    assert_eq!(
        table.shown(),
        "id|v / 999999999999999|0.3 / 4111111111111111|0.3333333333333333 / 3|1234567890123450000 \
         / 1000000000000000000|∅"
    );
    assert!(table.notes[0].contains("B4 has more than the 15 digits"), "{:?}", table.notes);
    for cut in ["0#4111111111111110", "0#1234567890123456789"] {
        assert_refused(
            sheet(&[&["", "v", "id"], &["", "a", cut]]),
            &["C2", "15 digits", "as text"],
        );
    }
}

#[test]
fn a_cell_beyond_its_share_of_memory_is_refused() {
    let bytes = workbook(&[("Data", &[&["id"], &[&"x".repeat(2 << 20)]])]);
    let options = ReadOptions { memory_bytes: Some(4 << 20), ..keyed("id") };
    assert_refused(read_bytes("in.xlsx", bytes, &options), &["a cell in", "--memory"]);
}
