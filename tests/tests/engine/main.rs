//! The engine, through the library, against plain models.

mod allocation;
mod collisions;
mod damage;
mod decoded;
mod equality;
mod spans;
mod spilling;
mod types;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_select::concat::concat_batches;
use fileset::text::display_value;
use fileset::{BuildOptions, Fileset, Lookup, Options, Resources, Stage};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use tempfile::TempDir;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

fn named<T: Options>(options: Value) -> T {
    T::from_named(options.as_object().unwrap().clone()).unwrap()
}

fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))
        .unwrap()
}

fn try_build(source: &RecordBatch, options: Value) -> fileset::Result<(Fileset, TempDir)> {
    let folder = TempDir::new().unwrap();
    fileset::build(source.clone(), folder.path(), &named::<BuildOptions>(options))?;
    Ok((Fileset::open(folder.path())?, folder))
}

fn scan(fileset: &Fileset) -> fileset::Result<RecordBatch> {
    let batches = fileset.scan(&Resources::default())?.collect::<Result<Vec<_>, _>>()?;
    Ok(concat_batches(&fileset.schema(), &batches)?)
}

/// Probes with each way of paging forced in turn, and checks that it was taken and changed nothing.
fn probe_every_way(fileset: &Fileset, options: Value, input: &RecordBatch) -> RecordBatch {
    let chosen = fileset.stage(named(options.clone())).unwrap().probe_batch(input).unwrap();
    // So many rows make a run decode a small reference.
    const TIMES: usize = 8;
    let repeated = |rows: &RecordBatch| concat_batches(rows.schema_ref(), [rows; TIMES]).unwrap();
    let stage = fileset.stage(named(options.clone())).unwrap();
    assert!(stage.probe_batch(&repeated(input)).unwrap() == repeated(&chosen), "decoded");
    for way in ["resident", "whole", "advised", "swept"] {
        let lookup = Lookup::new(fileset.clone(), named(options.clone()));
        let stage = Stage::open(vec![lookup], named(serde_json::json!({ "paging": way }))).unwrap();
        let mut probed = stage.probe(input.clone()).unwrap();
        let batches: Vec<_> = probed.by_ref().map(Result::unwrap).collect();
        assert!(concat_batches(chosen.schema_ref(), &batches).unwrap() == chosen, "{way}");
        let stats = &probed.stats().lookups[0];
        assert!(stats.hits == 0 || stats.paging.to_string() == way, "{way}: {stats:?}");
    }
    chosen
}

/// A column of whole numbers, of any type.
fn numbers(batch: &RecordBatch, name: &str) -> Vec<Option<usize>> {
    let column = batch.column_by_name(name).unwrap();
    (0..column.len()).map(|row| display_value(column, row).parse().ok()).collect()
}

/// Which of a key's candidates, each a source row and its rank, a policy chooses.
fn choose(policy: &str, candidates: Vec<(usize, Option<i32>)>) -> Vec<usize> {
    let rows = candidates.iter().map(|(row, _)| *row);
    let best = |sign: i32| {
        let order =
            |(row, rank): &&(usize, Option<i32>)| (rank.is_none(), rank.map(|it| it * sign), *row);
        candidates.iter().min_by_key(order).map(|(row, _)| *row).into_iter().collect()
    };
    match policy {
        "first" | "error" => rows.take(1).collect(),
        "last" => rows.rev().take(1).collect(),
        "all" => rows.collect(),
        "min:rank" => best(1),
        "max:rank" => best(-1),
        other => panic!("no policy {other}"),
    }
}

const POLICIES: [&str; 6] = ["error", "first", "last", "all", "min:rank", "max:rank"];

/// The pairs of input row and source row that a left join gives.
fn left_join(
    inputs: usize,
    matches: impl Fn(usize) -> Vec<usize>,
) -> Vec<(Option<usize>, Option<usize>)> {
    let pairs = |input| match matches(input) {
        none if none.is_empty() => vec![(Some(input), None)],
        some => some.into_iter().map(|row| (Some(input), Some(row))).collect(),
    };
    (0..inputs).flat_map(pairs).collect()
}

fn pairs(output: &RecordBatch) -> Vec<(Option<usize>, Option<usize>)> {
    numbers(output, "n").into_iter().zip(numbers(output, "row")).collect()
}

fn counting(rows: usize) -> ArrayRef {
    std::sync::Arc::new(arrow_array::Int64Array::from_iter_values(0..rows as i64))
}
