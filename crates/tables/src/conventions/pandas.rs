//! pandas stores an index of evenly spaced integers as three numbers in the file's metadata, so
//! `set_index("id")` can leave a file with no column `id`.

use arrow_schema::Metadata;
use serde_json::{Value, json};

const KEY: &str = "pandas";

pub(crate) struct RangeIndex {
    pub(crate) name: String,
    pub(crate) start: i64,
    pub(crate) step: i64,
    /// A file with another number of rows is only a part of the frame.
    pub(crate) rows: u64,
    description: Value,
}

impl RangeIndex {
    /// An index with no name only numbers the rows, and is not data.
    pub(crate) fn of(metadata: &Metadata) -> Option<Self> {
        let description: Value = serde_json::from_str(metadata.get(KEY)?).ok()?;
        let [index] = &description["index_columns"].as_array()?[..] else { return None };
        let (start, step) = (index["start"].as_i64()?, index["step"].as_i64()?);
        let span = i128::from(index["stop"].as_i64()?) - i128::from(start);
        let rows =
            (span + i128::from(step - step.signum())).checked_div(step.into())?.max(0) as u64;
        Some(Self { name: index["name"].as_str()?.to_owned(), start, step, rows, description })
    }

    /// Has pandas make its index of the column, which stays right when rows are dropped or repeated.
    pub(crate) fn declare_as_column(&self, metadata: &mut Metadata) {
        let (mut description, name) = (self.description.clone(), &self.name);
        description["index_columns"] = json!([name]);
        if let Some(columns) = description["columns"].as_array_mut() {
            columns.push(json!({
                "name": name,
                "field_name": name,
                "pandas_type": "int64",
                "numpy_type": "int64",
                "metadata": null,
            }));
        }
        metadata.insert(KEY, description.to_string());
    }
}
