//! The rows that lookups turn away, and the records that cannot be parsed, in input order.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use fileset_common::{Error, Result, one_spelling, quoted};
use fileset_lookup::{Names, Reject};
use fileset_tables::{Batch, Chunks, Layout, Reader, Shape, Writer};

use crate::stage::chain::Chain;
use crate::stage::json::names_by_record;
use crate::stage::pipeline::InputRows;

/// Stands for a lookup's number, where the reader has rejected a record.
const READER: usize = usize::MAX;
/// Rejects are written this many at a time.
const PIECE_REJECTS: usize = 1 << 16;

type TypeNotes = Box<dyn FnMut(&Batch) -> ArrayRef + Send + Sync>;

struct RejectsFile {
    /// With neither, the rows are held in memory.
    path: Option<PathBuf>,
    writer: Option<Writer>,
    /// It replaces an input, whose rows are safe only once all of them have been dealt with.
    is_input: bool,
    /// The columns that it adds.
    fields: Vec<FieldRef>,
    /// The one after those, if the file would else lose the input's types.
    types: Option<(FieldRef, TypeNotes)>,
    /// Those of the input rows in hand, each with its lookup's number.
    waiting: Vec<(usize, Reject)>,
    /// Whether JSON records must fit its columns.
    is_table: bool,
}

impl RejectsFile {
    fn noting_types(&mut self, batches: Vec<Batch>) -> Result<Vec<Batch>> {
        let Some((field, notes)) = &mut self.types else { return Ok(batches) };
        let add = |batch: Batch| {
            let notes = notes(&batch);
            Ok(batch.append(std::slice::from_ref(field), vec![notes])?)
        };
        batches.into_iter().map(add).collect()
    }
}

pub(in crate::stage) struct Rejects {
    files: Vec<RejectsFile>,
    /// For each lookup: its name, and which of `files` it writes to.
    lookups: Vec<(String, Option<usize>)>,
    malformed_file: Option<usize>,
    shape: Shape,
    /// The input rows in hand, and how many records came before them.
    input: Option<InputRows>,
    records_before: usize,
    /// Whether rows have left as a stream, so that their rejects must stay whatever follows.
    is_streaming: bool,
    /// The rejects that go to no file. The first batch is empty, to give the columns.
    held: Vec<RecordBatch>,
}

impl Rejects {
    pub(super) fn create(
        chain: &Chain,
        (chunks, input_layout, inputs): (&Chunks, Option<&Layout>, &[PathBuf]),
        memory_bytes: usize,
    ) -> Result<Self> {
        let (mut files, mut held) = (Vec::<RejectsFile>::new(), Vec::new());
        let mut file_at = |path: Option<&Path>, takes_malformed: bool| -> Result<usize> {
            let real = path.map(one_spelling);
            if let Some(known) = files.iter().position(|file| file.path == real) {
                return Ok(known);
            }
            let layout =
                path.map(|path| Layout::for_output(Some(path), None, input_layout)).transpose()?;
            let by_record = names_by_record(input_layout, layout.as_ref());
            let mut names = Names::new(if by_record { vec![] } else { chunks.names() }, Vec::new());
            let fields = added_fields(&mut names, takes_malformed);
            let notes = input_layout.zip(layout.as_ref());
            let notes = notes.map(|(input, own)| chunks.shape().type_notes(input, own));
            let types = notes
                .transpose()?
                .flatten()
                .map(|(name, notes)| (names.add(&Field::new(name, DataType::Utf8, true)), notes));
            let create = |layout: Layout| {
                let added = fields.iter().chain(types.iter().map(|(field, _)| field));
                let added: Vec<_> = added.cloned().collect();
                Writer::create(path, &layout.within(memory_bytes, 1), &chunks.shape(), &added)
            };
            let writer = layout.map(create).transpose()?;
            if writer.is_none() {
                let input = chunks.schema();
                let all = [input.fields(), &fields[..]].concat();
                let all = Schema::new_with_metadata(all, input.metadata().clone());
                held.push(RecordBatch::new_empty(Arc::new(all)));
            }
            let is_input = real.is_some() && inputs.iter().any(|it| Some(one_spelling(it)) == real);
            files.push(RejectsFile {
                path: real,
                writer,
                is_input,
                fields,
                types,
                waiting: Vec::new(),
                is_table: !by_record,
            });
            Ok(files.len() - 1)
        };
        let options = &chain.options;
        let malformed_file = options
            .rejects_malformed()
            .then(|| file_at(options.malformed_rejects.as_deref(), true));
        let malformed_file = malformed_file.transpose()?;
        let mut lookups = Vec::new();
        for engine in &*chain.engines() {
            let (setup, path) = (&engine.setup, engine.setup.options.rejects.as_deref());
            let file = setup.rejects().then(|| file_at(path, false));
            lookups.push((setup.name.clone(), file.transpose()?));
        }
        Ok(Self {
            files,
            lookups,
            malformed_file,
            shape: chunks.shape(),
            input: None,
            records_before: 0,
            is_streaming: false,
            held,
        })
    }

    /// Writes the rejects of the rows in hand, and takes the `next`.
    pub(in crate::stage) fn turn_to(
        &mut self,
        next: Option<InputRows>,
        is_stream: bool,
    ) -> Result<()> {
        if is_stream && !std::mem::replace(&mut self.is_streaming, true) {
            let files = self.files.iter_mut().filter(|file| !file.is_input);
            files.filter_map(|file| file.writer.as_mut()).try_for_each(Writer::reveal)?;
        }
        let Some(input) = std::mem::replace(&mut self.input, next) else { return Ok(()) };
        if let Some(file) = self.malformed_file {
            let reject = |(position, _): &(u64, _)| Reject {
                position: *position,
                reason: "malformed".into(),
            };
            self.files[file].waiting.extend(input.malformed.iter().map(|it| (READER, reject(it))));
        }
        let mut misfit = None;
        for file in 0..self.files.len() {
            let (mut waiting, mut row) = (std::mem::take(&mut self.files[file].waiting), 0);
            waiting.sort_by_key(|(_, reject)| reject.position);
            for rejects in waiting.chunks(PIECE_REJECTS) {
                let runs =
                    rejects.chunk_by(|(one, _), (other, _)| (*one == READER) == (*other == READER));
                let mut batches = Vec::new();
                for run in runs {
                    let rows = self.rows(run, (&input, &mut row), &self.files[file].fields)?;
                    batches.extend(self.fit(rows, &self.files[file], &mut misfit)?);
                }
                let batches = self.files[file].noting_types(batches)?;
                match &mut self.files[file].writer {
                    Some(writer) => writer.write(writer.encoder().encode(&batches)?)?,
                    None => self.held.extend(batches.iter().map(|it| it.columns().clone())),
                }
            }
        }
        self.records_before += input.batch.len() + input.malformed.len();
        misfit.map_or(Ok(()), Err)
    }

    /// A piped JSON record may have a field that the file has no column for. It is then kept whole,
    /// as a text, or else it ends the run.
    fn fit(
        &self,
        rows: Batch,
        file: &RejectsFile,
        misfit: &mut Option<Error>,
    ) -> Result<Vec<Batch>> {
        let wider = if file.is_table { rows.wider_records(&self.shape) } else { Vec::new() };
        let (mut batches, mut done) = (Vec::new(), 0);
        for (row, field, text) in wider {
            if file.fields.len() < Reader::REJECTS_COLUMNS.len() {
                let message = format!(
                    "a rejected record has the new field {}, and the rejects file took its columns \
                     from the first records of the pipe; end its name in .jsonl. The record is {}",
                    quoted(&field),
                    fileset_values::printable(&text)
                );
                misfit.get_or_insert(Error::usage(message));
                break;
            }
            let one = rows.slice(row, 1);
            let columns = one.columns().columns();
            let mut added = columns[columns.len() - file.fields.len()..columns.len() - 1].to_vec();
            added.push(Arc::new(StringArray::from(vec![text])));
            batches.push(rows.slice(done, row - done));
            batches.push(self.shape.blank_rows(1)?.append(&file.fields, added)?);
            done = row + 1;
        }
        batches.push(rows.slice(done, rows.len() - done));
        batches.retain(|batch| !batch.is_empty());
        Ok(batches)
    }

    /// Rejects that are all malformed, or none of which is. `row` only moves forward in the input.
    fn rows(
        &self,
        rejects: &[(usize, Reject)],
        (InputRows { batch, malformed }, row): (&InputRows, &mut usize),
        fields: &[FieldRef],
    ) -> Result<Batch> {
        let (mut rows, mut numbers, mut texts) = (Vec::new(), Vec::new(), Vec::new());
        for (lookup, Reject { position, .. }) in rejects {
            while *row < batch.len() && batch.position(*row) < *position {
                *row += 1;
            }
            let malformed_before = malformed.partition_point(|(it, _)| it < position);
            rows.push(*row as u32);
            numbers.push((self.records_before + *row + malformed_before + 1) as i64);
            texts.push((*lookup == READER).then(|| &malformed[malformed_before].1));
        }
        let names =
            rejects.iter().map(|(lookup, _)| self.lookups.get(*lookup).map(|(name, _)| name));
        let mut arrays: Vec<ArrayRef> = vec![
            Arc::new(Int64Array::from(numbers)),
            Arc::new(StringArray::from_iter(names)),
            Arc::new(StringArray::from_iter_values(rejects.iter().map(|it| &it.1.reason))),
        ];
        if fields.len() > arrays.len() {
            arrays.push(Arc::new(StringArray::from_iter(texts)));
        }
        let input = match rejects[0].0 {
            READER => self.shape.blank_rows(rejects.len())?,
            _ => batch.take(&rows)?,
        };
        Ok(input.append(fields, arrays)?)
    }

    pub(in crate::stage) fn add(&mut self, lookup: usize, rejects: Vec<Reject>) {
        if let Some(file) = self.lookups[lookup].1 {
            self.files[file].waiting.extend(rejects.into_iter().map(|it| (lookup, it)));
        }
    }

    pub(in crate::stage) fn take_held(&mut self) -> Vec<RecordBatch> {
        let empty = self.held.first().cloned().into_iter().collect();
        std::mem::replace(&mut self.held, empty)
    }

    /// The files that should appear, with all their rows written.
    pub(super) fn take_writers(&mut self, is_whole: bool) -> Result<Vec<Writer>> {
        self.turn_to(None, false)?;
        let files = self.files.drain(..).filter(|file| is_whole || !file.is_input);
        Ok(files.filter_map(|file| file.writer).collect())
    }

    /// Whether rows may have left whose rejects have not all come.
    pub(in crate::stage) fn are_awaited(&self) -> bool {
        self.is_streaming && self.input.is_some()
    }

    /// Completes the files of rows that have left as a stream, whatever becomes of the run.
    pub(in crate::stage) fn finish_streamed(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_streaming) {
            return Ok(());
        }
        let written = self.turn_to(None, false);
        let files = self.files.iter_mut().filter(|file| !file.is_input);
        let finished: Vec<_> =
            files.filter_map(|file| file.writer.take()).map(Writer::finish).collect();
        written.and(finished.into_iter().try_for_each(|outcome| Ok(outcome?)))
    }
}

/// The columns that follow those that have the `names`.
fn added_fields(names: &mut Names, takes_malformed: bool) -> Vec<FieldRef> {
    let [row, lookup, reason, text] = Reader::REJECTS_COLUMNS;
    let fields = [
        Field::new(row, DataType::Int64, false),
        Field::new(lookup, DataType::Utf8, takes_malformed),
        Field::new(reason, DataType::Utf8, false),
    ];
    let text = takes_malformed.then(|| Field::new(text, DataType::Utf8, true));
    fields.iter().chain(&text).map(|field| names.add(field)).collect()
}
