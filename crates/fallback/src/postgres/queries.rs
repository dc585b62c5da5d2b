//! PostgreSQL's statements. Keys travel as arrays, so a statement's text never depends on them.

use tokio_postgres::types::{ToSql, Type};

use super::catalog::{CITEXT, ENUM, OTHER};
use super::values::to_binary;
use crate::database::candidates::{Candidates, Param};
use crate::database::column::{Kind, SourceColumn};
use crate::database::driver::{Extent, Folding, Part, Scan, Select};
use crate::database::sql::{join, name, quote};

const ICU: &str = " COLLATE \"und-x-icu\"";

pub(super) struct Query {
    pub(super) sql: String,
    pub(super) values: Vec<(Box<dyn ToSql + Sync>, Type)>,
}

impl Query {
    pub(super) fn plain(sql: String) -> Self {
        Self { sql, values: Vec::new() }
    }

    pub(super) fn with_texts(sql: &str, texts: &[&str]) -> Self {
        let bound = |text: &&str| (Box::new(text.to_string()) as Box<dyn ToSql + Sync>, Type::TEXT);
        Self { sql: sql.to_owned(), values: texts.iter().map(bound).collect() }
    }

    /// Binds an array, and returns the name that its items have in [`Query::keys`].
    fn bind<'a>(&mut self, kind: Kind, values: impl Iterator<Item = &'a Param>) -> String {
        self.values.push(match kind {
            Kind::Int16 | Kind::Int32 | Kind::Int64 => {
                let whole = |value: &Param| match value {
                    Param::Int(whole) => i64::try_from(*whole).ok(),
                    _ => None,
                };
                (Box::new(values.map(whole).collect::<Vec<_>>()), Type::INT8_ARRAY)
            }
            Kind::Bytes => {
                let bytes = |value: &Param| match value {
                    Param::Bytes(bytes) => Some(bytes.clone()),
                    _ => None,
                };
                (Box::new(values.map(bytes).collect::<Vec<_>>()), Type::BYTEA_ARRAY)
            }
            // As text, years beyond 9999 and before 1 would each need a spelling of their own.
            Kind::Date | Kind::Timestamp { .. } => {
                let array_type = match kind {
                    Kind::Timestamp { zoned: true } => Type::TIMESTAMPTZ_ARRAY,
                    Kind::Timestamp { zoned: false } => Type::TIMESTAMP_ARRAY,
                    _ => Type::DATE_ARRAY,
                };
                (Box::new(values.map(to_binary).collect::<Vec<_>>()), array_type)
            }
            _ => (Box::new(values.map(Param::to_text).collect::<Vec<_>>()), Type::TEXT_ARRAY),
        });
        format!("k.c{}", self.values.len())
    }

    /// The bound arrays as a table `k`, with the ordinal `n`.
    fn keys(&self, show_count: bool) -> String {
        let numbers = || 1..=self.values.len();
        // A subquery hides the count of keys from the planner, which for thousands of them would
        // spend longer on JIT compilation than on the lookups.
        let array =
            |number| if show_count { format!("${number}") } else { format!("(SELECT ${number})") };
        let names = join(numbers(), ", ", |number| format!("c{number}"));
        format!("unnest({}) WITH ORDINALITY k({names}, n)", join(numbers(), ", ", array))
    }
}

/// A column in the form that `values::push_row` decodes. The casts change nothing unless the table
/// is altered under us.
fn read(column: &SourceColumn) -> String {
    let name = name(column);
    match (column.kind, column.native.as_str()) {
        // A cast to text is not always a value's usual form: inet gains a mask length.
        (_, native) if native.starts_with(OTHER) => {
            format!("CASE WHEN num_nulls({name}) = 0 THEN concat({name}) END")
        }
        (Kind::Numeric, _) => format!("{name}::numeric::text"),
        (Kind::Text, _) => format!("{name}::text"),
        (Kind::Int64, _) => format!("{name}::int8"),
        (_, native) => format!("{name}::{native}"),
    }
}

fn select_from(columns: &[SourceColumn], from: &str) -> String {
    format!("SELECT {} FROM {from}", join(columns, ", ", read))
}

fn lower(part: &Part, value: &str, collation: &str) -> String {
    match part.column.kind {
        Kind::Bytes => format!("lower(convert_from({value}, 'UTF8'){ICU})"),
        _ => format!("lower(({value}){collation})"),
    }
}

/// Whether a caseless part is compared by `lower`, which citext's own equality spares.
fn needs_lower(part: &Part) -> bool {
    part.nocase && !part.column.native.starts_with(CITEXT)
}

/// The column's side of a comparison, bare where possible so that its index serves, and its operator.
fn left(part: &Part) -> (String, &str) {
    let column = &part.column;
    match column.native.as_str() {
        _ if needs_lower(part) => (lower(part, &read(column), ""), "="),
        OTHER => (read(column), "="),
        _ if column.comparison.is_empty() => (name(column), "="),
        _ => (name(column), &column.comparison),
    }
}

/// The key's side: cast to the column's type, but never to a length or scale.
fn right(part: &Part, key: &str) -> String {
    let native = part.column.native.as_str();
    match (part.column.kind, native.split_once(' ')) {
        _ if needs_lower(part) => lower(part, key, ""),
        // A cast would fail the statement on a label that the type lacks.
        _ if let Some(labels) = native.strip_prefix(ENUM) => {
            format!("(SELECT l FROM unnest(enum_range(NULL::{labels})) l WHERE l::text = {key})")
        }
        (_, Some((_, ""))) | (Kind::Text, None) => key.to_owned(),
        (_, Some((_, full_name))) => format!("{key}::{full_name}"),
        (Kind::Numeric, _) => format!("{key}::numeric::{native}"),
        (kind, _) if kind.is_integer() && native != "oid" => key.to_owned(),
        _ => format!("{key}::{native}"),
    }
}

/// Fails if the server cannot read `value` for the part.
pub(super) fn for_one_value(part: &Part, value: &Param) -> Query {
    let mut query = Query::plain(String::new());
    query.bind(part.column.kind, [value].into_iter());
    query.sql = format!("SELECT num_nulls({})", right(part, "($1[1])"));
    query
}

/// One descent of the index for each key. `OFFSET 0` keeps the planner from making it a join,
/// which might read the whole table. The ordinal is the last column.
pub(super) fn for_each_key(select: &Select, keys: &Candidates) -> Query {
    let mut query = Query::plain(String::new());
    let parts = select.parts.iter().zip(keys.widths()).enumerate();
    let condition = join(parts, " AND ", |(at, (part, width))| {
        let slot = |slot| {
            let values = (0..keys.len()).map(|key| keys.slot(key, at, slot));
            right(part, &query.bind(part.column.kind, values))
        };
        let (left, equals) = left(part);
        match (0..width).map(slot).collect::<Vec<_>>().as_slice() {
            [one] => format!("{left} {equals} {one}"),
            // An array of arrays would be flattened.
            several if part.column.native.starts_with(OTHER) => {
                format!("({})", join(several, " OR ", |one| format!("{left} {equals} {one}")))
            }
            // An IN list of another table's columns becomes ORs, which use an index poorly.
            several => format!("{left} {equals} ANY (ARRAY[{}])", several.join(", ")),
        }
    });
    let (rows, order) = (select_from(&select.columns, &select.table.from), select.order_by());
    query.sql = format!(
        "SELECT r.*, k.n FROM {}, LATERAL ({rows} WHERE {condition}{order} OFFSET 0) r",
        query.keys(false)
    );
    query
}

/// One sorted walk of the index, a fifth cheaper than a descent a key. It serves a single column
/// of integers, where a row's key can stand in for its ordinal.
pub(super) fn for_one_walk(select: &Select, keys: &Candidates) -> Option<Query> {
    let [part] = select.parts.as_slice() else { return None };
    if !part.column.kind.is_integer() || part.column.native == "oid" {
        return None;
    }
    let mut query = Query::plain(String::new());
    query.bind(part.column.kind, (0..keys.len()).flat_map(|key| keys.of(key, 0)));
    // Shown the count of keys, the planner might read the whole table.
    query.sql = format!(
        "{} WHERE {} = ANY ((SELECT $1)::int8[]){}",
        select_from(&select.columns, &select.table.from),
        name(&part.column),
        select.order_by()
    );
    Some(query)
}

/// One pass over the table for all the keys, where there is no index to descend.
pub(super) fn for_one_pass(select: &Select, keys: &Candidates, needs_icu: bool) -> Query {
    let collation = if needs_icu { ICU } else { "" };
    // `IN` takes whichever equality is on the search path, so these compare as text.
    let sides = |part: &Part, key: &str| match &part.column {
        column if part.nocase => {
            (lower(part, &read(column), collation), lower(part, key, collation))
        }
        column if column.native.contains(' ') => (read(column), key.to_owned()),
        column => (name(column), right(part, key)),
    };
    let tuples: Vec<_> = (0..keys.len()).flat_map(|key| keys.tuples(key)).collect();
    let mut query = Query::plain(String::new());
    let rights = join(select.parts.iter().enumerate(), ", ", |(at, part)| {
        sides(part, &query.bind(part.column.kind, tuples.iter().map(|tuple| tuple[at]))).1
    });
    query.sql = format!(
        "{} WHERE ({}) IN (SELECT {rights} FROM {}){}",
        select_from(&select.columns, &select.table.from),
        join(&select.parts, ", ", |part| sides(part, "").0),
        query.keys(true),
        select.order_by()
    );
    query
}

/// `COPY` is cheaper than a query at both ends. It serves where no column needs a cast.
pub(super) fn for_copy(scan: &Scan) -> Option<String> {
    let table = scan.table.copy_name.as_ref().filter(|_| matches!(scan.extent, Extent::All))?;
    let needs_cast = |column: &SourceColumn| {
        column.kind == Kind::Numeric || column.native == "oid" || column.native.contains(' ')
    };
    let columns = join(&scan.columns, ", ", |column| quote(&column.name, '"'));
    (!scan.columns.is_empty() && !scan.columns.iter().any(needs_cast))
        .then(|| format!("COPY {table} ({columns}) TO STDOUT (FORMAT binary)"))
}

pub(super) fn for_scan(scan: &Scan) -> Query {
    let mut query = Query::plain(String::new());
    let at_least = |column: &SourceColumn, bound: &Param| {
        query.bind(column.kind, [bound].into_iter());
        match column.native.as_str() {
            // A bound just below its range would fail the cast.
            "money" => format!("{}::numeric >= $1[1]::numeric", name(column)),
            native if native.contains(' ') => format!("{} >= $1[1]", read(column)),
            _ => {
                let part = Part { column: column.clone(), nocase: false, folding: Folding::Full };
                format!("{} >= {}", name(column), right(&part, "($1[1])"))
            }
        }
    };
    let clauses = scan.clauses(name, at_least, "LIMIT #");
    Query { sql: select_from(&scan.columns, &scan.table.from) + &clauses, ..query }
}
