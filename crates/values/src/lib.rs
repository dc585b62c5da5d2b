//! Column names, and values read from text without guessing.
//!
//! [`Cells`] reads any Arrow array as [`Scalar`]s, [`Spelling`] reads a scalar as a wanted type,
//! and [`Converter`] does so for whole arrays.

mod arrays;
mod cells;
mod convert;
mod counted;
mod date_text;
mod error;
mod list;
mod moment;
mod names;
mod network;
mod number;
mod number_text;
mod printable;
mod render;
mod scalar;
mod scanner;
mod spelling;
mod strings;
mod time_text;
mod type_spec;
mod urls;

pub use arrays::{batch_of, cast_strictly, child_fields, with_child_fields};
pub use cells::{Cells, timestamp_ticks};
pub use convert::{Converter, is_uuid, least_places, without_enum};
pub use counted::counted;
pub use date_text::{parse_plain_date, parse_plain_timestamp};
pub use error::{BadValue, Misread, SpecError};
pub use list::split_list;
pub use moment::{
    INFINITE_DAYS, Moment, NANOS_PER_SECOND, SECONDS_PER_DAY, Zone, civil, ticks_per_second,
};
pub use names::{
    NameError, NameIndex, find_column, find_name, fold_name, with_suffix, without_suffix,
};
pub use network::{Network, parse_plain_ipv4};
pub use number::Number;
pub use number_text::{parse_number, parse_plain_integer};
pub use printable::printable;
pub use render::{display_value, text_formatter};
pub use scalar::{Kind, Scalar, trim, value_type};
pub use spelling::{Spelling, display_uuid, read_uuid};
pub use strings::string_array;
pub use time_text::parse_time_of_day;
pub use type_spec::TypeSpec;
pub use urls::{is_remote, resolve, split_query, without_secrets};
