//! Values mean the same by whatever way they come.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, FixedSizeBinaryArray, Int8Array, Int64Array, RecordBatch, StringArray,
};
use arrow_schema::{Field, Schema};
use fileset::{Lookup, RunOptions, Stage};
use fileset_tests::Sandbox;

use super::with_reference;

fn write_arrow(sandbox: &Sandbox, name: &str, batch: &RecordBatch) {
    let mut writer = arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(batch).unwrap();
    sandbox.write(name, writer.into_inner().unwrap());
}

fn stage(sandbox: &Sandbox, name: &str) -> Stage {
    Stage::open(vec![Lookup::new(&*sandbox.path(name), Default::default())], RunOptions::default())
        .unwrap()
}

#[test]
fn a_json_fraction_finds_its_text_key_whatever_the_output() {
    let sandbox = with_reference();
    sandbox
        .write("versions.csv", "v,name\n1.1,old\n1.10,new\n")
        .write("in.jsonl", "{\"v\":1.10}\n");
    for format in ["csv", "parquet", "arrow"] {
        let found = sandbox.ok(&format!(
            "fileset probe versions.csv in.jsonl --on v -o out.{format}
            fileset build out.{format} -o out.fs --key v; fileset dump out.fs"
        ));
        assert_eq!(found, "v,name\n1.10,new\n", "{format}");
    }
}

#[test]
fn json_numbers_keep_their_spelling_in_a_column_of_text() {
    let sandbox = with_reference();
    let record = "{\"id\":1.10,\"s\":1e3}\n";
    sandbox
        .write("all.jsonl", format!("{{\"id\":\"A\",\"s\":\"a\"}}\n{record}"))
        .write("one.jsonl", record);
    for source in ["all.jsonl", "one.jsonl --type id:text,s:text"] {
        let built =
            sandbox.ok(&format!("fileset build {source} -o j.fs --key id; fileset dump j.fs"));
        assert!(built.contains("1.10,1e3\n"), "{built}");
        let updated = sandbox.ok("fileset update j.fs one.jsonl; fileset dump j.fs");
        assert_eq!(updated.len(), built.len(), "{updated}");
        assert!(updated.contains("1.10,1e3\n"), "{updated}");
    }
    assert_eq!(sandbox.ok("fileset diff j.fs one.jsonl --format jsonl"), "");
}

#[test]
fn rejects_of_another_format_get_their_types_back() {
    let sandbox = with_reference();
    let record = r#"{"id":9,"n":5.10,"s":"5","q":"a,\"\",b","e":"","o":{"a":1},"t":true"#;
    sandbox.write("in.jsonl", format!("{record}}}\n")).write("few.jsonl", "{\"id\":1}\n");
    let columns: [(&str, ArrayRef); 2] = [
        ("id", Arc::new(Int64Array::from(vec![9, 9]))),
        ("b", Arc::new(BinaryArray::from_vec(vec![b"\xab", b""]))),
    ];
    write_arrow(&sandbox, "in.arrows", &RecordBatch::try_from_iter(columns).unwrap());
    let cases = [("in.jsonl", "j.csv"), ("in.arrows", "a.csv"), ("in.arrows", "a.jsonl")];
    for (input, rejects) in cases {
        sandbox.ok(&format!("fileset probe r.fs {input} --rejects {rejects} -o out.csv"));
    }
    sandbox.ok("printf 'id,v\\n9,z\\n' | fileset update r.fs");
    for (input, rejects) in cases {
        let probe =
            |inputs: &str| sandbox.ok(&format!("fileset probe r.fs {inputs} --format jsonl"));
        assert_eq!(probe(&format!("{input} {rejects}")), probe(input).repeat(2), "{rejects}");
    }
    sandbox.says("fileset probe r.fs few.jsonl j.csv", 2, &["\"n\"", "format of their input"]);
}

#[test]
fn rejects_in_memory_lose_their_added_columns() {
    let sandbox = with_reference();
    let text = |value: &str| -> ArrayRef { Arc::new(StringArray::from(vec![value])) };
    let columns = ["id", "_row", "_lookup", "_reason"].map(|name| (name, text("1")));
    let rows = stage(&sandbox, "r.fs").probe_batch(&RecordBatch::try_from_iter(columns).unwrap());
    let rows = rows.unwrap();
    assert_eq!(rows.columns(), [text("1"), text("a")]);
    assert_eq!(rows.schema().field(1).name(), "v");
}

#[test]
fn extension_types_are_read_as_what_they_stand_for() {
    let sandbox = with_reference();
    sandbox.write("k.csv", "b,h,v\ntrue,-7,yes\n");
    sandbox.ok("fileset build k.csv -o k.fs --key b:bool,h:int");
    let batch = |huge: i128| {
        let columns: Vec<ArrayRef> = vec![
            Arc::new(Int8Array::from(vec![2])),
            Arc::new(FixedSizeBinaryArray::try_from_iter([huge.to_le_bytes()].iter()).unwrap()),
        ];
        let field = |at: usize, name: &str, extension: &str, metadata: &str| {
            Field::new(name, columns[at].data_type().clone(), true).with_metadata(HashMap::from([
                ("ARROW:extension:name".to_owned(), extension.to_owned()),
                ("ARROW:extension:metadata".to_owned(), metadata.to_owned()),
            ]))
        };
        let opaque = r#"{"type_name":"hugeint","vendor_name":"DuckDB"}"#;
        let fields = vec![field(0, "b", "arrow.bool8", ""), field(1, "h", "arrow.opaque", opaque)];
        RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).unwrap()
    };
    write_arrow(&sandbox, "in.arrows", &batch(-7));
    assert_eq!(sandbox.ok("fileset probe k.fs in.arrows --format csv"), "b,h,v\ntrue,-7,yes\n");
    let (stage, keys) = (stage(&sandbox, "k.fs"), batch(-7));
    assert_eq!(stage.probe_batch(&keys).unwrap().column(2).null_count(), 0);
    let bound = stage.bind(&["b".into(), "h".into()], keys.schema()).unwrap();
    assert_eq!(bound.run(&keys).unwrap().hits, 1);
    write_arrow(&sandbox, "in.arrows", &batch(i128::MAX));
    sandbox.says("fileset probe k.fs in.arrows -o out.csv", 2, &["38 digits", "VARCHAR"]);
}

#[test]
fn a_value_too_wide_for_a_diff_names_the_rebuild_that_would_hold_it() {
    let sandbox = with_reference();
    sandbox.write("old.csv", "id,p\n1,1.5\n").write("new.csv", "id,p\n1,1.55\n");
    let diff =
        "fileset build old.csv -o o.fs --key id --type 'p:decimal(9,N)'; fileset diff o.fs new.csv";
    sandbox.says(&diff.replace('N', "1"), 1, &["line 2", "--type COLUMN:", "build OLD again"]);
    assert_eq!(sandbox.says(&diff.replace('N', "2"), 1, &[]).stdout, "id,_change\n1,changed\n");
}

#[test]
fn a_reference_that_cannot_be_read_names_the_option_that_reaches_it() {
    let sandbox = with_reference();
    sandbox.write("old.csv", b"id,name\n1,M\xfcller\n");
    let probe = "fileset probe old.csv ref.csv --on id";
    sandbox.says(probe, 2, &["old.csv, line 2", "--reference-option encoding="]);
    assert!(sandbox.ok(&format!("{probe} --reference-option encoding=latin1")).contains("Müller"));
}
