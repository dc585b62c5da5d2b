//! What Parquet's logical types, and the metadata of Spark, pandas and GeoParquet, mean in Arrow.
//!
//! Whatever an Arrow type cannot say is kept in its field's metadata, which follows the column
//! through lookups and filesets, and which the Parquet writer turns back.

pub(crate) mod calendar;
pub(crate) mod convert;
pub(crate) mod geo;
pub(crate) mod logical;
pub(crate) mod nested;
pub(crate) mod pandas;
pub(crate) mod spark;
