//! What the targets share.

use std::env;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BinaryArray, Date32Array, Decimal128Array, DictionaryArray, Float64Array, Int64Array,
    ListArray, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use fileset::Options;
use tempfile::TempDir;

/// Parts an input, which unlike a length survives mutation.
const SECTION_BREAK: &[u8] = b"\n--\n";

pub(crate) type Sections<'a> = &'a [&'a [u8]];

pub(crate) fn sections(mut input: &[u8]) -> Vec<&[u8]> {
    let mut sections = Vec::new();
    while let Some(end) = input.windows(SECTION_BREAK.len()).position(|it| it == SECTION_BREAK) {
        sections.push(&input[..end]);
        input = &input[end + SECTION_BREAK.len()..];
    }
    sections.push(input);
    sections
}

pub(crate) fn join(sections: Sections<'_>) -> Vec<u8> {
    sections.join(SECTION_BREAK)
}

/// The first sections, as text.
pub(crate) fn texts<'a, const N: usize>(sections: Sections<'a>) -> Option<[&'a str; N]> {
    let texts = sections.get(..N)?.iter().map(|it| str::from_utf8(it).ok());
    texts.collect::<Option<Vec<_>>>()?.try_into().ok()
}

pub(crate) fn seeds<const N: usize>(seeds: &[[&str; N]]) -> Vec<Vec<u8>> {
    seeds.iter().map(|sections| join(&sections.map(str::as_bytes))).collect()
}

/// A path in a folder that lasts as long as the process.
pub(crate) fn scratch(name: &str) -> PathBuf {
    static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());
    FOLDER.path().join(name)
}

/// Keeps the parsers from the user's variables, files and certificates.
#[expect(unsafe_code, reason = "some parsers read the environment")]
pub(crate) fn isolate() {
    let home = scratch("");
    env::set_current_dir(&home).unwrap();
    // SAFETY: no other thread has started.
    unsafe {
        env::vars_os().for_each(|(name, _)| env::remove_var(name));
        for name in ["HOME", "TMPDIR", "PGSYSCONFDIR", "SSL_CERT_FILE"] {
            env::set_var(name, &home);
        }
        env::set_var("NAME", "value");
    }
}

/// Options from lines of `name=value`, of which only the `allowed` names count.
pub(crate) fn options<T: Options>(lines: &str, allowed: &str) -> Option<T> {
    let pairs = lines.lines().filter_map(|line| line.split_once('='));
    let pairs = pairs.filter(|(name, _)| allowed.split(' ').any(|it| it == *name));
    T::from_named(pairs.map(|(name, value)| (name.into(), value.into())).collect()).ok()
}

/// A few rows of many types. `id` is distinct.
pub(crate) fn sample_rows() -> RecordBatch {
    let ids = || 0..6_i64;
    let names = ids().map(|id| (id != 4).then(|| format!("Café {id}")));
    let kinds = ids().map(|id| ["retail", "trade"][id as usize % 2]);
    let lists = ids().map(|id| Some(vec![Some(id as i32); id as usize % 3]));
    let prices = Decimal128Array::from_iter_values(ids().map(|id| i128::from(id) * 125));
    let times = TimestampMicrosecondArray::from_iter_values(ids().map(|id| id << 48));
    RecordBatch::try_from_iter::<_, &str>([
        ("id", Arc::new(Int64Array::from_iter_values(ids())) as ArrayRef),
        ("name", Arc::new(StringArray::from_iter(names))),
        ("kind", Arc::new(DictionaryArray::<Int32Type>::from_iter(kinds))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))),
        ("price", Arc::new(prices.with_precision_and_scale(9, 2).unwrap())),
        ("ratio", Arc::new(Float64Array::from_iter_values(ids().map(|id| id as f64 / 3.0)))),
        ("day", Arc::new(Date32Array::from_iter_values(ids().map(|id| 19_000 + id as i32)))),
        ("time", Arc::new(times.with_timezone("Europe/Paris"))),
        ("bytes", Arc::new(BinaryArray::from_iter_values(ids().map(i64::to_le_bytes)))),
    ])
    .unwrap()
}

/// Fails unless Arrow would take the arrays from anyone.
pub(crate) fn validate(rows: &RecordBatch) {
    rows.columns().iter().for_each(|array| array.to_data().validate_full().unwrap());
}
