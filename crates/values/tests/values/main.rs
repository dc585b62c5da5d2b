//! Spellings and conversions, against tables of known values and independent oracles.

mod convert;
mod dates;
mod lists;
mod names;
mod numbers;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 2000,
        ..Config::default()
    }
}
