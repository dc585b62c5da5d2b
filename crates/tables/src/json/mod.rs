//! JSON Lines, and JSON arrays of objects.
//!
//! Records that pass to JSON output keep their bytes, and only the needed fields are read, as text.
//! To become a table, files are first scanned whole for their fields and types.

mod cut;
mod decode;
mod framing;
mod infer;
mod names;
mod nested;
mod parts;
mod rare;
mod scan;
mod unseen;
mod walk;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use arrow_schema::Schema;
use fileset_values::{NameIndex, fold_name};

use self::cut::{Cutter, Segment};
use self::decode::{Decoder, Target};
use self::framing::Framing;
pub(crate) use self::framing::is_object;
use self::infer::{Census, Type};
pub(crate) use self::infer::{holds_json, json_field};
pub(crate) use self::nested::{extract, own_field, unquoted};
pub(crate) use self::parts::{items_of, members_of};
use self::rare::Awaited;
pub(crate) use self::scan::{is_value, scan_object, write_compact};
use self::unseen::Unseen;
pub(crate) use self::walk::unquote;
use crate::block::Pool;
use crate::fields::{mark_searched, rank_as_start};
use crate::input::{Input, Inputs};
use crate::layout::Syntax;
use crate::reader::Table;
use crate::{Chunk, Chunks, Error, Format, Layout, RareField, ReadPlan, Shape, outer_column};

/// The records whose fields count as the input's columns before any scan.
const HEAD_RECORDS: usize = 1000;
const HEAD_BYTES: usize = 256 << 10;
/// The most of a pipe that is held to learn its fields and types.
const SAMPLE_BYTES: usize = 64 << 20;

/// The segments of all the files in turn.
struct Segments {
    read_ahead: VecDeque<Segment>,
    /// What ended the reading ahead. It is told after the records before it.
    failure: Option<Error>,
    cutter: Option<Cutter>,
    inputs: Inputs,
}

impl Segments {
    fn new(inputs: Inputs) -> Self {
        Self { read_ahead: VecDeque::new(), failure: None, cutter: None, inputs }
    }

    fn next(&mut self, chunk_bytes: usize) -> Result<Option<Segment>, Error> {
        self.read_ahead
            .pop_front()
            .map_or_else(|| self.cut(chunk_bytes), |segment| Ok(Some(segment)))
    }

    fn cut(&mut self, chunk_bytes: usize) -> Result<Option<Segment>, Error> {
        self.failure.take().map_or(Ok(()), Err)?;
        loop {
            if let Some(cutter) = &mut self.cutter
                && let Some(segment) = cutter.next(chunk_bytes)?
            {
                return Ok(Some(segment));
            }
            let Some(input) = self.inputs.open_like(Format::Json)? else { return Ok(None) };
            self.start(input)?;
        }
    }

    /// Reads one more segment ahead, if there is one.
    fn read_on(&mut self) -> bool {
        let segment =
            self.cut(HEAD_BYTES).unwrap_or_else(|error| self.failure.replace(error).and(None));
        segment.map(|segment| self.read_ahead.push_back(segment)).is_some()
    }

    fn start(&mut self, input: Input) -> Result<Framing, Error> {
        Ok(self.cutter.insert(Cutter::new(input.feed, input.format, &self.inputs.options)?).framing)
    }

    fn is_live(&self) -> bool {
        self.cutter.as_ref().is_some_and(Cutter::is_live)
    }

    fn sample_bytes(&self) -> usize {
        SAMPLE_BYTES.min(self.inputs.memory_bytes() / 4)
    }

    /// Every field, and whether that is known from every record.
    fn census(&mut self) -> Result<(Census, bool), Error> {
        if let Some(inputs) = self.inputs.again() {
            let threads = match inputs.options.threads {
                0 => std::thread::available_parallelism().map_or(1, usize::from),
                threads => threads,
            };
            let mut segments = Self::new(inputs);
            let segments = std::iter::from_fn(|| segments.cut(HEAD_BYTES).transpose());
            return Ok((Census::of_all(segments, threads, &self.inputs.options.nulls)?, true));
        }
        let mut room = self.sample_bytes();
        while let Some(segment) = self.read_ahead.back() {
            // A live pipe that did not fill a segment in time is not waited for.
            let is_slow = self.is_live() && segment.text.len() < HEAD_BYTES / 2;
            room = room.saturating_sub(segment.text.len());
            if is_slow || room == 0 || !self.read_on() {
                break;
            }
        }
        let mut census = Census::default();
        for segment in &self.read_ahead {
            let (_, fault) = census.add(segment, usize::MAX, &self.inputs.options.nulls);
            // The decoder will come to any other fault.
            match fault {
                Some(error) if census.is_too_wide() => return Err(error),
                Some(_) => break,
                None => {}
            }
        }
        Ok((census, false))
    }
}

pub(crate) struct JsonTable {
    segments: Segments,
    framing: Framing,
    /// The fields of the first records.
    head: Vec<String>,
    /// The columns whose numbers keep their spelling, and whether columns of integers do too.
    texts: (NameIndex, bool),
    rare: Option<RareField>,
}

impl JsonTable {
    pub(crate) fn open(first: Input, inputs: Inputs) -> Result<Self, Error> {
        let mut segments = Segments::new(inputs);
        let framing = segments.start(first)?;
        let mut census = Census::default();
        let mut held_bytes = 0;
        // Malformed lines are held until a record shows the fields, but not without limit.
        while held_bytes < segments.sample_bytes()
            && segments.read_on()
            && let Some(segment) = segments.read_ahead.back()
        {
            held_bytes += segment.text.len();
            match census.add(segment, HEAD_RECORDS, &[]) {
                (0, Some(error)) => return Err(error),
                (0, None) if segment.options.rejects_malformed => {}
                (0, None) => (segments.read_ahead, held_bytes) = Default::default(),
                _ => break,
            }
        }
        segments.inputs.first_fields = census.unmixed_fields().into();
        let head = census.into_fields().into_iter().map(|(name, _)| name).collect();
        Ok(Self { segments, framing, head, texts: Default::default(), rare: None })
    }
}

impl Table for JsonTable {
    fn names(&self) -> Vec<String> {
        let mut names = self.head.clone();
        add_missing(&mut names, &self.segments.inputs.options.expected_columns);
        add_missing(&mut names, &Vec::from_iter(self.rare.iter().map(|it| it.name.clone())));
        names
    }

    fn seen_names(&self) -> Vec<String> {
        self.head.clone()
    }

    fn layout(&self) -> Option<Layout> {
        let is_array = self.framing == Framing::Array;
        Some(Layout::plain(if is_array { Format::Json } else { Format::JsonLines }))
    }

    fn keep_text(&mut self, columns: &[String], of_integers: bool) {
        self.texts = (NameIndex::new(columns), of_integers);
    }

    fn allow_absent(&mut self, field: RareField) {
        self.rare = Some(field);
    }

    fn chunks(self: Box<Self>, plan: ReadPlan) -> Result<Chunks, Error> {
        let Self { mut segments, head, texts: (texts, of_integers), rare, .. } = *self;
        let options = segments.inputs.options.clone();
        let output = plan.columns.as_ref().and(plan.pass_to.first()).and_then(Layout::syntax);
        let (is_output_json, is_probe) = (output == Some(Syntax::Json), options.takes_rejects);
        let passes_to =
            |is_it: fn(Syntax) -> bool| plan.pass_to.iter().filter_map(Layout::syntax).any(is_it);
        // Delimited rejects note the kinds of a record's values, if those could matter again.
        let has_path = options.expected_columns.iter().any(|name| name.contains('.'));
        let notes_kinds =
            is_probe && (output.is_none() || has_path) && passes_to(|it| it != Syntax::Json);
        let syntax = (notes_kinds || passes_to(|it| it == Syntax::Json)).then_some(Syntax::Json);
        let is_complete = plan.sufficient_columns(syntax).is_none();
        let is_by_record = syntax.is_some() && !is_complete;

        let (mut names, mut types, is_scanned) = if is_by_record {
            (head, Vec::new(), false)
        } else {
            let (census, is_scanned) = segments.census()?;
            let (names, types) = census.into_fields().into_iter().unzip();
            (names, types, is_scanned)
        };
        // Text output shows numbers as they were written.
        let is_all_text = !plan.pass_to.is_empty() && plan.pass_to.iter().all(Layout::is_text);
        if is_all_text && (output.is_some() || !is_probe) {
            types.clear();
        } else if let Some(output) = output {
            types.iter_mut().for_each(|kind| *kind = kind.beside_text(output, is_scanned));
        }
        let wanted = plan.columns.as_ref().unwrap_or(&options.expected_columns);
        let (required, mut awaited) = Awaited::split(wanted, rare);
        let (mut unseen, seen) = (Unseen::new(&required, &names), NameIndex::new(&names));
        // Where every column is passed on, a nested field must not become one more, nor fill one.
        let is_taken_later = |name: &&String| {
            is_complete && outer_column(&seen, name).is_ok_and(|(_, it)| is_probe || it.is_some())
        };
        let (later, wanted): (Vec<_>, Vec<_>) = wanted.iter().partition(is_taken_later);
        let wanted: Vec<_> = wanted.into_iter().cloned().collect();
        // What becomes of a record that passes through must not depend on the first records.
        if is_by_record {
            names.clear();
        }
        add_missing(&mut names, &wanted);
        let place = segments.inputs.first_name();
        if is_scanned {
            unseen.check_outer(&place)?;
        }
        types.resize(names.len(), Type::Text);
        for (kind, name) in types.iter_mut().zip(&names) {
            if (*kind == Type::Float || of_integers && *kind != Type::Json)
                && !texts.is_missing(name)
            {
                *kind = Type::Text;
            }
        }

        let is_inside =
            |name: &str| name.match_indices('.').any(|(dot, _)| !seen.is_missing(&name[..dot]));
        // A nested key fills the column of its name in the records that lack that.
        let (asked, keys) = (NameIndex::new(&wanted), NameIndex::new(&options.expected_columns));
        let is_nested = |name: &String| {
            name.contains('.')
                && !asked.is_missing(name)
                && (is_by_record
                    || seen.is_missing(name)
                    || is_inside(name) && !keys.is_missing(name))
        };
        for (kind, _) in types.iter_mut().zip(&names).filter(|(_, name)| is_nested(name)) {
            *kind = Type::Text;
        }
        let searched = searched(&later, (&names, &types), is_scanned, &options.nulls);

        let projection = plan.projection(&names, syntax, &place)?;
        let fields = projection.iter().map(|&index| match types[index].field(&names[index]) {
            field if searched.contains(&index) => mark_searched(field, &options.nulls),
            field => field,
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let columns = projection.iter().map(|&index| &names[index]).enumerate();
        let (nested, flat): (Vec<_>, Vec<_>) = columns.partition(|(_, name)| is_nested(name));
        let mut targets: HashMap<_, _> =
            names.iter().map(|name| (name.clone(), Target::Ignored)).collect();
        targets.extend(flat.iter().map(|&(column, name)| (name.clone(), Target::Column(column))));
        let nested = nested.into_iter().map(|(column, name)| (Some(column), name.clone()));
        let checked = later.into_iter().filter(|name| is_inside(name));
        let nested = nested.chain(checked.map(|name| (None, name.clone())));
        let decoder = Arc::new(Decoder {
            schema: schema.clone(),
            types: projection.iter().map(|&index| types[index]).collect(),
            targets,
            likes: flat.iter().map(|&(column, name)| (fold_name(name), column)).collect(),
            nested: nested.collect(),
            is_complete,
            refuses_new: is_complete && !is_output_json,
            is_scanned,
            keeps_records: syntax.is_some(),
            // A record may hold few of many columns, and each still takes room.
            batch_rows: (plan.chunk_bytes / (4 * projection.len().max(1))).max(16),
            nulls: options.nulls.clone(),
            notes: segments.inputs.notes.clone(),
            pool: Pool::default(),
        });

        let shape = Shape { schema, complete: is_complete, syntax, labels: Vec::new() };
        Ok(Chunks::new(shape, names, segments.inputs.notes.clone(), move || {
            let Some(segment) = segments.next(plan.chunk_bytes)? else {
                unseen.check(&place)?;
                let awaited = awaited.take().map(|it| it.give_up(&place, &segments.inputs.notes));
                return awaited.transpose().map(|_| None);
            };
            awaited.take_if(|it| it.comes_in(&segment));
            unseen.look_in(&segment, &segments.inputs.notes);
            if segment.is_last && segments.inputs.is_single() {
                unseen.check(&place)?;
            }
            Ok(Some(Chunk::new(segment.source_bytes, decoder.clone().decode(segment))))
        }))
    }
}

/// The columns in which the `wanted` names must be searched for, as they would be in a record.
fn searched(
    wanted: &[&String],
    (names, types): (&[String], &[Type]),
    is_scanned: bool,
    nulls: &[String],
) -> HashSet<usize> {
    let mut searched = HashSet::new();
    for path in wanted {
        let start = |(at, name): (usize, &String)| Some((at, rank_as_start(name, path)?.1));
        let starts: Vec<_> = names.iter().enumerate().filter_map(start).collect();
        let is_plain = match starts[..] {
            // Only a pipe puts strings, with their quotes, into a column of JSON.
            [(at, Reverse(len))] if len == path.len() => is_scanned || types[at] != Type::Json,
            [(at, _)] => !matches!(types[at], Type::Text | Type::Null) && nulls.is_empty(),
            _ => false,
        };
        searched.extend(starts.iter().map(|(at, _)| *at).filter(|_| !is_plain));
    }
    searched
}

fn add_missing(names: &mut Vec<String>, more: &[String]) {
    let mut known = NameIndex::new(&*names);
    for name in more {
        if known.is_missing(name) {
            known.push(name);
            names.push(name.clone());
        }
    }
}
