//! Encodes whole keys.

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use fileset_values::{Misread, SpecError, Spelling, counted};

use crate::composite::{join, set_length};
use crate::part::{write_int, write_part};
use crate::part_encoder::PartEncoder;
use crate::text::is_clean;
use crate::{KeyFault, KeyPart, KeyState, KeyType, Keys, Value};

/// Turns values into the bytes that keys are hashed and compared by.
#[derive(Debug, Clone)]
pub struct KeyEncoder {
    parts: Vec<KeyPart>,
    spelling: Spelling,
}

impl KeyEncoder {
    /// With no parts, every row has the empty key.
    pub fn new(parts: &[KeyPart], spelling: &Spelling) -> Self {
        Self { parts: parts.to_vec(), spelling: spelling.clone() }
    }

    /// The key's parts.
    pub fn parts(&self) -> &[KeyPart] {
        &self.parts
    }

    /// Refuses a column type that could never probe the given part.
    pub fn check(&self, part: usize, data_type: &DataType) -> Result<(), SpecError> {
        self.parts[part].check(data_type)
    }

    /// Replaces the contents of `keys`. There must be a column of `rows` rows for each part.
    pub fn encode(&self, columns: &[ArrayRef], rows: usize, keys: &mut Keys) {
        assert_eq!(columns.len(), self.parts.len(), "one column for each key part");
        keys.clear();
        let column =
            |index| PartEncoder { index, part: &self.parts[index], spelling: &self.spelling };
        match columns {
            [] => keys.set_fixed(0, rows),
            [only] => column(0).encode(only, keys),
            _ => {
                let mut parts = std::mem::take(&mut keys.parts);
                parts.resize_with(columns.len(), Keys::default);
                for (index, part) in parts.iter_mut().enumerate() {
                    part.clear();
                    column(index).encode(&columns[index], part);
                }
                join(&mut parts, rows, keys);
                keys.parts = parts;
            }
        }
    }

    /// Replaces the contents of `key`, which is left empty unless the state is [`KeyState::Key`].
    /// There must be a value for each part.
    #[inline]
    pub fn encode_one(
        &self,
        values: &[Value<'_>],
        key: &mut Vec<u8>,
    ) -> Result<KeyState, KeyFault> {
        key.clear();
        if let ([value], [part]) = (values, &*self.parts)
            && write_quickly(part, value, key)
        {
            return Ok(KeyState::Key);
        }
        let state = self.write_parts(values, key);
        if !matches!(state, Ok(KeyState::Key)) {
            key.clear();
        }
        state
    }

    fn write_parts(&self, values: &[Value<'_>], key: &mut Vec<u8>) -> Result<KeyState, KeyFault> {
        if values.len() != self.parts.len() {
            let columns = counted(self.parts.len() as u64, "column");
            let reason = format!("is the wrong number of values for a key of {columns}");
            return Err(KeyFault { part: 0, value: Misread::Unfit(reason).at(0, values.len()) });
        }
        let mut state = KeyState::Key;
        for (index, (part, value)) in self.parts.iter().zip(values).enumerate() {
            let (start, has_length) = (key.len(), index + 1 < values.len());
            if has_length {
                key.push(0);
            }
            if !write_quickly(part, value, key) {
                let value = (*value).into();
                let written = write_part(part, value, &self.spelling, key);
                state = state
                    .max(written.map_err(|it| KeyFault { part: index, value: it.at(0, value) })?);
            }
            if has_length {
                set_length(key, start);
            }
        }
        Ok(state)
    }
}

/// Appends a value that is its own key; false for any other.
#[inline(always)]
fn write_quickly(part: &KeyPart, value: &Value<'_>, key: &mut Vec<u8>) -> bool {
    match (part.key_type, value) {
        (KeyType::Int, Value::Int(value)) => write_int(*value, key),
        (KeyType::Text | KeyType::Prefix, Value::Text(text))
            if !part.nocase && is_clean(text.as_bytes()) =>
        {
            key.extend_from_slice(text.as_bytes());
        }
        _ => return false,
    }
    true
}
