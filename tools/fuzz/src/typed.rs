//! Avro's blocks, Parquet's footers and page headers, Arrow's messages, and a workbook's cells.

use std::fs;
use std::io::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringViewArray};
use arrow_schema::Schema;
use fileset::Output;
use fileset_tables::{ReadOptions, ReadPlan, Reader};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::Parser;
use crate::support::{Sections, join, sample_rows, scratch, seeds, texts, validate};

pub(crate) const PARSERS: &[Parser] = &[
    Parser { name: "file", check: file, seeds: file_seeds },
    Parser { name: "sheet", check: sheet, seeds: || seeds(&[["00000", SHEET]]) },
];

/// A few bytes may stand for any number of rows.
const MOST_ROWS: usize = 10_000;

fn file_seeds() -> Vec<Vec<u8>> {
    let (rows, mut seeds) = (sample_rows(), vec![avro("null", false), avro("deflate", true)]);
    let views =
        StringViewArray::from_iter_values((0..24).map(|id| format!("customer number {id}")));
    let ids = Arc::new(Int64Array::from_iter_values(0..24)) as ArrayRef;
    let long = RecordBatch::try_from_iter([("id", ids), ("name", Arc::new(views))]).unwrap();
    let notes = [
        ("pandas", r#"{"index_columns":[{"name":"n","start":1,"stop":7,"step":1}],"columns":[]}"#),
        ("geo", r#"{"primary_column":"bytes","columns":{"bytes":{"encoding":"WKB"}}}"#),
        ("org.apache.spark.version", "2.4.8"),
    ];
    let noted = rows.project(&[6, 7, 8]).unwrap();
    let mut schema = Schema::new(noted.schema().fields().clone());
    schema.metadata.extend(notes);
    let noted = noted.with_schema(schema.into()).unwrap();
    for rows in [rows.project(&[0, 1, 2]).unwrap(), rows.project(&[3, 4, 5]).unwrap(), noted, long]
    {
        for name in ["seed.parquet", "seed.arrow", "seed.arrows"] {
            Output::file(scratch(name)).write(rows.schema(), [Ok(rows.clone())]).unwrap();
            seeds.push(fs::read(scratch(name)).unwrap());
        }
    }
    seeds
}

/// Two blocks of two rows.
fn avro(codec: &str, is_deflated: bool) -> Vec<u8> {
    const MARKER: &[u8] = b"0123456789abcdef";
    const SCHEMA: &str = r#"{"type":"record","name":"r","fields":[{"name":"id","type":"long"},
        {"name":"v","type":["null","string"]}]}"#;
    let counted = |bytes: &[u8]| match 2 * bytes.len() {
        short @ ..128 => [&[short as u8], bytes].concat(),
        long => [&[long as u8 | 128, (long >> 7) as u8], bytes].concat(),
    };
    let notes = ["avro.schema", SCHEMA, "avro.codec", codec].map(|it| counted(it.as_bytes()));
    // Deflate's header for six bytes that are stored as they are.
    let header: &[u8] = if is_deflated { b"\x01\x06\0\xf9\xff" } else { b"" };
    let block =
        [b"\x04", &counted(&[header, b"\x02\x02\x02x\x04\0"].concat())[..], MARKER].concat();
    [b"Obj\x01\x04", &notes.concat()[..], b"\0", MARKER, &block, &block].concat()
}

fn count_rows(name: &str, memory_bytes: usize, chunk_bytes: usize) -> Option<usize> {
    let options =
        ReadOptions { memory_bytes: Some(memory_bytes), threads: 1, ..Default::default() };
    let reader = Reader::open(&[scratch(name)], &options).ok()?;
    let mut rows = 0;
    for chunk in reader.chunks(ReadPlan { columns: None, pass_to: Vec::new(), chunk_bytes }).ok()? {
        for batch in chunk.ok()?.decode() {
            let batch = batch.ok()?;
            rows = Some(rows + batch.len()).filter(|&rows| rows <= MOST_ROWS)?;
            validate(batch.columns());
        }
    }
    Some(rows)
}

/// The input is a file. It gives sound arrays or an error, and as many rows in small pieces as it does whole.
fn file(input: Sections<'_>) -> Option<()> {
    fs::write(scratch("in.arrows"), join(input)).unwrap();
    let (whole, pieces) =
        (count_rows("in.arrows", 16 << 20, 1 << 16), count_rows("in.arrows", 1 << 10, 64));
    assert_eq!(whole?, pieces?);
    Some(())
}

const SHEET: &str = r#"<sheetData><row r="1"><c r="A1" t="str"><v>id</v></c><c r="B1" t="str"><v>v</v></c></row>
<row r="2"><c r="A2" s="1"><v>42</v></c><c r="B2" s="2"><f>1+1</f><v>45351.5</v></c></row>
<row r="3"><c r="A3"><v>1.5E+3</v></c></row></sheetData><mergeCells><mergeCell ref="B2:B3"/></mergeCells>"#;

/// A number format and a sheet's XML, which are read as a workbook.
fn sheet(input: Sections<'_>) -> Option<()> {
    const OFFICE: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let [format, sheet] = texts(input)?;
    let link = |kind, target| {
        format!(
            r#"<Relationships><Relationship Id="a" Type="{OFFICE}/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let book = format!(
        r#"<workbook xmlns:r="{OFFICE}"><sheets><sheet name="a" r:id="a"/></sheets></workbook>"#
    );
    let styles = format!(
        r#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="{format}"/></numFmts>
        <cellXfs><xf numFmtId="0"/><xf numFmtId="164"/><xf numFmtId="22"/></cellXfs></styleSheet>"#
    );
    let mut zip = ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, xml) in [
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/a.xml")),
        ("xl/workbook.xml", book),
        ("xl/styles.xml", styles),
        ("xl/worksheets/a.xml", format!("<worksheet>{sheet}</worksheet>")),
    ] {
        let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        zip.start_file(name, stored).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    }
    fs::write(scratch("in.xlsx"), zip.finish().unwrap().into_inner()).unwrap();
    count_rows("in.xlsx", 16 << 20, 1 << 16).map(drop)
}
