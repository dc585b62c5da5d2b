//! Checks returned rows against the key rules, and pairs them with their keys.

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_schema::DataType;
use fileset_keys::{KeyEncoder, KeyPart, KeyState, KeyType, Keys};
use fileset_values::{Spelling, find_column, find_name, printable};
use hashbrown::HashMap;

use crate::requests::is_text;
use crate::{Error, Fetched};

pub(crate) struct Pairing {
    pub(crate) key: Vec<KeyPart>,
    columns: Vec<String>,
    /// Where each key part is among `columns`.
    key_columns: Vec<usize>,
    encoder: KeyEncoder,
}

/// Rows that the rules accept.
pub(crate) struct Paired {
    pub(crate) rows: RecordBatch,
    pub(crate) owners: Vec<u32>,
    /// Rows with text keys that the source found equal, and the rules do not.
    pub(crate) loose_matches: u64,
}

impl Pairing {
    pub(crate) fn new(
        key: &[KeyPart],
        columns: &[String],
        spelling: &Spelling,
    ) -> Result<Self, Error> {
        let key_columns = key.iter().map(|part| find_name(columns, &part.name).map_err(invalid));
        Ok(Self {
            key_columns: key_columns.collect::<Result<_, _>>()?,
            key: key.to_vec(),
            columns: columns.to_vec(),
            encoder: KeyEncoder::new(key, spelling),
        })
    }

    /// Checks that columns of these types can be compared with the key.
    pub(crate) fn check(&self, column_types: &[DataType]) -> Result<(), Error> {
        for (part, data_type) in self.key_columns.iter().map(|&at| column_types.get(at)).enumerate()
        {
            let data_type = data_type.ok_or_else(|| invalid("a column has no type"))?;
            self.encoder.check(part, data_type).map_err(invalid)?;
        }
        Ok(())
    }

    /// The first key part that `nocase` would loosen.
    pub(crate) fn cased_part(&self) -> Option<usize> {
        self.key.iter().position(|part| part.key_type == KeyType::Text && !part.nocase)
    }

    pub(crate) fn pair(&self, fetched: Fetched, asked: &[&[u8]]) -> Result<Paired, Error> {
        let rows = self.project(&fetched.rows)?;
        let key_arrays: Vec<ArrayRef> =
            self.key_columns.iter().map(|&at| rows.column(at).clone()).collect();
        let returned = self.encode(&key_arrays, rows.num_rows())?;
        let key_of = |row| (returned.state(row) == KeyState::Key).then(|| returned.get(row));

        let owners: Vec<Option<u32>> = match fetched.ordinals {
            Some(ordinals) if ordinals.len() != rows.num_rows() => {
                return Err(invalid("each row needs one ordinal"));
            }
            Some(ordinals) => (ordinals.into_iter().enumerate())
                .map(|(row, owner)| (*asked.get(owner as usize)? == key_of(row)?).then_some(owner))
                .collect(),
            None => {
                let positions: HashMap<&[u8], u32> = asked.iter().copied().zip(0..).collect();
                // A loose collation may also return a row to the query for another key.
                let was_asked = |row: usize, owner: &u32| {
                    fetched.asked_with.as_ref().is_none_or(|keys| keys[row].contains(owner))
                };
                let owner = |row| positions.get(key_of(row)?).filter(|it| was_asked(row, it));
                (0..rows.num_rows()).map(|row| owner(row).copied()).collect()
            }
        };

        let strays = owners.iter().filter(|owner| owner.is_none()).count() as u64;
        let rows = if strays == 0 {
            rows
        } else {
            let kept: BooleanArray = owners.iter().map(|owner| Some(owner.is_some())).collect();
            arrow_select::filter::filter_record_batch(&rows, &kept).map_err(invalid)?
        };
        let is_cased = self.cased_part().is_some_and(|part| is_text(key_arrays[part].data_type()));
        let loose_matches = if is_cased { strays } else { 0 };
        Ok(Paired { rows, owners: owners.into_iter().flatten().collect(), loose_matches })
    }

    fn project(&self, rows: &RecordBatch) -> Result<RecordBatch, Error> {
        let schema = rows.schema_ref();
        if schema.fields().iter().map(|field| field.name()).eq(&self.columns) {
            return Ok(rows.clone());
        }
        let positions = self.columns.iter().map(|name| find_column(schema, name).map_err(invalid));
        rows.project(&positions.collect::<Result<Vec<_>, _>>()?).map_err(invalid)
    }

    fn encode(&self, key_arrays: &[ArrayRef], rows: usize) -> Result<Keys, Error> {
        for (part, array) in key_arrays.iter().enumerate() {
            self.encoder.check(part, array.data_type()).map_err(invalid)?;
        }
        let mut keys = Keys::default();
        self.encoder.encode(key_arrays, rows, &mut keys);
        match keys.faults().first() {
            None => Ok(keys),
            Some(fault) => Err(invalid(format!(
                "\"{}\" in column \"{}\" {}",
                printable(&fault.value.value),
                printable(&self.key[fault.part].name),
                fault.value.reason
            ))),
        }
    }
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the fallback's rows do not fit the lookup: {cause}"))
}
