//! Changes that are not yet written: for each key that they touch, the rows that it has by now.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use fileset_build::{Error as BuildError, Rules};
use fileset_common::{Error, ErrorKind, Result, quoted};
use fileset_format::{Codec, Damage, OnDuplicate, Row, Shape, hash_key};
use fileset_keys::{Point, Span};
use fileset_lookup::View;
use fileset_lookup::derived::{Lets, Projection};
use fileset_lookup::rows::{Fault, RowMaker};
use fileset_probe::History;
use fileset_values::{NameIndex, Spelling};

use super::rows::{Action, Rows};
use crate::columns::{all_columns, names};
use crate::load::explain_within;
use crate::update::log::{LogOrder, is_versioned, newest_slot, supersede};
use crate::update::{Changes, fetch_pages, tombstone_of};

/// A key, and for ranges, as-of rows and networks the start that tells its rows apart.
type Name = (Vec<u8>, (Point, Point));

type Loose = Vec<u8>;

struct Held {
    span: Span,
    /// When it was first touched.
    position: u64,
    /// Loose rows. By version, it is one row or tombstone, which is empty if there is neither.
    rows: Vec<Loose>,
}

pub(super) struct Pending {
    lets: Lets,
    spelling: Spelling,
    held: HashMap<Name, Held>,
    /// What the last removal took away, which has the values that the next row may lack.
    removed: Option<Loose>,
    /// Each knows the categories of its rows.
    makers: Vec<RowMaker>,
    next_position: u64,
    pub(super) null_keys: u64,
}

fn name_of(view: &View, row: &Row<'_>) -> Result<Name, Damage> {
    let start = if view.shape() == Shape::Ordered { view.identity(row.span()) } else { (0, 0) };
    Ok((row.key()?.to_vec(), start))
}

/// The stored rows of a name, as loose ones.
fn stored(view: &View, (key, start): &Name) -> Result<Vec<Loose>, Damage> {
    let mut rows: Vec<Row<'_>> = match view.shape() {
        _ if is_versioned(view) => newest_slot(view, key)?.into_iter().collect(),
        Shape::Ordered => {
            let history = History::new(view.layers(), key)?;
            history.starting_in(Span { first: start.0, last: start.0 }).collect::<Result<_, _>>()?
        }
        _ => {
            let found = view.index().find(key, hash_key(key), 0)?;
            found.into_iter().flat_map(|it| it.run().rows()).collect::<Result<_, _>>()?
        }
    };
    if view.shape() == Shape::Ordered {
        rows.retain(|row| view.identity(row.span()) == *start);
        rows.sort_by_key(Row::order);
    }
    let loosen = |row| {
        let mut loose = Vec::new();
        view.codec().loosen(row, &mut loose).map(|()| loose)
    };
    rows.iter().map(loosen).collect()
}

/// Which of several rows a removal means. Its row has nulls where the feed gave no old value, so a
/// value that is equal counts for more than a null that is.
fn likest(codec: &Codec, rows: &[Loose], old: &Row<'_>, columns: usize) -> Result<usize, Damage> {
    let (mut best, buffer, other) = ((0, 0), &mut Vec::new(), &mut Vec::new());
    for (at, row) in rows.iter().enumerate().filter(|_| rows.len() > 1) {
        let mut score = 0;
        for column in 0..columns {
            let cell = codec.cell(old, column, buffer)?;
            if cell == codec.cell(&codec.row(row), column, other)? {
                score += if cell == fileset_format::Stored::Null { 1 } else { columns + 1 };
            }
        }
        best = best.max((score, at));
    }
    Ok(best.1)
}

impl Pending {
    pub(super) fn new(view: &View, spelling: Spelling) -> Result<Self> {
        let (lets, (held, removed, makers)) =
            (Lets::stored(&view.manifest().properties)?, Default::default());
        Ok(Self { lets, spelling, held, removed, makers, next_position: 0, null_keys: 0 })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub(super) fn clear(&mut self) {
        (self.held, self.removed, self.makers) = Default::default();
    }

    /// The rows as loose ones, with `None` for a null key. After a bad row, those before it.
    fn encode(
        &mut self,
        view: &View,
        rows: &Rows<'_>,
    ) -> Result<(Vec<Option<Loose>>, Option<Error>)> {
        let (columns, source) = (all_columns(view), rows.batch.schema());
        let projection =
            Projection::new(&source, (&names(view, &columns), false), &self.lets, &self.spelling)?;
        let maker = RowMaker::for_existing(
            view.definition(),
            &projection.schema,
            &columns,
            &self.spelling,
        )?;
        let (mut count, mut failure) = (rows.batch.num_rows(), None);
        let mut loose = vec![None; count];
        while count > 0 {
            let mut encode = || {
                let converted = maker.convert(&projection.apply(&rows.batch.slice(0, count))?)?;
                fetch_pages(view, &maker, &converted)?;
                let keep = |row: usize, _: &[u8], bytes: &[u8]| {
                    loose[row] = Some(bytes.to_vec());
                    Ok(())
                };
                maker.each_row(&converted, |_| 0, keep)
            };
            let Err(fault): Result<_, Fault> = encode() else { break };
            count = 0;
            failure = Some(fault.at(|row| {
                count = row;
                (rows.place)(row)
            }));
        }
        loose.truncate(count);
        self.makers.push(maker);
        Ok((loose, failure))
    }

    /// The stored columns that stay as they were, if these of the source's do.
    fn unchanged_columns(
        &self,
        view: &View,
        source: &NameIndex,
        lacking: &[usize],
    ) -> Result<Vec<usize>> {
        let mut unchanged = Vec::new();
        for (column, name) in names(view, &all_columns(view)).into_iter().enumerate() {
            let inputs = self.lets.inputs(std::slice::from_ref(&name));
            let is_lacking =
                |input: &&String| source.get(input).is_some_and(|at| lacking.contains(&at));
            match inputs.iter().filter(is_lacking).count() {
                0 => {}
                count if count == inputs.len() => unchanged.push(column),
                _ => {
                    return Err(left_out(&format!(
                        "--let {} needs it beside others",
                        quoted(&name)
                    )));
                }
            }
        }
        Ok(unchanged)
    }

    /// Takes rows in their order. If one is bad, those before it have been taken.
    pub(super) fn take(&mut self, view: &View, rows: &Rows<'_>) -> Result<()> {
        let (loose, failure) = self.encode(view, rows)?;
        let (rules, source) = (Rules::of(view.definition()), NameIndex::of(&rows.batch.schema()));
        let mut unchanged = HashMap::new();
        for (at, (row, (action, lacking))) in loose.iter().zip(&rows.actions).enumerate() {
            let located = |error: Error| error.within((rows.place)(at));
            let Some(row) = row else {
                self.null_keys += u64::from(action.gives_row());
                self.removed = None;
                continue;
            };
            if !lacking.is_empty() && !unchanged.contains_key(lacking) {
                let columns = self.unchanged_columns(view, &source, lacking).map_err(located)?;
                unchanged.insert(lacking, columns);
            }
            let (kept, next) = (unchanged.get(lacking).map_or(&[][..], |it| it), loose.get(at + 1));
            match self.apply((view, &rules), (*action, row, kept), next) {
                Ok(true) => {}
                Ok(false) => {
                    return Err(located(left_out("the fileset lacks the row that had it")));
                }
                Err(error) => {
                    return Err(located(explain_within(error, view, &|_| "a change".into())));
                }
            }
        }
        failure.map_or(Ok(()), Err)
    }

    /// False if the row is to keep some columns, and has no earlier self to keep them from.
    fn apply(
        &mut self,
        (view, rules): (&View, &Rules),
        (action, bytes, kept): (Action, &[u8], &[usize]),
        next: Option<&Option<Loose>>,
    ) -> Result<bool, BuildError> {
        let (codec, removed) =
            (&*rules.codec, self.removed.take().filter(|_| action != Action::Put));
        let (row, is_versioned) = (codec.row(bytes), is_versioned(view));
        let name = name_of(view, &row)?;
        match next {
            Some(Some(next))
                if action == Action::Leave && name_of(view, &codec.row(next))? == name =>
            {
                return Ok(true);
            }
            // Its new row was bad.
            None if action == Action::Leave => return Ok(true),
            _ => {}
        }
        let Held { rows, .. } = match self.held.entry(name) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let (span, position) = (row.span(), self.next_position);
                let rows = stored(view, entry.key())?;
                self.next_position += 1;
                entry.insert(Held { span, position, rows })
            }
        };
        let live = rows.last().filter(|it| !it.is_empty() && !codec.row(it).is_tombstone());
        let mut new = Vec::new();
        match action {
            Action::Remove => {
                let at = likest(codec, rows, &row, view.definition().codings.len())?;
                self.removed = (at < rows.len()).then(|| rows.remove(at));
                return Ok(true);
            }
            Action::Delete | Action::Leave => {
                self.removed = live.cloned();
                tombstone_of(codec, &row, &mut new)?;
            }
            _ if kept.is_empty() => new.extend(bytes),
            _ => match removed.as_ref().or(live.filter(|_| action != Action::Add)) {
                Some(earlier) => {
                    codec.write_completed((&row, &codec.row(earlier)), kept, &mut new)?
                }
                // A row that loses needs no values.
                None if is_versioned && let Some(held) = rows.last() => {
                    return Ok(!supersede(rules, &mut held.clone(), (bytes, 0))?);
                }
                None => return Ok(false),
            },
        }
        if is_versioned {
            rows.resize(1, Vec::new());
            return supersede(rules, &mut rows[0], (&new, 0)).map(|_| true);
        } else if action != Action::Add {
            rows.clear();
        }
        rows.extend(action.gives_row().then_some(new));
        Ok(true)
    }

    /// Moves what is held to `changes`. In the middle of a transaction, a key that has several rows for
    /// the moment stays.
    pub(super) fn stage(
        &mut self,
        view: &View,
        changes: &mut Changes,
        is_whole: bool,
    ) -> Result<()> {
        let (codec, mut scatter) = (view.codec(), changes.loading.staging.scatter());
        let may_stay = !is_whole && view.definition().on_duplicate == OnDuplicate::Error;
        changes.log = is_versioned(view).then_some(LogOrder(Shape::Single));
        let mut tombstone = Vec::new();
        for ((key, _), held) in self.held.extract_if(|_, held| !may_stay || held.rows.len() < 2) {
            let hash = hash_key(&key);
            if changes.log.is_none() {
                tombstone.clear();
                codec.write_tombstone(&key, &[], &mut tombstone);
                if codec.is_ordered() {
                    codec.place(&mut tombstone, held.span, 0);
                }
                scatter.push(hash, 0, &tombstone)?;
            }
            for (position, row) in (held.position + 1..).zip(&held.rows) {
                scatter.push(hash, position, row)?;
            }
        }
        if self.held.is_empty() {
            (self.held, self.next_position) = Default::default();
        }
        let manifest = &mut changes.manifest;
        for maker in self.makers.drain(..) {
            maker.categories.settle(&mut manifest.definition, &mut manifest.properties);
        }
        Ok(())
    }
}

fn left_out(why: &str) -> Error {
    Error::new(
        ErrorKind::Table,
        format!(
            "the change leaves out a long value that is as it was, and {why}; in PostgreSQL, ALTER TABLE \
             … REPLICA IDENTITY FULL puts every value in the log"
        ),
    )
}
