//! `diff` reports whenever two filesets could answer differently.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use fileset::{BuildOptions, Fileset, Resources};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{numbered, with_fileset};

#[test]
fn settings_and_columns_count_even_when_the_rows_are_equal() {
    const ROWS: &str = "k,a,b,c\n1,1,5,5\n";
    for (old, rows, new, note) in [
        ("--key k", ROWS, "--key k --on-duplicate all", "--on-duplicate was \"error\""),
        ("--key k", ROWS, "--key a", "--key was \"k:text\" and is \"a:text\""),
        ("--key k", ROWS, "--key k --timezone UTC", "--timezone was not set"),
        ("--key k", ROWS, "--key k --type a:int", "\"a\" was Utf8 and is Int64"),
        ("--key k", "k,b,a,c\n1,5,1,5\n", "--key k", "another order"),
        ("--key k", "k,A,b,c\n1,1,5,5\n", "--key k", "\"a\" is now \"A\""),
        ("--range a:int,b", ROWS, "--range a:int,b --range-end inclusive", "--range-end was"),
        ("--range a:int,b", ROWS, "--range a:int,c", "--range was"),
        ("--range a:int,b", ROWS, "--as-of a:int", "--as-of was not set"),
    ] {
        let sandbox = with_fileset(ROWS, old);
        sandbox.write("new.csv", rows).ok(&format!("fileset build new.csv -o new.fs {new}"));
        sandbox.says("fileset diff ref.fs new.fs", 1, &["0 differences", note]);
        sandbox.ok("fileset diff new.fs new.fs");
    }
}

#[test]
fn equal_text_that_was_read_as_other_dates_is_a_change() {
    let flags = "--range from:date,to --date-format";
    let sandbox = with_fileset("from,to\n01/01/2024,02/03/2024\n", &format!("{flags} %d/%m/%Y"));
    sandbox.ok(&format!("fileset build ref.csv -o new.fs {flags} %m/%d/%Y"));
    let found = sandbox.says("fileset diff ref.fs new.fs", 1, &[]).stdout;
    assert_eq!(found, "from,_change\n01/01/2024,changed\n");
}

#[test]
fn a_reader_that_leaves_early_does_not_change_the_status() {
    let sandbox = with_fileset(&numbered(50_000, "old"), "--key k");
    sandbox.write("new.csv", numbered(50_000, "new")).ok("fileset build new.csv -o new.fs --key k");
    for format in ["csv", "parquet", "arrows"] {
        for (new, status) in [("new.fs", 1), ("ref.fs", 0)] {
            sandbox.says(
                &format!("fileset diff ref.fs {new} --format {format} | true"),
                status,
                &[],
            );
        }
    }
}

/// Each range is its start, its length, its rank and its own number.
fn built(ranges: &[[i64; 4]], policy: &str) -> (Fileset, crate::Place) {
    let column = |value: fn(&[i64; 4]) -> i64| {
        Arc::new(Int64Array::from_iter_values(ranges.iter().map(value))) as ArrayRef
    };
    let rows = RecordBatch::try_from_iter([
        ("from", column(|it| it[0])),
        ("to", column(|it| it[0] + it[1])),
        ("rank", column(|it| it[2])),
        ("n", column(|it| it[3])),
    ]);
    let (mut options, folder) = (BuildOptions::default(), crate::Place::new());
    (options.keys.range, options.keys.on_duplicate) = (vec!["from,to".into()], Some(policy.into()));
    fileset::build(rows.unwrap(), folder.path(), &options).unwrap();
    (Fileset::open(folder.path()).unwrap(), folder)
}

proptest! {
    #![proptest_config(Config {
        cases: 100, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn a_new_order_counts_where_it_changes_an_answer(
        sizes in prop::collection::vec((0..5_i64, 0..2_i64), 5),
        order in Just(vec![0, 1, 2, 3, 4]).prop_shuffle(),
        policy in prop::sample::select(&["first", "last", "all", "max:rank"]),
    ) {
        let old: Vec<_> = (0..).zip(sizes).map(|(n, (size, rank))| [2 * n, size, rank, n]).collect();
        let new: Vec<_> = order.into_iter().map(|at: usize| old[at]).collect();
        let ((old, _old), (new, _new)) = (built(&old, policy), built(&new, policy));
        let answer = |fileset: &Fileset, at: i64| fileset.get_batch(&[], Some(at.into())).unwrap();
        // No point has more than two ranges, so every overlap shows in an answer.
        let differ = (0..14).any(|at| answer(&old, at) != answer(&new, at));
        let reported = old.diff(&new, &Resources::default()).unwrap().keys.count() > 0;
        prop_assert_eq!(reported, differ);
    }
}
