//! A partition of a few rows, made in memory.

use arrow_buffer::MutableBuffer;
use fileset_format::{Partition, Storage};

use crate::budget::Budget;
use crate::duplicates::{Duplicates, Rules};
use crate::entries::Entries;
use crate::error::Error;
use crate::plan::{Plan, Survey};
use crate::record::{Record, records_in};
use crate::writer::PartitionWriter;

/// Rows on their way into a partition of their own.
#[derive(Debug)]
pub struct SmallPartition<'a> {
    rules: &'a Rules,
    records: Vec<u8>,
    survey: Survey,
}

impl<'a> SmallPartition<'a> {
    /// With no rows.
    pub fn new(rules: &'a Rules) -> Self {
        Self { rules, records: Vec::new(), survey: Survey::new(rules) }
    }

    /// Adds a loose row.
    pub fn push(&mut self, hash: u64, position: u64, row: &[u8]) {
        self.survey.count(hash, row);
        Record::write(&mut self.records, hash, position, row);
    }

    /// The partition, and the duplicates that it met.
    pub fn finish(self) -> Result<(Partition, Duplicates), Error> {
        let (plan, budget) = (Plan::new(self.rules, &self.survey, 0, false), Budget::unlimited());
        let mut records: Vec<_> = records_in(&self.records).collect();
        records.sort_by(|left, right| left.order(right, &self.rules.codec));
        let mut writer = PartitionWriter::new(MutableBuffer::new(0), 0, &plan, &budget);
        let mut entries = Entries::new(&plan, 0, &mut writer, &budget, None);
        entries.push_all(&records)?;
        let duplicates = entries.finish()?;
        let (bytes, info) = writer.finish()?;
        let storage = Storage::new(bytes.into(), plan.layout, 0);
        Ok((Partition::new(storage, &info, 0, self.rules.shape), duplicates))
    }
}
