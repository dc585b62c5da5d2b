//! The Rust side of the `get` workload.
//!
//! `bench-get load DATABASE ROWS` fills LMDB from tab-separated rows that are sorted by key.
//! `bench-get fileset|lmdb PATH KEYS` prints `ready`. For each line of standard input, it then
//! looks every key up, reads all four values, and prints the hits and a checksum.

mod lmdb;

use std::error::Error;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufRead, BufReader, stdin};

use fileset::{Cell, Fileset};

use crate::lmdb::Lmdb;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [mode, path, rows] if mode == "load" => load(path, rows),
        [mode, path, keys] if mode == "fileset" => serve(keys, from_fileset(path)?),
        [mode, path, keys] if mode == "lmdb" => serve(keys, from_lmdb(path)?),
        _ => Err("usage: bench-get load|fileset|lmdb PATH FILE".into()),
    }
}

fn serve(keys: &str, mut get: impl FnMut(u64) -> Result<Option<u64>>) -> Result<()> {
    let keys = fs::read_to_string(keys)?;
    let keys = keys.lines().map(|key| Ok(key.parse()?)).collect::<Result<Vec<u64>>>()?;
    // The processor cannot know that this is zero, so each lookup waits for the last one's values.
    let zero = black_box(0);
    println!("ready");
    for _ in stdin().lines() {
        let (mut hits, mut checksum) = (0, 0_u64);
        for key in &keys {
            if let Some(sum) = get(key ^ (checksum & zero))? {
                (hits, checksum) = (hits + 1, checksum.rotate_left(1) ^ sum);
            }
        }
        println!("{hits} {checksum:x}");
    }
    Ok(())
}

fn of_text(text: &[u8]) -> u64 {
    text.len() as u64 + 256 * u64::from(text.last().copied().unwrap_or(0))
}

fn from_fileset(path: &str) -> Result<impl FnMut(u64) -> Result<Option<u64>>> {
    let (fileset, mut buffer) = (Fileset::open(path)?, Vec::new());
    let columns = ["name", "segment", "score", "joined"].map(|name| fileset.column(name));
    let columns = columns.into_iter().collect::<fileset::Result<Vec<_>>>()?;
    Ok(move |key: u64| {
        let Some(row) = fileset.get(&[key.into()])? else { return Ok(None) };
        let mut sum = 0;
        for &column in &columns {
            sum ^= match row.cell(column, &mut buffer)? {
                Cell::Text(text) => of_text(text.as_bytes()),
                Cell::Float(score) => score.to_bits(),
                Cell::Date(days) => days as u64,
                other => return Err(format!("unexpected value {other:?}").into()),
            };
        }
        Ok(Some(sum))
    })
}

/// A value is the score, the date, the name's length, the name and the segment.
fn load(path: &str, rows: &str) -> Result<()> {
    let mut database = Lmdb::open(path, true)?;
    for line in BufReader::new(File::open(rows)?).lines() {
        let line = line?;
        let [id, name, segment, score, days] = line.split('\t').collect::<Vec<_>>()[..] else {
            return Err("a row needs five values".into());
        };
        let (score, days) =
            (score.parse::<f64>()?.to_le_bytes(), days.parse::<u32>()?.to_le_bytes());
        let value =
            [&score[..], &days, &[name.len().try_into()?], name.as_bytes(), segment.as_bytes()];
        database.append(id.parse()?, &value.concat())?;
    }
    database.commit()
}

fn from_lmdb(path: &str) -> Result<impl FnMut(u64) -> Result<Option<u64>>> {
    let database = Lmdb::open(path, false)?;
    Ok(move |key| {
        let Some(value) = database.get(key)? else { return Ok(None) };
        let score = u64::from_le_bytes(value[..8].try_into()?);
        let days = u32::from_le_bytes(value[8..12].try_into()?);
        let (name, segment) = value[13..].split_at(value[12].into());
        Ok(Some(of_text(name) ^ of_text(segment) ^ score ^ u64::from(days)))
    })
}
