use std::path::PathBuf;

use fileset::{Direction, Fileset, Output, ReadOptions, Resources, Result, Size, Value};

use super::Verdict;
use crate::console::Console;

pub(super) const EXAMPLES: &str = "\
Examples:
  fileset get customers.fs 42
  fileset get rates.fs EUR
  fileset get rates.fs EUR --at 2024-03-01 --format jsonl";

pub(super) const ABOUT: &str = "Print the rows of one key";

#[derive(Debug, clap::Args)]
#[command(about = ABOUT, long_about = None)]
pub(super) struct Get {
    /// The fileset, or FILESET@GENERATION
    fileset: PathBuf,
    /// One value for each key column
    #[arg(value_name = "VALUE", allow_negative_numbers = true)]
    values: Vec<String>,
    /// The point to find among ranges or as-of values [default: list all of the key's rows]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    at: Option<String>,
    /// Which as-of row to take: backward, forward or nearest [default: backward]
    #[arg(long, value_name = "WAY", requires = "at")]
    direction: Option<Direction>,
    /// How the values' dates are written, such as %d/%m/%Y
    #[arg(long, value_name = "FORMAT")]
    date_format: Option<String>,
    /// The zone of timestamps that have no offset
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// The decimal mark of numbers, '.' or ','
    #[arg(long, value_name = "CHAR")]
    decimal_mark: Option<char>,
    /// The most disk for local copies of remote filesets [default: 10GiB]
    #[arg(long, value_name = "SIZE")]
    disk_cache: Option<Size>,
    #[command(flatten)]
    output: Output,
}

impl Get {
    pub(super) fn run(self, console: &Console) -> Result<Verdict> {
        let Self {
            fileset,
            values,
            at,
            direction,
            date_format,
            timezone,
            decimal_mark,
            disk_cache,
            output,
        } = self;
        let read = ReadOptions { date_format, timezone, decimal_mark, ..ReadOptions::default() };
        let key: Vec<Value<'_>> = values.iter().map(Value::from).collect();
        let mut fileset =
            Fileset::open_within(fileset, &Resources { disk_cache, ..Resources::default() })?
                .reading(&read)?;
        if let Some(direction) = direction {
            fileset = fileset.looking(direction)?;
        }
        let rows = fileset.get_batch(&key, at.as_ref().map(Value::from))?;
        if rows.num_rows() == 0 {
            console.say("no row matches");
            return Ok(Verdict::No);
        }
        output.write(rows.schema(), [Ok(rows)])?;
        Ok(Verdict::Yes)
    }
}
