//! The files that a run writes beside its output: rejects, fetched rows and stats.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, Int64Array, StringArray};
use arrow_schema::{DataType, Field, FieldRef};
use fileset_common::parallel::lock;
use fileset_common::{Error, ErrorKind, Output, Result};
use fileset_lookup::{Names, Reject, Saved};
use fileset_tables::{Batch, Chunks, Layout, Writer};

use super::chain::Chain;
use super::stats::Stats;

/// Rejects wait, so that they can be put in input order, unless several matches have multiplied them.
const MAX_WAITING_REJECTS: usize = 1 << 18;

/// `None` once it has been finished.
type SharedWriter = Arc<Mutex<Option<Writer>>>;

struct RejectsFile {
    path: PathBuf,
    writer: Writer,
    waiting: Vec<(usize, Reject)>,
}

pub(super) struct SideFiles {
    rejects: Vec<RejectsFile>,
    /// For each lookup: its name, and which of `rejects` it writes to.
    lookups: Vec<(String, Option<usize>)>,
    fields: Vec<FieldRef>,
    /// The input rows in hand, and how many came before them.
    input: Option<Batch>,
    rows_before: usize,
    fetched: Vec<(Arc<Saved>, SharedWriter)>,
}

/// Refuses an output that would silently replace another, or a file that the run reads. Only the main
/// output may replace an input, whose columns it has.
pub(super) fn check_distinct(chain: &Chain, inputs: &[PathBuf], output: &Output) -> Result<()> {
    let resolve = |path: &PathBuf| {
        path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.clone())
    };
    let is_device = |path: &PathBuf| path.metadata().is_ok_and(|metadata| !metadata.is_file());
    let (engines, main) = (chain.engines(), output.path.clone().unwrap_or_else(|| "-".into()));
    let setups = || engines.iter().map(|engine| &engine.setup);
    let mut rejects: Vec<_> = setups().filter_map(|setup| setup.options.rejects.as_ref()).collect();
    rejects.sort_by_key(|path| resolve(path));
    rejects.dedup_by_key(|path| resolve(path));
    let fetched = setups().filter_map(|setup| setup.options.save_fetched.as_ref());
    let mut taken: Vec<_> =
        setups().flat_map(|setup| &setup.reference_files).map(resolve).collect();
    for (at, path) in
        [&main].into_iter().chain(rejects).chain(fetched).chain(&chain.options.stats).enumerate()
    {
        if taken.contains(&resolve(path)) && !is_device(path) {
            let path = if path == "-" { "the standard stream".into() } else { format!("{path:?}") };
            return Err(Error::usage(format!(
                "{path} is already read or written by this run; name another file"
            )));
        }
        taken.extend(inputs.iter().filter(|_| at == 0).chain([path]).map(resolve));
    }
    Ok(())
}

impl SideFiles {
    pub(super) fn create(
        chain: &Chain,
        chunks: &Chunks,
        input_layout: Option<&Layout>,
    ) -> Result<Self> {
        let (rejects, lookups, fields, fetched) = Default::default();
        let mut this = Self { rejects, lookups, fields, input: None, rows_before: 0, fetched };
        for engine in &*chain.engines() {
            let options = &engine.setup.options;
            let file =
                options.rejects.as_ref().map(|path| this.rejects_file(path, chunks, input_layout));
            this.lookups.push((engine.setup.name.clone(), file.transpose()?));
            if let Some(path) = &options.save_fetched {
                // A row that an earlier run left in the cache would never reach this run's file.
                engine.database.iter().for_each(|database| database.0.clear_cache());
                let writer = Output::file(path).writer(engine.fileset.schema())?;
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
        path: &Path,
        chunks: &Chunks,
        input_layout: Option<&Layout>,
    ) -> Result<usize> {
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        if let Some(known) = self.rejects.iter().position(|file| file.path == absolute) {
            return Ok(known);
        }
        let mut names = Names::new(chunks.names(), Vec::new());
        let columns =
            [("_row", DataType::Int64), ("_lookup", DataType::Utf8), ("_reason", DataType::Utf8)];
        self.fields = columns
            .map(|(name, data_type)| names.add(&Field::new(name, data_type, false)))
            .to_vec();
        let layout = Layout::for_output(Some(path), None, input_layout)?;
        let writer = Writer::create(Some(path), &layout, &chunks.shape(), &self.fields)?;
        self.rejects.push(RejectsFile { path: absolute, writer, waiting: Vec::new() });
        Ok(self.rejects.len() - 1)
    }

    pub(super) fn begin_input(&mut self, batch: Batch) -> Result<()> {
        self.write_rejects()?;
        self.rows_before += self.input.replace(batch).map_or(0, |done| done.len());
        Ok(())
    }

    pub(super) fn add_rejects(&mut self, lookup: usize, rejects: Vec<Reject>) -> Result<()> {
        let Some(file) = self.lookups[lookup].1 else { return Ok(()) };
        let waiting = &mut self.rejects[file].waiting;
        waiting.extend(rejects.into_iter().map(|reject| (lookup, reject)));
        let crowded = waiting.len() > MAX_WAITING_REJECTS;
        // A lone lookup's rejects are in order already, and a live stream wants them now.
        let alone = self.lookups.iter().filter(|(_, its)| *its == Some(file)).count() == 1;
        if alone || crowded { self.write_rejects() } else { Ok(()) }
    }

    fn write_rejects(&mut self) -> Result<()> {
        let Some(input) = &self.input else { return Ok(()) };
        for RejectsFile { writer, waiting, .. } in
            self.rejects.iter_mut().filter(|file| !file.waiting.is_empty())
        {
            waiting.sort_by_key(|(_, reject)| reject.position);
            let mut row = 0;
            let mut row_at = |position| {
                while row + 1 < input.len() && input.position(row) < position {
                    row += 1;
                }
                row as u32
            };
            let rows: Vec<u32> =
                waiting.iter().map(|(_, reject)| row_at(reject.position)).collect();
            let numbers = rows.iter().map(|&row| (self.rows_before + row as usize + 1) as i64);
            let arrays: Vec<ArrayRef> = vec![
                Arc::new(Int64Array::from_iter_values(numbers)),
                Arc::new(StringArray::from_iter_values(
                    waiting.iter().map(|(lookup, _)| &self.lookups[*lookup].0),
                )),
                Arc::new(StringArray::from_iter_values(
                    waiting.iter().map(|(_, reject)| &reject.reason),
                )),
            ];
            waiting.clear();
            writer.write(
                writer.encoder().encode(&[input.take(&rows)?.append(&self.fields, arrays)?])?,
            )?;
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, stats: Option<(PathBuf, Stats)>) -> Result<()> {
        self.write_rejects()?;
        let fetched = self.fetched.iter().filter_map(|(_, writer)| lock(writer).take());
        self.rejects
            .drain(..)
            .map(|file| file.writer)
            .chain(fetched)
            .try_for_each(Writer::finish)?;
        let Some((path, stats)) = stats else { return Ok(()) };
        let json = serde_json::to_string_pretty(&stats)
            .map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))?;
        Ok(fileset_tables::write_whole(&path, (json + "\n").as_bytes())?)
    }
}

impl Drop for SideFiles {
    fn drop(&mut self) {
        self.fetched.iter().for_each(|(saved, _)| saved.send_to(None));
    }
}
