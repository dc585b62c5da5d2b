//! A lookup as a job file's table gives it: a reference, and options by name.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::lookup::LookupOptions;
use super::named::{Options, list, to_map};
use super::read::ReadOptions;
use crate::error::{Error, Result, quoted};

/// Where to look for the rows that a lookup has missed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Alternative {
    /// A fileset, a plain file or a database URL.
    pub reference: PathBuf,
    /// How. `select` defaults to the lookup's.
    #[serde(flatten)]
    pub options: LookupOptions,
}

impl TryFrom<Value> for Alternative {
    type Error = Error;

    fn try_from(table: Value) -> Result<Self> {
        let Value::Object(mut table) = table else { return Err(Error::usage("it is not a table")) };
        let (reference, read) = (table.remove("reference"), ReadOptions::take_from(&mut table)?);
        let mut options = LookupOptions::from_named(table)?;
        let Some(Value::String(reference)) = reference else {
            return Err(Error::usage("it needs reference = \"FILESET, FILE or URL\""));
        };
        let (given, mut read) = (read.given(), to_map(&read));
        read.retain(|name, _| given.contains(name));
        options.reference_option.extend(list("reference_option", read.into()));
        Ok(Self { reference: reference.into(), options })
    }
}

impl LookupOptions {
    /// How a reference that is a plain file is read.
    #[doc(hidden)]
    pub fn reference_reading(&self) -> Result<ReadOptions> {
        let (known, mut named) = (to_map(&ReadOptions::default()), Map::new());
        for item in &self.reference_option {
            let (name, value) = item.split_once('=').unzip();
            let name = name.unwrap_or(item).trim().replace('-', "_");
            let value = match (known.get(&name), value) {
                (Some(Value::Bool(_)), None | Some("true")) => true.into(),
                (Some(Value::Bool(_)), Some("false")) => false.into(),
                (Some(Value::Array(_)), Some(value)) => {
                    let earlier = named.get(&name).and_then(Value::as_array).into_iter().flatten();
                    earlier.cloned().chain([value.into()]).collect()
                }
                (_, Some(value)) => value.into(),
                (_, None) => {
                    let item = quoted(item);
                    return Err(Error::usage(format!(
                        "--reference-option is written NAME=VALUE, not {item}"
                    )));
                }
            };
            named.insert(name, value);
        }
        ReadOptions::from_named(named).map_err(|error| error.within("--reference-option"))
    }
}
