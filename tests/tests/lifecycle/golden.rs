//! The filesets in formats/golden, which are read and never written again.

use std::fs;
use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use fileset::text::display_value;
use fileset::{Fileset, Resources, Value};
use fileset_tests::{Sandbox, sandbox};

use crate::{kept, rows};

pub(crate) const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../formats/golden");

fn numbers(batch: &RecordBatch) -> Vec<i32> {
    let numbers = arrow_cast::cast(&batch["n"], &DataType::Int32).unwrap();
    numbers.as_primitive::<Int32Type>().values().to_vec()
}

/// Each row's values as text, in the order of the column `n`.
fn cells(batches: impl Iterator<Item = RecordBatch>) -> Vec<(i32, Vec<Option<String>>)> {
    let mut rows = Vec::new();
    for batch in batches {
        let nulls: Vec<_> = batch.columns().iter().map(|column| column.logical_nulls()).collect();
        for (row, number) in numbers(&batch).into_iter().enumerate() {
            let values = batch.columns().iter().zip(&nulls).map(|(column, nulls)| {
                let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
                is_valid.then(|| display_value(column, row))
            });
            rows.push((number, values.collect()));
        }
    }
    rows.sort();
    rows
}

/// What one generation of a golden fileset holds.
pub(crate) struct Case {
    /// The fileset's folder.
    pub(crate) fileset: PathBuf,
    pub(crate) generation: u64,
    rows: PathBuf,
}

impl Case {
    /// Those of one format, in order.
    pub(crate) fn all(version: u32) -> Vec<Self> {
        let folder = Path::new(GOLDEN).join(version.to_string());
        let paths = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        let case = |rows: PathBuf| {
            let (name, generation) = rows.file_stem()?.to_str()?.split_once('@')?;
            let (fileset, generation) =
                (folder.join(format!("{name}.fs")), generation.parse().ok()?);
            (rows.extension()? != "json").then_some(Self { fileset, generation, rows })
        };
        let mut cases: Vec<_> = paths.filter_map(case).collect();
        cases.sort_by(|left, right| left.rows.cmp(&right.rows));
        assert!(cases.len() >= [114, 120][version as usize - 1], "only {} were found", cases.len());
        cases
    }

    /// Checks that a fileset has these rows and answers these lookups.
    pub(crate) fn check(&self, fileset: &Fileset) {
        let name = self.rows.display();
        let source = fs::File::open(&self.rows).unwrap();
        let source = arrow_ipc::reader::FileReader::try_new(source, None).unwrap();
        assert_eq!(fileset.schema().fields().len(), source.schema().fields().len());
        for (found, expected) in fileset.schema().fields().iter().zip(source.schema().fields()) {
            assert_eq!((found.name(), found.data_type()), (expected.name(), expected.data_type()));
        }
        let scanned = fileset.scan(&Resources::default()).unwrap().map(Result::unwrap);
        assert_eq!(cells(scanned), cells(source.map(Result::unwrap)), "{name}");

        let lookups = fs::read(self.rows.with_extension("json")).unwrap();
        for lookup in serde_json::from_slice::<Vec<serde_json::Value>>(&lookups).unwrap() {
            let key = lookup["key"].as_array().unwrap().iter();
            let key: Vec<_> = key.map(|part| Value::Text(part.as_str().unwrap())).collect();
            let found = fileset.get_batch(&key, lookup["at"].as_str().map(Value::Text)).unwrap();
            assert_eq!(serde_json::json!(numbers(&found)), lookup["rows"], "{name}: {lookup}");
        }
    }
}

/// Opens one generation.
pub(crate) fn pinned(fileset: &Path, generation: u64) -> fileset::Result<Fileset> {
    Fileset::open(format!("{}@{generation}", fileset.display()))
}

#[test]
fn every_golden_fileset_has_its_rows_and_answers_its_lookups() {
    for version in 1..=2 {
        for case in Case::all(version) {
            let fileset = pinned(&case.fileset, case.generation).unwrap();
            assert_eq!(fileset.info().unwrap().format_version, version);
            fileset.verify(&Resources::default()).unwrap();
            case.check(&fileset);
        }
    }
}

/// A sandbox with a copy of a golden fileset, named as `VERSION/NAME`, in `ref.fs`.
pub(crate) fn with_golden(name: &str) -> Sandbox {
    let sandbox = sandbox!();
    sandbox.ok(&format!("cp -r '{GOLDEN}/{name}.fs' ref.fs"));
    sandbox
}

#[test]
fn new_rows_rank_rightly_against_those_of_a_golden_fileset() {
    let sandbox = with_golden("1/overlaps-max");
    sandbox.write("new.csv", "k,lo,hi,rank,n\na,4,7,2,5\na,1,4,10,6\n");
    sandbox.ok("fileset update ref.fs new.csv");
    let found = sandbox.ok("for at in 2 6; do fileset get ref.fs a --at $at | tail -1; done");
    assert_eq!(found, "a,1,4,10,6\na,5,9,3,1\n");
}

#[test]
fn an_update_keeps_to_a_golden_filesets_marks_and_generations() {
    // The first has the mark 200. In the second, the row at 900 came from elsewhere, and sets none.
    for (name, mark, older_status, generations) in [("since", 200, 1, 4), ("unmixed", 99, 0, 2)] {
        let sandbox = with_golden(&format!("1/{name}"));
        sandbox.write("new.csv", format!("k,at,n\n500,{},0\n501,{mark},0\n", mark - 1));
        sandbox.ok("fileset update ref.fs new.csv --since at; fileset get ref.fs 501");
        sandbox.says("fileset get ref.fs 500", older_status, &[]);
        assert_eq!(kept(&sandbox).len(), generations);
    }
}

#[test]
fn an_update_reads_as_a_golden_filesets_build_did() {
    let sandbox = with_golden("1/read-options");
    sandbox.write("new.csv", "k;day;price;at;note;n\n\u{e9};04/03/2024;1,250;04/03/2024;NA;1\n");
    let found = sandbox.ok("fileset update ref.fs new.csv; fileset get ref.fs \u{e9} | tail -1");
    assert_eq!(found, "\u{e9},2024-03-04,1.25,2024-03-04T00:00:00+01:00,,1\n");
}

#[test]
fn a_newer_format_version_is_refused_by_name_and_left_alone() {
    let sandbox = sandbox!();
    sandbox.ok(&format!("cp -r '{GOLDEN}/1/key-bool.fs' ref.fs; touch ref.fs/fileset.lock"));
    let sound = sandbox.read("ref.fs/fileset.current");
    let lines = "fileset 3\nsomething new\n";
    let checksum = fileset_format::hash_key(lines.as_bytes());
    sandbox.write("ref.fs/fileset.current", format!("{lines}checksum {checksum:016x}\n"));
    sandbox.write("in.csv", "k,n\ntrue,1\n");
    let files = sandbox.list("ref.fs");
    for command in [
        "info ref.fs",
        "verify ref.fs",
        "get ref.fs true",
        "probe ref.fs in.csv",
        "update ref.fs in.csv",
        "compact ref.fs",
        "rollback ref.fs",
        "build in.csv -o ref.fs --key k",
    ] {
        sandbox.says(&format!("fileset {command}"), 2, &["format version 3", "up to version 2"]);
        assert_eq!(sandbox.list("ref.fs"), files);
    }
    assert_eq!(rows(sandbox.write("ref.fs/fileset.current", sound), "ref.fs"), "true,0");
}
