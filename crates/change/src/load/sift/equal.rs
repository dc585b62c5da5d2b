//! Compares two columns, row by row.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_buffer::BooleanBuffer;
use arrow_ord::ord::make_comparator;
use arrow_schema::{DataType, SortOptions};

/// The rows in which columns of one type have the same bits, or are both null. There are none for
/// a type that Arrow cannot compare.
pub(super) fn equal_rows(left: &ArrayRef, right: &ArrayRef) -> BooleanBuffer {
    let equal = match left.data_type() {
        DataType::Utf8 => Ok(equal_texts(left.as_string(), right.as_string())),
        nested if nested.is_nested() => make_comparator(left, right, SortOptions::default())
            .map(|order| BooleanBuffer::collect_bool(left.len(), |row| order(row, row).is_eq())),
        _ => arrow_ord::cmp::not_distinct(left, right).map(|equal| equal.into_parts().0),
    };
    equal.unwrap_or_else(|_| BooleanBuffer::new_unset(left.len()))
}

/// Most rows are equal, so a few at a time are first compared as one piece of text.
fn equal_texts(left: &StringArray, right: &StringArray) -> BooleanBuffer {
    const ROWS: usize = 16;
    fn whole<'a>(column: &'a StringArray, ends: &[i32]) -> &'a [u8] {
        &column.value_data()[ends[0] as usize..ends[ends.len() - 1] as usize]
    }
    let few = |first: usize| {
        let rows = first..left.len().min(first + ROWS);
        let [ends, others] = [left, right].map(|it| &it.value_offsets()[first..=rows.end]);
        let lead = ends[0] - others[0];
        let uneven =
            ends.iter().zip(others).fold(0, |any, (end, other)| any | ((end - other) ^ lead));
        if uneven == 0 && whole(left, ends) == whole(right, others) {
            return u16::MAX;
        }
        rows.rfold(0, |bits, row| bits << 1 | u16::from(left.value(row) == right.value(row)))
    };
    let bits: Vec<u16> = (0..left.len()).step_by(ROWS).map(few).collect();
    let values = BooleanBuffer::new(bits.into(), 0, left.len());
    let [has, other_has] = [left, right].map(|column| match column.nulls() {
        Some(nulls) => nulls.inner().clone(),
        None => BooleanBuffer::new_set(column.len()),
    });
    let neither_has = !&(&has | &other_has);
    &(&(&has & &other_has) & &values) | &neither_has
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_compare_as_arrow_compares_them() {
        const TEXTS: [Option<&str>; 5] = [None, Some(""), Some("a"), Some("b"), Some("ab")];
        for every in 1..40 {
            let pick = |row: usize| row * row % 7 % 5;
            let left: StringArray = (0..100).map(|row| TEXTS[pick(row)]).collect();
            let changed =
                |row: usize| (pick(row) + usize::from(row.is_multiple_of(every)) * row) % 5;
            let right: StringArray = (0..100).map(|row| TEXTS[changed(row)]).collect();
            let (left, right) = (left.slice(every, 60), right.slice(every, 60));
            let expected = arrow_ord::cmp::not_distinct(&left, &right).unwrap();
            assert_eq!(&equal_texts(&left, &right), expected.values());
        }
        let moved = [["ab", ""], ["a", "b"]].map(|texts| StringArray::from(texts.to_vec()));
        assert_eq!(equal_texts(&moved[0], &moved[1]).count_set_bits(), 0);
    }
}
