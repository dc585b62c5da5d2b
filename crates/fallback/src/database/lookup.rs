//! Lookups by key, the same way for every driver.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::RecordBatch;
use fileset_keys::{KeyPart, KeyType};
use fileset_values::{Scalar, Spelling, printable};

use super::Database;
use super::candidates::Candidates;
use super::column::{Kind, SourceColumn, schema_of};
use super::driver::{Failure, Folding, Part, Plan, Select, Session};
use super::padding::Paddings;
use super::pool::Pool;
use super::scan::sample_texts;
use super::sql::join;
use super::stored_forms::{StoredForms, convert};
use crate::{Error, Fetched, Key, Lookup, Request, Traits, lock};

const CONNECTIONS: usize = 4;

pub(super) struct DatabaseLookup {
    pool: Arc<Pool>,
    select: Select,
    /// For each of `select.parts`.
    forms: Vec<StoredForms>,
    time_limit: Duration,
}

/// The reply to one query, and the keys that it was for.
type Reply = (Fetched, Range<usize>);

impl DatabaseLookup {
    pub(super) fn new(database: &Database, request: &Request<'_>) -> Result<Self, Error> {
        let (pool, time_limit) = (database.pool.clone(), request.time_limit);
        let (mut parts, mut forms) = (Vec::new(), Vec::new());
        // A network is matched by the caller, among the rows of the other parts.
        let key = request.key.iter().cloned().enumerate();
        for (position, rules) in key.filter(|(_, rules)| rules.key_type != KeyType::Cidr) {
            let column = database.column(&rules.name)?;
            check_zones(&rules, &column, request.spelling).map_err(|cause| pool.refusal(cause))?;
            let paddings = match is_spelled(&rules, &column)
                && !rules.exact
                && rules.key_type != KeyType::Bytes
            {
                true => Paddings::of(&sample_texts(database, &column, time_limit)?, rules.key_type),
                false => Paddings::default(),
            };
            let nocase = rules.nocase && (column.kind.is_text() || column.kind == Kind::Bytes);
            parts.push(Part { nocase, column, folding: Folding::Full });
            let spelling = request.spelling.timezone_only();
            forms.push(StoredForms { position, rules, paddings, spelling });
        }
        let examples = examples(&parts);
        let mut select = Select {
            table: database.table.clone(),
            columns: database.columns(request.columns)?,
            parts,
            plan: Plan::default(),
            any_order: request.any_order,
            unseen_columns: Arc::default(),
        };
        pool.run(time_limit, |session| session.plan(&mut select, &examples))?;
        Ok(Self { pool, select, forms, time_limit })
    }

    /// The values to ask for, and the positions of the keys that have any.
    fn candidates(&self, keys: &[Key]) -> (Candidates, Vec<u32>) {
        let mut candidates = Candidates::new(self.forms.len());
        let mut own = Vec::new();
        let possible = (0..).zip(keys).filter(|(_, key)| {
            candidates.push(|at, values| {
                let (forms, part) = (&self.forms[at], &self.select.parts[at]);
                let given = key.given.iter().find(|(position, _)| *position == forms.position);
                forms.add(part, &key.cleaned[forms.position], given.map(|it| &*it.1), &mut own);
                let could_hold = |value: &_| self.select.table.could_hold(&part.column, value);
                values.extend(own.drain(..).filter(could_hold));
            })
        });
        let sent = possible.map(|(position, _)| position).collect();
        (candidates, sent)
    }

    /// A loosely typed column may hold more than its sample did. The queries are then repeated with
    /// that column as text, or else bytes, for the caller to convert or refuse.
    fn fetch_widening(
        &self,
        session: &mut dyn Session,
        keys: &Candidates,
    ) -> Result<Vec<Reply>, Failure> {
        let mut select = Cow::Borrowed(&self.select);
        loop {
            match fetch_in_groups(session, &select, keys) {
                Err(Failure::Misfit(at, _))
                    if select.columns[at].loose && select.columns[at].kind != Kind::Bytes =>
                {
                    let kind = &mut select.to_mut().columns[at].kind;
                    *kind = if *kind == Kind::Text { Kind::Bytes } else { Kind::Text };
                }
                other => return other,
            }
        }
    }
}

/// Sends as many queries as the keys need, and halves one that a key makes fail.
fn fetch_in_groups(
    session: &mut dyn Session,
    select: &Select,
    keys: &Candidates,
) -> Result<Vec<Reply>, Failure> {
    let (mut groups, mut replies) = (keys.groups(&select.plan)?, Vec::new());
    while let Some(group) = groups.pop() {
        match session.fetch(select, &keys.slice(group.clone())) {
            Err(Failure::UnfitKey(_)) if group.len() > 1 => {
                let middle = group.start + group.len() / 2;
                groups.extend([group.start..middle, middle..group.end]);
            }
            fetched => replies.push((fetched?, group)),
        }
    }
    Ok(replies)
}

/// Joins replies into one. `sent` has the position in the batch of each key that they number.
fn join_replies(mut replies: Vec<Reply>, sent: &[u32]) -> Result<Fetched, Failure> {
    if replies.len() == 1 {
        let (mut only, _) = replies.remove(0);
        only.ordinals.iter_mut().flatten().for_each(|ordinal| *ordinal = sent[*ordinal as usize]);
        return Ok(only);
    }
    let mut asked_with = Vec::new();
    for (fetched, group) in &replies {
        let sent = &sent[group.clone()];
        let positions = |first: usize, last: usize| sent[first]..sent[last] + 1;
        asked_with.extend((0..fetched.rows.num_rows()).map(|row| match &fetched.ordinals {
            Some(ordinals) => positions(ordinals[row] as usize, ordinals[row] as usize),
            None => positions(0, sent.len() - 1),
        }));
    }
    let batches = replies.iter().map(|(fetched, _)| &fetched.rows);
    let rows = arrow_select::concat::concat_batches(replies[0].0.rows.schema_ref(), batches);
    let (rows, queries) = (rows.map_err(Failure::lasting)?, replies.len() as u64);
    Ok(Fetched { queries, asked_with: Some(asked_with), ..rows.into() })
}

/// Whether the column may hold the key as text, in any spelling.
fn is_spelled(rules: &KeyPart, column: &SourceColumn) -> bool {
    let is_bytes = column.kind == Kind::Bytes && rules.key_type != KeyType::Bytes;
    (column.kind.is_text() || is_bytes) && !column.is_rendered
}

impl Lookup for DatabaseLookup {
    fn fetch(&self, keys: &[Key]) -> Result<Fetched, Error> {
        let (candidates, sent) = self.candidates(keys);
        let fetched = if sent.is_empty() {
            let rows = RecordBatch::new_empty(schema_of(&self.select.columns));
            Fetched { queries: 0, ..rows.into() }
        } else {
            self.pool.run(self.time_limit, |session| {
                join_replies(self.fetch_widening(session, &candidates)?, &sent)
            })?
        };
        Ok(Fetched { keys_withheld: (keys.len() - sent.len()) as u64, ..fetched })
    }

    fn traits(&self) -> Traits {
        let parts = self.forms.iter().zip(&self.select.parts);
        let spelled = parts.filter(|(forms, part)| is_spelled(&forms.rules, &part.column));
        Traits {
            column_types: Some(self.select.columns.iter().map(|it| it.kind.data_type()).collect()),
            spelled_parts: spelled.map(|(forms, _)| forms.position).collect(),
            max_batch_keys: self.select.plan.max_batch_keys,
            reads_whole_table: self.select.plan.lacks_index,
            // More connections hide round trips, but cannot give a local server more cores.
            connections: match std::thread::available_parallelism() {
                Ok(cores) if self.pool.driver.is_local() => cores.get().clamp(2, CONNECTIONS),
                _ => CONNECTIONS,
            },
        }
    }

    fn notes(&self) -> Vec<String> {
        let names = self.select.parts.iter().map(|part| match printable(&part.column.name) {
            name if part.nocase => format!("{name} without case"),
            name => name,
        });
        let note = format!(
            "the database has no index on ({}), so each batch of keys reads the whole table; \
             add one, or build a fileset",
            names.collect::<Vec<_>>().join(", ")
        );
        let unseen = lock(&self.select.unseen_columns);
        let unseen = (!unseen.is_empty()).then(|| {
            format!(
                "fetched rows also had fields that were left out: {}; a build reads every field",
                join(unseen.iter().take(10), ", ", |name| printable(name))
            )
        });
        self.select.plan.lacks_index.then_some(note).into_iter().chain(unseen).collect()
    }
}

fn check_zones(rules: &KeyPart, column: &SourceColumn, spelling: &Spelling) -> Result<(), String> {
    let zoned = match column.kind {
        Kind::Timestamp { zoned } => zoned,
        Kind::Date => false,
        _ => return Ok(()),
    };
    if rules.key_type != KeyType::Timestamp || rules.zoned == zoned || spelling.timezone().is_some()
    {
        return Ok(());
    }
    let (with, without) = if zoned { ("column", "key") } else { ("key", "column") };
    let name = printable(&column.name);
    Err(format!("the {with} \"{name}\" has a time zone and the {without} has none; set --timezone"))
}

/// Two keys of the right types, for the server to plan with.
fn examples(parts: &[Part]) -> Candidates {
    let mut examples = Candidates::new(parts.len());
    for number in [0_u8, 1] {
        examples.push(|part, values| {
            let (kind, uuid) = (parts[part].column.kind, [number; 16]);
            let value = match kind {
                Kind::Date | Kind::Timestamp { .. } => Scalar::Date(20_000 + i64::from(number)),
                Kind::Uuid => Scalar::Bytes(&uuid),
                Kind::Decimal { .. } => Scalar::Int(0),
                _ => Scalar::Int(number.into()),
            };
            values.extend(convert(value, kind, &Spelling::default()));
        });
    }
    examples
}
