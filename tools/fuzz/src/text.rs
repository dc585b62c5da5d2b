//! Delimited text, fixed-width text and JSON. An input is reading options, and then a file.

use std::fs;
use std::path::PathBuf;

use arrow_array::ArrayRef;
use fileset_tables::{Layout, ReadOptions, ReadPlan, Reader, Writer};
use fileset_values::display_value;
use serde_json::{Deserializer, Value};

use crate::Parser;
use crate::support::{Sections, scratch, seeds, texts, validate};

pub(crate) const PARSERS: &[Parser] = &[
    Parser { name: "delimited", check: delimited, seeds: delimited_seeds },
    Parser { name: "json", check: json, seeds: json_seeds },
];

/// What a reader takes from a file at first. Only later text is cut into small chunks.
const FIRST_READ_BYTES: usize = 4096;

fn delimited_seeds() -> Vec<Vec<u8>> {
    seeds(&[
        ["", "id,v\n", "1,x\n", "2,\"a,\"\"b\"\"\nc\"\r\n3,\n"],
        ["", "id\n", "1\n", "\n2\n\n"],
        ["", "id; v;\n", "1; x\n", "2; \"y\"\n"],
        ["", "", "", "sep=|\nTitle\n\nid|v|v|\n1|2|3|\n"],
        ["escape=\\\nnull=\\N", "id,v\n", "1,x\n", "2,\"a\\\"b\"\n3,\\N\n"],
        ["escape=\\\nquote=none\ndelimiter=tab", "id\tv\n", "1\tx\n", "2\ta\\\tb\\n\n"],
        ["quote='\ncomment=#", "id,v\n", "1,x\n", "# it's\n2,'a''b'\n"],
        ["reject=", "id,v\n", "1,x\n", "2\n\"3,y\n4,z\n\u{feff}id,v\n"],
        ["rejects=\nreject=", "id,v,_row,_lookup,_reason,_text\n", "1,x,1,a,miss,\n", ",,2,,,x\n"],
        ["no_header=\nencoding=latin1", "", "1,x\n", "2,é\n"],
        ["widths=id:2,:1,v:3", "id v\n", "1  x\n", "22 éé\r\n\n3\n\u{1a}"],
        ["widths=id:2,v:3\nwidth_unit=bytes\nreject=", "", "1 x\n", "2 é\n3 long\n"],
    ])
}

fn json_seeds() -> Vec<Vec<u8>> {
    seeds(&[
        ["", "{\"id\":1,\"v\":[1.5e3,null,{}]}\n{\"id\":\"\\u0077\",\"w\":true}\n"],
        ["", "[{\"id\":1},\n {\"id\":-2.50,\"v\":\"\\\"\"}]"],
        ["", "{\n  \"id\": 1\n}\n{\n  \"id\": 12345678901234567890\n}\n"],
        ["", "{\"id\":1,\"a\":{\"b\":\"x\",\"c\":{\"d\":2}}}\n"],
        ["reject=\nnull=NA", "noise\n{\"id\":\"NA\"}\n{\"id\":\n{\"id\":3}\n"],
        ["rejects=", "{\"id\":1,\"_row\":1,\"_lookup\":\"a\",\"_reason\":\"miss\"}\n"],
    ])
}

fn read_options(lines: &str) -> ReadOptions {
    let get = |name: &str| {
        lines.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
    };
    ReadOptions {
        delimiter: get("delimiter"),
        quote: get("quote"),
        escape: get("escape"),
        comment: get("comment"),
        encoding: get("encoding"),
        nulls: Vec::from_iter(get("null")),
        no_header: get("no_header").is_some(),
        widths: fileset_values::split_list(&get("widths").unwrap_or_default()),
        width_unit: get("width_unit"),
        rejects_malformed: get("reject").is_some(),
        takes_rejects: get("rejects").is_some(),
        expected_columns: vec![if get("no_header").is_some() { "column1" } else { "id" }.into()],
        threads: 1,
        ..Default::default()
    }
}

fn saved(name: &str, text: &[&[u8]]) -> PathBuf {
    fs::write(scratch(name), text.concat()).unwrap();
    scratch(name)
}

/// Each row's position and cells. Null is empty.
type Rows = Vec<(u64, Vec<String>)>;

fn read(paths: &[PathBuf], options: &ReadOptions, plan: ReadPlan) -> Option<Rows> {
    let mut rows = Vec::new();
    for chunk in Reader::open(paths, options).ok()?.chunks(plan).ok()? {
        for batch in chunk.ok()?.decode() {
            let batch = batch.ok()?;
            validate(batch.columns());
            rows.extend((0..batch.len()).map(|row| {
                let cell = |column: &ArrayRef| display_value(column, row);
                (batch.position(row), batch.columns().columns().iter().map(cell).collect())
            }));
        }
    }
    Some(rows)
}

fn whole(chunk_bytes: usize) -> ReadPlan {
    ReadPlan { columns: None, pass_to: Vec::new(), chunk_bytes }
}

/// As a probe reads for an output of this name.
fn passing(column: &str, name: &str) -> ReadPlan {
    let layout = Layout::for_output(Some(name.as_ref()), None, None).unwrap();
    ReadPlan { columns: Some(vec![column.into()]), pass_to: vec![layout], chunk_bytes: 1 << 16 }
}

fn pass_through(paths: &[PathBuf], options: &ReadOptions, name: &str) -> Option<Vec<u8>> {
    let (plan, output) = (passing(&options.expected_columns[0], name), scratch(name));
    let layout = plan.pass_to[0].clone();
    let chunks = Reader::open(paths, options).ok()?.chunks(plan).ok()?;
    let mut writer = Writer::create(Some(&output), &layout, &chunks.shape(), &[]).unwrap();
    for chunk in chunks {
        let batches = chunk.ok()?.decode().collect::<Result<Vec<_>, _>>().ok()?;
        writer.write(writer.encoder().encode(&batches).unwrap()).unwrap();
    }
    writer.finish().unwrap();
    fs::read(output).ok()
}

/// A header, a row that is repeated, and more text read the same at any chunk size. Their values
/// survive being passed through.
fn delimited(input: Sections<'_>) -> Option<()> {
    let [_, header, row, text] = *input else { return None };
    let (lines, rows) = (texts::<1>(input)?[0], FIRST_READ_BYTES / row.len().max(4));
    let (paths, options) =
        ([saved("in.csv", &[header, &row.repeat(rows), text])], read_options(lines));
    let rows = read(&paths, &options, whole(1 << 16));
    assert!(read(&paths, &options, whole(text.len() % 32 + 1)) == rows);

    let (rows, output) = rows.zip(pass_through(&paths, &options, "out.tsv"))?;
    // The csv crate drops quotes that do not enclose their field, which are kept here.
    if options.nulls.is_empty() && !input.iter().any(|it| it.contains(&b'"')) {
        let written = csv::ReaderBuilder::new().delimiter(b'\t').from_reader(&output[..]);
        let written =
            written.into_records().map(|it| it.unwrap().iter().map(String::from).collect());
        assert!(rows.into_iter().map(|(_, cells)| cells).eq(written.collect::<Vec<Vec<_>>>()));
    }
    Some(())
}

fn values(text: &[u8]) -> serde_json::Result<Vec<Value>> {
    Deserializer::from_slice(text).into_iter().collect()
}

/// Records read the same wherever they are cut, and as serde_json has them.
fn json(input: Sections<'_>) -> Option<()> {
    let ([_, text], [lines]) = (*input.first_chunk()?, texts(input)?);
    let (paths, options) = ([saved("in.json", &[text])], read_options(lines));
    let rows = read(&paths, &options, whole(64));
    let nested = read(&paths, &options, passing("a.b", "out.jsonl"));
    let output = pass_through(&paths, &options, "out.jsonl")?;
    if !lines.is_empty() || !text.is_ascii() {
        return Some(());
    }

    // A table's first file is read ahead, so only a later one is cut early.
    let padding = " ".repeat(FIRST_READ_BYTES - text.len().min(FIRST_READ_BYTES) / 2);
    let paths =
        [saved("first.json", &[b"{\"id\":0}\n"]), saved("in.json", &[padding.as_bytes(), text])];
    let cut = read(&paths, &options, ReadPlan { chunk_bytes: 1, ..passing("id", "out.jsonl") });
    assert_eq!(cut.unwrap().len(), 1 + output.iter().filter(|&&byte| byte == b'\n').count());

    // serde_json refuses NaN, huge exponents and half a surrogate pair, in input and output alike.
    let Ok(written) = values(&output) else {
        assert!(values(text).is_err());
        return None;
    };
    assert!(rows.is_none_or(|rows| rows.len() == written.len()));
    match &values(text).unwrap()[..] {
        [Value::Array(records)] => assert_eq!(&written, records),
        records => assert_eq!(written, records),
    }
    let count = |word| str::from_utf8(text).map_or(0, |text| text.matches(word).count());
    if let ([record], Some(nested)) = (&written[..], nested)
        && let Some(inner) = record["a"]["b"].as_str()
        && ["\"a\"", "\"b\"", "\\", "."].map(count) == [1, 1, 0, 0]
    {
        assert_eq!(nested[0].1, [inner]);
    }
    Some(())
}
