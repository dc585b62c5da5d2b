//! The files that a run writes beside its output: rejects, fetched rows and stats.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use fileset_common::parallel::lock;
use fileset_common::{Error, ErrorKind, Output, Result};
use fileset_lookup::{Names, Reject, Saved};
use fileset_tables::{Batch, Chunks, Layout, Writer};

use super::chain::Chain;
use super::json::names_by_record;
use super::stats::Stats;
use super::waiting::Waiting;

/// `None` once it has been finished.
type SharedWriter = Arc<Mutex<Option<Writer>>>;

struct RejectsFile {
    /// With neither, the rows are held in memory.
    path: Option<PathBuf>,
    writer: Option<Writer>,
    /// The columns that it adds.
    fields: Vec<FieldRef>,
    /// The lookups that write to it.
    lookups: usize,
    waiting: Waiting,
}

pub(super) struct SideFiles {
    rejects: Vec<RejectsFile>,
    /// For each lookup: its name, and which of `rejects` it writes to.
    lookups: Vec<(String, Option<usize>)>,
    /// The input rows in hand, and how many came before them.
    input: Option<Batch>,
    rows_before: usize,
    /// The rejects that go to no file. The first batch is empty, to give the columns.
    held: Vec<RecordBatch>,
    fetched: Vec<(Arc<Saved>, SharedWriter)>,
}

/// One spelling for all the names of a file, which need not exist yet.
fn resolve(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let in_real_folder =
        || Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?));
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| absolute.clone())
}

/// Refuses an output that would silently replace another, or a file that the run reads. Only the main
/// output may replace an input, whose columns it has.
pub(super) fn check_distinct(
    chain: &Chain,
    inputs: &[PathBuf],
    output: Option<&Output>,
) -> Result<()> {
    let is_device = |path: &PathBuf| path.metadata().is_ok_and(|metadata| !metadata.is_file());
    let engines = chain.engines();
    let options = || engines.iter().map(|engine| &engine.setup.options);
    let mut seen = HashSet::new();
    let rejects = options().filter_map(|options| options.rejects.as_ref());
    let rejects = rejects.filter(|path| seen.insert(resolve(path)));
    let fetched = options().filter_map(|options| options.save_fetched.as_ref());
    let others: Vec<_> = rejects.chain(fetched).chain(&chain.options.stats).collect();
    if output.is_none() && others.is_empty() {
        return Ok(());
    }
    let claim = |taken: &mut HashSet<PathBuf>, path: &PathBuf| {
        if taken.insert(resolve(path)) || is_device(path) {
            return Ok(());
        }
        let path = if path == "-" { "the standard stream".into() } else { format!("{path:?}") };
        Err(Error::usage(format!(
            "{path} is already read or written by this run; name another file"
        )))
    };
    let references = engines
        .iter()
        .flat_map(|it| it.with_alternatives())
        .flat_map(|it| &it.setup.reference_files);
    let mut taken = references.map(|path| resolve(path)).collect();
    if let Some(output) = output {
        claim(&mut taken, &output.path.clone().unwrap_or_else(|| "-".into()))?;
    }
    taken.extend(inputs.iter().map(|path| resolve(path)));
    others.into_iter().try_for_each(|path| claim(&mut taken, path))
}

impl SideFiles {
    pub(super) fn create(
        chain: &Chain,
        chunks: &Chunks,
        input_layout: Option<&Layout>,
    ) -> Result<Self> {
        let (rejects, lookups, held, fetched) = Default::default();
        let mut this = Self { rejects, lookups, input: None, rows_before: 0, held, fetched };
        let memory_bytes =
            chain.options.resources.memory_bytes()? / 2 / chain.engines().len().max(1);
        for engine in &*chain.engines() {
            let options = &engine.setup.options;
            let file = engine.setup.rejects().then(|| {
                this.rejects_file(options.rejects.as_deref(), chunks, input_layout, memory_bytes)
            });
            this.lookups.push((engine.setup.name.clone(), file.transpose()?));
            if let Some(path) = &options.save_fetched {
                // A row that an earlier run left in the cache would never reach this run's file.
                engine.database.iter().for_each(|database| database.0.clear_cache());
                let writer = Output::file(path).writer(engine.fileset.schema(), memory_bytes, 1)?;
                let (encoder, writer) = (writer.encoder(), Arc::new(Mutex::new(Some(writer))));
                this.fetched.push((engine.setup.saved.clone(), writer.clone()));
                engine.setup.saved.send_to(Some(Box::new(move |rows| {
                    let piece = encoder.encode(&[Batch::from_arrow(rows)])?;
                    Ok(lock(&writer).as_mut().map_or(Ok(()), |writer| writer.write(piece))?)
                })));
            }
        }
        Ok(this)
    }

    fn rejects_file(
        &mut self,
        path: Option<&Path>,
        chunks: &Chunks,
        input_layout: Option<&Layout>,
        memory_bytes: usize,
    ) -> Result<usize> {
        let real = path.map(resolve);
        if let Some(known) = self.rejects.iter().position(|file| file.path == real) {
            self.rejects[known].lookups += 1;
            return Ok(known);
        }
        let layout =
            path.map(|path| Layout::for_output(Some(path), None, input_layout)).transpose()?;
        let taken =
            if names_by_record(input_layout, layout.as_ref()) { vec![] } else { chunks.names() };
        let mut names = Names::new(taken, Vec::new());
        let columns =
            [("_row", DataType::Int64), ("_lookup", DataType::Utf8), ("_reason", DataType::Utf8)];
        let fields = columns
            .map(|(name, data_type)| names.add(&Field::new(name, data_type, false)))
            .to_vec();
        let create = |layout: Layout| {
            Writer::create(path, &layout.within(memory_bytes, 1), &chunks.shape(), &fields)
        };
        let writer = layout.map(create).transpose()?;
        if writer.is_none() {
            let input = chunks.schema();
            let all = Schema::new_with_metadata(
                [input.fields(), &fields[..]].concat(),
                input.metadata().clone(),
            );
            self.held.push(RecordBatch::new_empty(Arc::new(all)));
        }
        self.rejects.push(RejectsFile {
            path: real,
            writer,
            fields,
            lookups: 1,
            waiting: Waiting::default(),
        });
        Ok(self.rejects.len() - 1)
    }

    pub(super) fn begin_input(&mut self, batch: Batch) -> Result<()> {
        self.write_rejects()?;
        self.rows_before += self.input.replace(batch).map_or(0, |done| done.len());
        Ok(())
    }

    pub(super) fn add_rejects(&mut self, lookup: usize, rejects: Vec<Reject>) -> Result<()> {
        let Some(file) = self.lookups[lookup].1 else { return Ok(()) };
        self.rejects[file].waiting.add(lookup, rejects);
        // A lone lookup's rejects are in order already, and a live stream wants them now.
        if self.rejects[file].lookups == 1 { self.write_rejects() } else { Ok(()) }
    }

    fn write_rejects(&mut self) -> Result<()> {
        let Some(input) = &self.input else { return Ok(()) };
        for RejectsFile { writer, fields, waiting, .. } in &mut self.rejects {
            let mut row = 0;
            waiting.drain(|rejects| {
                let mut row_at = |position| {
                    while row + 1 < input.len() && input.position(row) < position {
                        row += 1;
                    }
                    row as u32
                };
                let rows: Vec<u32> = rejects.iter().map(|(_, it)| row_at(it.position)).collect();
                let numbers = rows.iter().map(|&row| (self.rows_before + row as usize + 1) as i64);
                let names = rejects.iter().map(|(lookup, _)| &self.lookups[*lookup].0);
                let arrays: Vec<ArrayRef> = vec![
                    Arc::new(Int64Array::from_iter_values(numbers)),
                    Arc::new(StringArray::from_iter_values(names)),
                    Arc::new(StringArray::from_iter_values(rejects.iter().map(|it| &it.1.reason))),
                ];
                let batch = input.take(&rows)?.append(fields, arrays)?;
                match writer {
                    Some(writer) => writer.write(writer.encoder().encode(&[batch])?)?,
                    None => self.held.push(batch.columns().clone()),
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    pub(super) fn take_held(&mut self) -> Vec<RecordBatch> {
        let empty = self.held.first().cloned().into_iter().collect();
        std::mem::replace(&mut self.held, empty)
    }

    /// Puts these files and the `main` output in their places together.
    pub(super) fn finish(
        &mut self,
        main: Option<Writer>,
        stats: Option<(&Path, Stats)>,
    ) -> Result<()> {
        self.write_rejects()?;
        let fetched = self.fetched.iter().filter_map(|(_, writer)| lock(writer).take());
        let writers =
            self.rejects.drain(..).filter_map(|file| file.writer).chain(fetched).chain(main);
        let json = stats.as_ref().map(|(_, stats)| serde_json::to_string_pretty(stats));
        let json =
            json.transpose().map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))?;
        let json = json.map(|json| json + "\n");
        let document = stats.map(|(path, _)| path).zip(json.as_ref().map(String::as_bytes));
        Ok(Writer::finish_together(writers.collect(), document)?)
    }
}

impl Drop for SideFiles {
    fn drop(&mut self) {
        self.fetched.iter().for_each(|(saved, _)| saved.send_to(None));
    }
}
