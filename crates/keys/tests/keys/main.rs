//! Keys, points and ranks, against their specified bytes and independent oracles.

mod equality;
mod order;
mod specs;
mod times;

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use fileset_keys::{KeyPart, KeySpec};
use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 1000,
        ..Config::default()
    }
}

fn part(spec: &str) -> KeyPart {
    let KeySpec { name, key_type, exact, nocase } = spec.parse().unwrap();
    KeyPart { name, key_type: key_type.unwrap(), exact, nocase, zoned: false }
}

fn texts<S: AsRef<str>>(values: &[S]) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}
