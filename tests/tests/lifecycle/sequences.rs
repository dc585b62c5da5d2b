//! Any short sequence of changes to a few keys equals the model.

use fileset::Fileset;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::model::{Matching, Model, POLICIES, Row, Step};

/// Changes touch the keys below this. Others only make the base too large to be merged.
const KEYS: i64 = 5;
const POINTS: i64 = 8;

fn build_beside(mut rows: Vec<Row>, other_keys: i64) -> Step {
    rows.extend((0..other_keys).map(|n| Row { key: KEYS + n, start: 0, size: 0, value: 0 }));
    Step::Build(rows)
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let row = (0..KEYS, 0..POINTS, 0..3u8, 0..1000i64);
    let row = row.prop_map(|(key, start, size, value)| Row { key, start, size, value });
    let build = (vec(row.clone(), 0..8), prop_oneof![Just(0), Just(150)]);
    let update = (vec(row.clone(), 0..5), vec(row, 0..3), any::<bool>());
    let step = prop_oneof![
        1 => build.prop_map(|(rows, ballast)| build_beside(rows, ballast)),
        6 => update.prop_map(|(upserts, deletes, whole_keys)| Step::Update { upserts, deletes, whole_keys }),
        1 => Just(Step::Compact),
        2 => Just(Step::Rollback),
    ];
    vec(step, 8..16)
}

fn holds_for(matching: Matching) {
    let at = |start| (0..KEYS).map(move |key| (key, start));
    let probes: Vec<_> = (0..=POINTS).flat_map(at).collect();
    for (seed, policy) in (0..).zip(POLICIES) {
        let model = Model { matching, policy, is_keyed: true };
        let cases = std::env::var("PROPTEST_CASES").map_or(6, |cases| cases.parse().unwrap());
        let rng_seed = RngSeed::Fixed(seed);
        let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
        let outcome = TestRunner::new(config).run(&steps(), |steps| {
            let (folder, mut history) = (crate::Place::new(), Vec::new());
            let path = folder.path().to_owned();
            model.take(build_beside(vec![], 150), &path, &mut history);
            for step in steps {
                let (old, before) =
                    (Fileset::open(&path).unwrap(), history.last().unwrap().clone());
                model.take(step, &path, &mut history);
                let (new, after) = (Fileset::open(&path).unwrap(), history.last().unwrap());
                new.verify(&Default::default()).unwrap();
                model.check(&new, after, &probes);
                model.check_diff((&old, &before), (&new, after));
            }
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{policy}: {failure}"));
    }
}

#[test]
fn plain_keys_equal_the_model() {
    holds_for(Matching::Key);
}

#[test]
fn ranges_equal_the_model() {
    holds_for(Matching::Range);
}

#[test]
fn as_of_rows_equal_the_model() {
    holds_for(Matching::AsOf);
}

#[test]
fn networks_equal_the_model() {
    holds_for(Matching::Network);
}
