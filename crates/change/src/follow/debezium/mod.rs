//! Follows Debezium's events, which come as lines of JSON, perhaps more than once each.

mod arrays;
mod columns;
mod document;
mod encoding;
mod envelope;
mod events;
mod lines;
mod value;

use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema};
use columns::Columns;
use encoding::Encoding;
use events::Events;
use fileset_common::{BuildOptions, Error, ErrorKind, Result};
use fileset_format::Shape;
use fileset_lookup::properties::now_unix_millis;
use fileset_lookup::rows::KeyPlan;
use fileset_store::Transaction;
use fileset_values::Spelling;
use lines::{Lines, Next};

use super::follower::Follower;
use super::recipe::recipe;
use super::rows::Rows;
use super::{Run, STEP};
use crate::build::build_in;
use crate::provenance::{POSITION, SOURCE};
use crate::update::check_versions;

fn in_line(line: u64) -> impl FnOnce(String) -> Error {
    move |why| Error::new(ErrorKind::Table, format!("line {line}: {why}"))
}

/// Makes an empty fileset with the columns of the first row. False if none comes.
fn build(
    transaction: &mut Transaction,
    (lines, events): (&mut Lines, &mut Events),
    recipe: &BuildOptions,
    run: &mut Run<'_>,
) -> Result<bool> {
    while !run.is_cancelled() {
        let line = match lines.peek(STEP)? {
            Next::Line(line) => line,
            Next::Pause => continue,
            Next::End => break,
        };
        events.push(line).map_err(in_line(events.line + 1))?;
        if let Some(mut fields) = events.first_fields.take() {
            let names: Vec<_> = fields.iter().map(Field::name).collect();
            let encodings = Encoding::given(&run.options.encoded, &names)?;
            for (field, encoding) in fields.iter_mut().zip(encodings) {
                if let Some(data_type) = encoding.and_then(|it| it.data_type(38)) {
                    field.set_data_type(data_type);
                }
            }
            let none = RecordBatch::new_empty(Arc::new(Schema::new(fields)));
            let mut recipe = recipe.clone();
            recipe.guards.min_rows = None;
            let properties = [(SOURCE.into(), "Debezium's events".into())];
            build_in(transaction, none.into(), &recipe, properties.into())?;
            run.report.generations += 1;
            return Ok(true);
        }
        let size = line.len();
        lines.take(size);
        events.line += 1;
    }
    Ok(false)
}

pub(super) fn follow(
    transaction: &mut Transaction,
    input: Box<dyn Read + Send>,
    run: &mut Run<'_>,
) -> Result<()> {
    let (options, current) = (run.options, transaction.previous()?);
    if options.once || options.rebuild || options.slot.is_some() || options.query_timeout.is_some()
    {
        return Err(Error::usage(
            "--once, --rebuild, --slot and --query-timeout need a database URL",
        ));
    }
    let recipe = recipe(options, current.as_ref(), false)?;
    // Debezium spells numbers and dates in its own way, whatever a file of the build did.
    let spelling = recipe.read.spelling()?.timezone_only();
    let mut lines = Lines::new(input, options.resources.memory_bytes()? / 8)?;
    let mut events = Events::of(options.table.clone());
    // A damaged generation is not absent.
    if matches!(transaction.folder().pointer(), Err(fileset_store::Error::NotAFileset(_))) {
        KeyPlan::new(&recipe.keys).map_err(|error| error.within("there is no fileset yet"))?;
        if !build(transaction, (&mut lines, &mut events), &recipe, run)? {
            return Err(Error::new(ErrorKind::Table, "no event had a row, so there is no fileset"));
        }
    }
    let mut follower = Follower::new(transaction, options, spelling.clone())?;
    check_versions(follower.view.definition())?;
    if follower.view.shape() == Shape::Group {
        return Err(Error::usage(
            "an event may come twice, which a fileset built with --on-duplicate all could not tell from a \
             second row; key it by the table's primary key",
        ));
    }
    events.columns = Some(Columns::of(&follower.view, options, &recipe.read.spelling()?)?);
    let (mut has_heartbeats, mut fresh_at, mut stamped) = (false, None, Instant::now());
    loop {
        let is_last = run.is_cancelled();
        let outcome = read(&mut lines, &mut events, &follower, is_last).and_then(|has_ended| {
            events.check_lookups(has_ended).map_err(|(line, why)| in_line(line)(why))?;
            Ok(has_ended)
        });
        let heard = take(&mut events, &mut follower, &spelling, run);
        has_heartbeats |= heard.as_ref().is_ok_and(|heard| heard.heartbeat);
        let is_silent = !heard.as_ref().is_ok_and(|heard| heard.anything);
        let has_ended = heard.and(outcome).map(|has_ended| has_ended || is_last);
        // Silence shows that nothing has changed, unless the input has ended or heartbeats are due.
        if !is_silent || !has_heartbeats && matches!(has_ended, Ok(false)) {
            fresh_at = Some(now_unix_millis());
        } else if !has_heartbeats && !follower.has_changes {
            fresh_at = None;
        }
        let is_due = match has_ended {
            Ok(false) if follower.has_changes => Instant::now() >= follower.ready_at(),
            Ok(false) => fresh_at.is_some() && stamped.elapsed() >= follower.heartbeat(),
            Ok(true) if !is_last => follower.settle()? || follower.has_changes,
            // What has been read cannot be read again, so even a failure publishes it.
            _ => follower.has_changes,
        };
        if is_due {
            let position = events.position.clone().filter(|_| has_ended.is_ok());
            let properties = position.map(|position| (POSITION.to_owned(), position));
            follower.publish(fresh_at.take(), properties.into_iter().collect(), &mut run.report)?;
            stamped = Instant::now();
        } else {
            follower.write(true)?;
        }
        if has_ended? {
            return Ok(());
        }
    }
}

/// Reads until it is time to publish, and says whether the input has ended. The `last` read takes only
/// what has left the input already.
fn read(
    lines: &mut Lines,
    events: &mut Events,
    follower: &Follower<'_>,
    is_last: bool,
) -> Result<bool> {
    let (started, mut bytes) = (Instant::now(), 0);
    loop {
        let has_changes = follower.has_changes || events.read.events > 0;
        let deadline =
            if has_changes { follower.ready_at().min(started + STEP) } else { started + STEP };
        let patience = if is_last {
            Duration::ZERO
        } else {
            deadline.saturating_duration_since(Instant::now())
        };
        // A backlog goes in large steps.
        if lines.is_between_blocks()
            && (bytes >= follower.step_bytes()? || started.elapsed() >= 2 * STEP)
        {
            return Ok(false);
        }
        match lines.peek(patience)? {
            Next::Line(line) => {
                events.line += 1;
                events.push(line).map_err(in_line(events.line))?;
                let size = line.len();
                lines.take(size);
                bytes += size;
            }
            Next::Pause => return Ok(false),
            Next::End => return Ok(true),
        }
    }
}

struct Heard {
    anything: bool,
    heartbeat: bool,
}

/// Gives the follower what has been read.
fn take(
    events: &mut Events,
    follower: &mut Follower<'_>,
    spelling: &Spelling,
    run: &mut Run<'_>,
) -> Result<Heard> {
    let read = std::mem::take(&mut events.read);
    read.notes.iter().for_each(|note| (run.note)(note));
    if read.is_truncated {
        follower.truncate()?;
    }
    if let Some(columns) = events.columns.as_ref().filter(|_| !read.rows.is_empty()) {
        let (batch, place) = (columns.batch(&read.rows, spelling)?, &|row: usize| {
            format!("line {}", read.lines[row])
        });
        follower.take(&Rows { batch, actions: read.actions, place })?;
    }
    run.report.changes += read.events;
    Ok(Heard { anything: read.events > 0 || read.has_heartbeat, heartbeat: read.has_heartbeat })
}
