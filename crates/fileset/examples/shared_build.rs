//! A build that workers share, here in one process: `shared_build FOLDER`.

use std::sync::Arc;

use fileset::arrow_array::{
    BooleanArray, Int64Array, RecordBatch, RecordBatchIterator, record_batch,
};
use fileset::{BuildOptions, BuildPlan, SharedBuild};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::args().nth(1).ok_or("name the fileset to make")?;
    let rows = record_batch!(("k", Int64, [7, 42, 99]), ("n", Int32, [0, 1, 2]))?;
    let build = SharedBuild::begin(&rows, "an example", folder, 4, &BuildOptions::keyed_by("k"))?;

    // Each worker gets these bytes, and its partition's rows with their order in the source.
    let plan = BuildPlan::from_bytes(&build.plan()?)?;
    let partitions = plan.partition_of(&rows)?;
    let order = Arc::new(Int64Array::from_iter_values(0..rows.num_rows() as i64));
    let columns = [("k", rows["k"].clone()), ("n", rows["n"].clone()), ("order", order)];
    let rows = RecordBatch::try_from_iter(columns)?;
    let mut receipts = Vec::new();
    for number in 0..plan.partitions() {
        let is_own = BooleanArray::from_unary(&partitions, |its| its as usize == number);
        let own = arrow_select::filter::filter_record_batch(&rows, &is_own);
        receipts
            .push(plan.write_partition(number, RecordBatchIterator::new([own], rows.schema()))?);
    }
    println!("{} rows", build.publish(&receipts)?.rows);
    Ok(())
}
