//! Delta tables. The kernel replays the log, and the data files are then read as any Parquet is.

mod log;
mod mapping;

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_schema::{DataType, SchemaRef};
use delta_kernel::expressions::Scalar;
use fileset_values::{batch_of, printable};

use self::log::Log;
pub(crate) use self::log::{Logged, list};
use super::{Fault, Part, Parts};

/// Where a column's values come from.
enum Values {
    /// Among the file's projected columns, with the type that the log gives it.
    Stored(usize, DataType),
    Partition(Scalar),
    /// The column was added after the file was written.
    Null,
}

/// A data file, with the table's columns.
pub(super) struct DeltaFile {
    parquet: Box<dyn Parts>,
    logged: Logged,
    shaper: Option<Arc<Shaper>>,
}

impl DeltaFile {
    pub(super) fn new(parquet: Box<dyn Parts>, logged: &Logged) -> Self {
        Self { parquet, logged: logged.clone(), shaper: None }
    }
}

impl Parts for DeltaFile {
    fn schema(&self) -> SchemaRef {
        self.logged.log.schema.clone()
    }

    fn count_rows(&self) -> Result<Option<u64>, Fault> {
        self.parquet.count_rows()
    }

    fn prepare(&mut self, projection: Vec<usize>, chunk_bytes: usize) -> Result<(), Fault> {
        let (log, stored) = (&self.logged.log, self.parquet.schema());
        let finder = log.mapping.finder(stored.fields());
        let mut columns = Vec::new();
        for &column in &projection {
            let field = &log.fields[column];
            columns.push(match (self.logged.partition_value(column)?, finder.find(field)) {
                (Some(value), _) => Values::Partition(value),
                (None, Some(own)) => Values::Stored(own, field.data_type().clone()),
                (None, None) => Values::Null,
            });
        }
        let stored =
            |values: &Values| if let Values::Stored(own, _) = values { Some(*own) } else { None };
        let mut own: Vec<_> = columns.iter().filter_map(stored).collect();
        own.sort_unstable();
        own.dedup();
        for values in &mut columns {
            if let Values::Stored(index, _) = values {
                *index = own.partition_point(|earlier| earlier < index);
            }
        }
        let schema = Arc::new(log.schema.project(&projection)?);
        self.shaper = Some(Arc::new(Shaper { log: log.clone(), schema, columns }));
        self.parquet.prepare(own, chunk_bytes)
    }

    fn next(&mut self) -> Result<Option<Part>, Fault> {
        let Some((part, shaper)) = self.parquet.next()?.zip(self.shaper.clone()) else {
            return Ok(None);
        };
        let batches = Box::new(part.batches.map(move |batch| shaper.shape(&batch?)));
        Ok(Some(Part { batches, ..part }))
    }

    fn deleted_rows(&self, budget: &super::Budget) -> Result<Vec<u64>, Fault> {
        self.logged.deleted_rows(budget)
    }
}

struct Shaper {
    log: Arc<Log>,
    schema: SchemaRef,
    columns: Vec<Values>,
}

impl Shaper {
    fn shape(&self, batch: &RecordBatch) -> Result<RecordBatch, Fault> {
        let rows = batch.num_rows();
        let columns = self.columns.iter().zip(self.schema.fields()).map(|(values, field)| {
            let column: Result<ArrayRef, String> = match values {
                Values::Stored(index, logged) => {
                    let array = self.log.mapping.reshape(batch.column(*index), logged);
                    array.map_err(|cause| cause.to_string())
                }
                Values::Partition(value) => value.to_array(rows).map_err(|cause| cause.to_string()),
                Values::Null => Ok(new_null_array(field.data_type(), rows)),
            };
            column.map_err(|cause| {
                let (name, cause) = (printable(field.name()), printable(&cause));
                Fault::Refused(format!(
                    "the column \"{name}\" is not as the table's log says: {cause}"
                ))
            })
        });
        let columns = columns.collect::<Result<_, _>>()?;
        Ok(batch_of(self.schema.clone(), columns, rows)?)
    }
}
