//! Counts in messages.

/// `1 row`, `2 rows`, `1,000 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    let mut number = count.to_string();
    (1..number.len()).rev().skip(2).step_by(3).for_each(|at| number.insert(at, ','));
    match noun {
        _ if count == 1 => format!("1 {noun}"),
        _ if noun.ends_with("ss") => format!("{number} {noun}es"),
        _ if noun.ends_with("ry") => format!("{number} {}ies", &noun[..noun.len() - 1]),
        _ => format!("{number} {noun}s"),
    }
}

#[test]
fn a_count_is_grouped_and_its_noun_agrees() {
    let said = [(1, "row"), (999, "miss"), (1000, "query"), (12_345_678, "row")];
    let said = said.map(|(count, noun)| counted(count, noun));
    assert_eq!(said, ["1 row", "999 misses", "1,000 queries", "12,345,678 rows"]);
}
