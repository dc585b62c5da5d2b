//! The pieces of SQL that dialects have in common.

use fileset_values::INFINITE_DAYS;

use super::candidates::{Candidates, Param};
use super::column::SourceColumn;
use super::driver::{Extent, Origin, Plan, SAMPLE_ROWS, Scan, Table};

/// Overrides each default of MySQL or MariaDB that could change a result, or the use of an index.
pub(crate) const MYSQL_SESSION: [&str; 2] = [
    "SET time_zone = '+00:00', autocommit = 1, sql_select_limit = 18446744073709551615, \
     sql_big_selects = 1, sql_auto_is_null = 0, net_write_timeout = 3600, \
     sql_mode = TRIM(BOTH ',' FROM REPLACE(REPLACE(CONCAT(',', @@sql_mode, ','), \
     ',PAD_CHAR_TO_FULL_LENGTH,', ','), ',EMPTY_STRING_IS_NULL,', ',')) \
     /*!50712 , range_optimizer_max_mem_size = 0 */",
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
];

/// A parameter for a MySQL column of this collation. Unconverted, a character that the column's set
/// lacks would fail the statement. MySQL would also take the parameter to be in that set, unless it
/// is told otherwise.
pub(crate) fn mysql_text(collation: &str) -> String {
    match collation.split_once('_') {
        Some((set, _)) if set != "utf8mb4" => {
            format!("CONVERT(CONVERT(? USING utf8mb4) USING {set}) COLLATE {collation}")
        }
        _ => "?".to_owned(),
    }
}

/// For PostgreSQL, through its own driver or JDBC.
pub(crate) fn postgres_could_hold(column: &SourceColumn, value: &Param) -> bool {
    /// The first and last day of its calendar, since 1970.
    const DAYS: (i64, i64) = (-2_440_588, 2_145_042_905);
    match value {
        Param::Text(text) => !text.contains('\0'),
        Param::Int(whole) => column.native != "oid" || u32::try_from(*whole).is_ok(),
        Param::Date(days) if days.abs() == INFINITE_DAYS => true,
        Param::Timestamp(micros) if micros.unsigned_abs() == i64::MAX as u64 => true,
        _ => value.is_within_days(DAYS.0, DAYS.1),
    }
}

/// An identifier between `mark`s, whatever it holds.
pub(crate) fn quote(name: &str, mark: char) -> String {
    format!("{mark}{}{mark}", name.replace(mark, &format!("{mark}{mark}")))
}

/// A column of the table under the alias `t`, in standard quotes.
pub(crate) fn name(column: &SourceColumn) -> String {
    format!("t.{}", quote(&column.name, '"'))
}

/// `sql` in lower case, if it is to be compared without case.
pub(crate) fn folded(nocase: bool, sql: String) -> String {
    if nocase { format!("LOWER({sql})") } else { sql }
}

pub(crate) fn qualified(path: &[String], mark: char) -> String {
    join(path, ".", |name| quote(name, mark))
}

pub(crate) fn join<T>(
    items: impl IntoIterator<Item = T>,
    separator: &str,
    show: impl FnMut(T) -> String,
) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(separator)
}

pub(crate) fn repeat(item: &str, count: usize, separator: &str) -> String {
    vec![item; count].join(separator)
}

/// `left = right`, or `left IN (...)` for several. The column goes on the left, where its
/// collation and its index apply.
pub(crate) fn equals_any(left: &str, rights: &[String]) -> String {
    match rights {
        [right] => format!("{left} = {right}"),
        _ => format!("{left} IN ({})", rights.join(", ")),
    }
}

impl Table {
    /// A table or subquery under the alias `t`, with no columns yet.
    pub(crate) fn of(origin: Origin<'_>, mark: char) -> Self {
        let (from, query) = match origin {
            Origin::Table(path) => (format!("{} t", qualified(path, mark)), None),
            // The line break ends a trailing comment.
            Origin::Query(query) => (format!("({query}\n) t"), Some(query.to_owned())),
        };
        Self { from, query, ..Self::default() }
    }

    /// The `ORDER BY` clause that brings rows as they are stored; empty if none is needed.
    pub(crate) fn order_by(&self, any_order: bool) -> String {
        let order = self.storage_order.as_ref().filter(|_| !any_order);
        order.map(|order| format!(" ORDER BY {order}")).unwrap_or_default()
    }
}

impl Scan {
    /// The user's query as it is, and where each column is in its rows, if that serves. As a
    /// subquery it might lose its `ORDER BY`, or be refused for it.
    pub(crate) fn bare_query(&self) -> Option<(String, Vec<usize>)> {
        let serves = matches!(self.extent, Extent::All) || self.table.is_bare;
        let query = self.table.query.clone().filter(|_| serves)?;
        let position =
            |column: &SourceColumn| self.table.columns.iter().position(|it| it.name == column.name);
        Some((query, self.columns.iter().map(position).collect::<Option<_>>()?))
    }

    /// What follows the table. `at_least` writes the condition for a bound, and `limit` is the
    /// dialect's clause for a sample, with `#` for the number.
    pub(crate) fn clauses(
        &self,
        name: impl Fn(&SourceColumn) -> String,
        at_least: impl FnOnce(&SourceColumn, &Param) -> String,
        limit: &str,
    ) -> String {
        let order = self.table.order_by(self.any_order);
        let limit = limit.replace('#', &SAMPLE_ROWS.to_string());
        match &self.extent {
            Extent::All if self.table.scans_in_order => String::new(),
            Extent::All => order,
            Extent::Since(column, bound) => format!(" WHERE {}{order}", at_least(column, bound)),
            // The server may read an index, which may begin with nulls.
            Extent::First => format!(" WHERE {} IS NOT NULL {limit}", name(&self.columns[0])),
            Extent::Last => format!(" {} {limit}", self.table.last_rows.as_deref().unwrap_or("")),
        }
    }

    pub(crate) fn bound(&self) -> Option<(&SourceColumn, &Param)> {
        if let Extent::Since(column, bound) = &self.extent { Some((column, bound)) } else { None }
    }
}

/// What a table name may mean, likeliest first: `schema.table` as typed, one name with dots in it,
/// and the lower and upper case that servers fold unquoted names to.
pub(crate) fn table_paths(name: &str) -> Vec<Vec<String>> {
    let mut path = vec![String::new()];
    let mut closing = None;
    let mut characters = name.trim().chars().peekable();
    while let (Some(character), Some(part)) = (characters.next(), path.last_mut()) {
        match (character, closing) {
            ('"' | '`', None) if part.is_empty() => closing = Some(character),
            ('[', None) if part.is_empty() => closing = Some(']'),
            ('.', None) => path.push(String::new()),
            _ if Some(character) == closing && characters.next_if_eq(&character).is_none() => {
                closing = None;
            }
            _ => part.push(character),
        }
    }
    let cased = |fold: fn(&str) -> String| path.iter().map(|part| fold(part)).collect();
    let mut paths = Vec::new();
    for path in
        [path.clone(), vec![name.into()], cased(str::to_lowercase), cased(str::to_uppercase)]
    {
        if !paths.contains(&path) {
            paths.push(path);
        }
    }
    paths
}

/// The tuples of all the keys, padded to one of a few counts, to bound the prepared statements.
pub(crate) fn padded_tuples<'a>(keys: &'a Candidates, plan: &Plan) -> Vec<Vec<&'a Param>> {
    let mut tuples: Vec<_> = (0..keys.len()).flat_map(|key| keys.tuples(key)).collect();
    let weigh = |tuple: &&Vec<&Param>| tuple.iter().map(|value| value.bytes()).sum::<usize>();
    // Padding with the lightest tuple at most doubles the bytes.
    if let Some(lightest) = tuples.iter().min_by_key(weigh).cloned() {
        let count = tuples.len().next_power_of_two().min(plan.max_tuples);
        tuples.resize(count.max(tuples.len()), lightest);
    }
    tuples
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_separate_names_unless_quoted() {
        assert_eq!(
            table_paths("sales.orders")[..2],
            [vec!["sales", "orders"], vec!["sales.orders"]]
        );
        assert_eq!(table_paths(r#""a.b"."c""d""#)[0], ["a.b", "c\"d"]);
        assert_eq!(table_paths("[dbo].[My Table]")[0], ["dbo", "My Table"]);
        assert_eq!(qualified(&table_paths("x\"; drop")[0], '"'), r#""x""; drop""#);
    }

    #[test]
    fn statements_stay_within_their_limits_and_come_in_few_sizes() {
        let mut keys = Candidates::new(1);
        for key in 0..8 {
            keys.push(|_, values| values.extend([Param::Int(key), Param::Int(-1 - key)]));
        }
        let plan = Plan { max_tuples: 11, max_bytes: 1000, ..Plan::default() };
        let count = |group| padded_tuples(&keys.slice(group), &plan).len();
        assert_eq!(keys.groups(&plan).unwrap().into_iter().map(count).collect::<Vec<_>>(), [11, 8]);
        assert!(keys.groups(&Plan { max_bytes: 40, ..plan }).is_err());
    }
}
