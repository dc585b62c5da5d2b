//! A plain function as a source.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Int64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray,
};
use arrow_schema::TimeUnit;
use fileset_keys::{Cleaned, KeyPart, KeyType};
use fileset_values::{Moment, Zone};

use crate::{BoxError, Error, Fetched, Key, Lookup, Request, Source};

type Function = dyn Fn(RecordBatch) -> Result<RecordBatch, BoxError> + Send + Sync;

/// Makes a source of a function from a batch of keys to their rows, in any order.
///
/// The keys are distinct and cleaned by the key rules, so `nocase` keys arrive folded. Their
/// columns are `Int64`, `Boolean`, `Date32`, microsecond timestamps, `Binary`, or else text; a
/// column with a value that such a type cannot hold is text too. The rows must hold the key
/// columns beside the selected ones.
pub fn from_fn(
    function: impl Fn(RecordBatch) -> Result<RecordBatch, BoxError> + Send + Sync + 'static,
) -> Arc<dyn Source> {
    Arc::new(FunctionSource(Arc::new(function)))
}

struct FunctionSource(Arc<Function>);

struct FunctionLookup {
    function: Arc<Function>,
    key: Vec<KeyPart>,
}

impl Source for FunctionSource {
    fn prepare(&self, request: &Request<'_>) -> Result<Box<dyn Lookup>, Error> {
        Ok(Box::new(FunctionLookup { function: self.0.clone(), key: request.key.to_vec() }))
    }
}

impl Lookup for FunctionLookup {
    fn fetch(&self, keys: &[Key]) -> Result<Fetched, Error> {
        let parts = self.key.iter().enumerate().filter(|(_, part)| part.key_type != KeyType::Cidr);
        let columns = parts.map(|(at, part)| {
            let values: Vec<_> = keys.iter().map(|key| &key.cleaned[at]).collect();
            let as_text = || StringArray::from_iter_values(values.iter().map(ToString::to_string));
            (&part.name, typed_column(part, &values).unwrap_or_else(|| Arc::new(as_text())))
        });
        let keys = RecordBatch::try_from_iter(columns).map_err(|e| Error::Source(e.into()))?;
        (self.function)(keys).map(Fetched::from).map_err(Error::Source)
    }
}

fn typed_column(part: &KeyPart, values: &[&Cleaned]) -> Option<ArrayRef> {
    macro_rules! collect {
        ($pattern:pat => $value:expr) => {
            values
                .iter()
                .map(|value| if let $pattern = value { $value } else { None })
                .collect::<Option<Vec<_>>>()?
        };
    }
    Some(match part.key_type {
        KeyType::Int => {
            Arc::new(Int64Array::from(collect!(Cleaned::Int(int) => i64::try_from(*int).ok())))
        }
        KeyType::Bool => Arc::new(BooleanArray::from(collect!(Cleaned::Bool(flag) => Some(*flag)))),
        KeyType::Date => {
            Arc::new(Date32Array::from(collect!(Cleaned::Date(days) => i32::try_from(*days).ok())))
        }
        KeyType::Timestamp => {
            let micros = collect!(Cleaned::Timestamp { seconds, nanos } => {
                Moment { seconds: *seconds, nanos: *nanos, zone: Zone::Naive }.to_ticks(TimeUnit::Microsecond)
            });
            let zone = part.zoned.then_some("UTC");
            Arc::new(TimestampMicrosecondArray::from(micros).with_timezone_opt(zone))
        }
        KeyType::Bytes => {
            Arc::new(BinaryArray::from(collect!(Cleaned::Bytes(bytes) => Some(bytes.as_slice()))))
        }
        _ => return None,
    })
}
