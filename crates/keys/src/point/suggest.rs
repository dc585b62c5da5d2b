//! The types that would put a text column in its right order.

use arrow_array::{Array, ArrayRef};
use fileset_values::{Cells, Misread, Scalar, Spelling};

use crate::KeyType;
use crate::network::ip_point;

/// The types that read most of a column's first values. Text orders numbers, dates and addresses
/// wrongly, so it is among them only if no value is one of those.
pub fn bound_types(sample: &ArrayRef, spelling: &Spelling) -> Vec<KeyType> {
    use KeyType::*;
    const VALUES_TRIED: usize = 256;
    // A value that is only ambiguous gets its own message once the type is given.
    fn is_like<T>(read: Result<T, Misread>) -> bool {
        !matches!(read, Err(Misread::Not(_)))
    }
    let reads = |key_type, value: Scalar<'_>| match key_type {
        Ip => ip_point(value).is_ok(),
        _ if ip_point(value).is_ok() => false,
        Date => spelling.date(value).map_or_else(|it| is_like::<()>(Err(it)), |it| !it.1),
        Timestamp => is_like(spelling.moment(value)),
        Time => spelling.time(value).is_ok(),
        Int => spelling.integer(value).is_ok_and(|whole| whole.is_some()),
        Decimal => is_like(spelling.number(value)),
        _ => fileset_values::read_uuid(value).is_ok(),
    };
    let cells = Cells::new(sample);
    let values = (0..sample.len()).filter_map(|row| cells.get(row).present());
    let values: Vec<_> = values.take(VALUES_TRIED).collect();
    let counts = [Date, Timestamp, Time, Int, Decimal, Ip, Uuid]
        .map(|key_type| (key_type, values.iter().filter(|&&it| reads(key_type, it)).count()));
    let most = counts.iter().map(|&(_, count)| count).max().unwrap_or(0);
    if most == 0 && !values.is_empty() {
        return vec![Text];
    }
    let mut best: Vec<_> = counts.iter().filter(|it| it.1 == most).map(|it| it.0).collect();
    // Codes such as `7` and `7B` have no order but that of text.
    best.extend((2 * most < values.len()).then_some(Text));
    best
}
