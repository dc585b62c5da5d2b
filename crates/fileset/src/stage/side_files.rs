//! The files that a run writes beside its output: rejects, fetched rows and stats.

mod rejects;
mod seen;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use arrow_array::BooleanArray;
use arrow_select::filter::filter_record_batch;
use fileset_change::load::budget_for_this_run;
use fileset_common::parallel::lock;
use fileset_common::{Error, ErrorKind, Output, Result, one_spelling};
use fileset_lookup::Saved;
use fileset_tables::{Batch, Chunks, Layout, Reader, Writer};
use fileset_values::{is_remote, printable, without_secrets};

use self::rejects::Rejects;
use self::seen::Seen;
use super::chain::Chain;
use super::stats::Stats;

/// `None` once it has been finished.
type SharedWriter = Arc<Mutex<Option<Writer>>>;

pub(super) struct SideFiles {
    pub(super) rejects: Rejects,
    fetched: Vec<(Arc<Saved>, SharedWriter)>,
}

/// Refuses an output that would silently replace another, or a file that the run reads. Only the main
/// output may replace an input, whose columns it has; and new rejects the old ones that are tried again.
pub(super) fn check_distinct(chain: &Chain, input: &Reader, output: Option<&Output>) -> Result<()> {
    let is_device = |path: &PathBuf| path.metadata().is_ok_and(|metadata| !metadata.is_file());
    let engines = chain.engines();
    let options = || engines.iter().map(|engine| &engine.setup.options);
    let mut seen = HashSet::new();
    let rejects_files = chain.rejects_files();
    let rejects = rejects_files.iter().filter(|path| seen.insert(one_spelling(path)));
    let fetched = options().filter_map(|options| options.save_fetched.as_ref());
    let others: Vec<_> = rejects.chain(fetched).chain(&chain.options.stats).collect();
    if output.is_none() && others.is_empty() {
        return Ok(());
    }
    let claim = |taken: &mut HashSet<PathBuf>, path: &PathBuf| {
        if taken.insert(one_spelling(path)) || is_device(path) {
            return Ok(());
        }
        let name = format!("{:?}", without_secrets(&path.to_string_lossy()));
        let path = if path == "-" { "the standard stream" } else { &name };
        Err(Error::usage(format!(
            "{path} is already read or written by this run; name another file"
        )))
    };
    let references =
        engines.iter().flat_map(|it| it.with_alternatives()).flat_map(|it| &it.setup.files_read);
    let mut taken = references.map(|path| one_spelling(path)).collect();
    if let Some(output) = output {
        claim(&mut taken, &output.path.clone().unwrap_or_else(|| "-".into()))?;
    }
    // Such rejects are replaced only at the end, which a pipe may never reach.
    let is_tried_again = |path: &PathBuf| {
        seen.contains(path) && input.total_bytes().is_some() && Reader::is_rejects_file(path)
    };
    taken.extend(
        input.files().iter().map(|path| one_spelling(path)).filter(|it| !is_tried_again(it)),
    );
    others.into_iter().try_for_each(|path| claim(&mut taken, path))
}

impl SideFiles {
    /// `inputs` are the files that the run reads.
    pub(super) fn create(
        chain: &Chain,
        chunks: &Chunks,
        input_layout: Option<&Layout>,
        inputs: &[PathBuf],
    ) -> Result<Self> {
        let memory_bytes =
            chain.options.resources.memory_bytes()? / 2 / chain.engines().len().max(1);
        let rejects = Rejects::create(chain, (chunks, input_layout, inputs), memory_bytes)?;
        // The stats come last, perhaps after months, which is late to learn of a mistyped folder.
        if let Some(path) = chain.options.stats.as_deref().filter(|path| !is_remote(path))
            && let Some(folder) = path.parent().filter(|folder| *folder != "")
            && let Err(cause) = folder.metadata()
        {
            let name = printable(&path.to_string_lossy());
            return Err(fileset_tables::Error::Write { name, cause }.into());
        }
        let mut this = Self { rejects, fetched: Vec::new() };
        for engine in &*chain.engines() {
            let options = &engine.setup.options;
            if let Some(path) = &options.save_fetched {
                // A row that an earlier run left in the cache would never reach this run's file.
                engine.database.iter().for_each(|database| database.0.clear_cache());
                let writer = Output::file(path).writer(engine.fileset.schema(), memory_bytes, 1)?;
                let (encoder, writer) = (writer.encoder(), Arc::new(Mutex::new(Some(writer))));
                this.fetched.push((engine.setup.saved.clone(), writer.clone()));
                let budget = budget_for_this_run(memory_bytes, &chain.options.resources);
                let mut seen = Seen::new(budget.spill_folder)?;
                engine.setup.saved.send_to(Some(Box::new(move |rows, keys| {
                    let is_new = seen.add(keys).map_err(|cause| {
                        Error::from(cause).within("--save-fetched cannot note its keys in TMPDIR")
                    })?;
                    let rows = filter_record_batch(rows, &BooleanArray::from(is_new))?;
                    let piece = encoder.encode(&[Batch::from_arrow(rows)])?;
                    Ok(lock(&writer).as_mut().map_or(Ok(()), |writer| writer.write(piece))?)
                })));
            }
        }
        Ok(this)
    }

    /// Puts these files and the `main` output in their places together. Of a run that is not whole,
    /// only the rejects and the stats appear.
    pub(super) fn finish(
        &mut self,
        main: Option<Writer>,
        stats: Option<(&Path, Stats)>,
        is_whole: bool,
    ) -> Result<()> {
        self.rejects.finish_streamed()?;
        let mut writers = self.rejects.take_writers(is_whole)?;
        if is_whole {
            writers.extend(self.fetched.iter().filter_map(|(_, writer)| lock(writer).take()));
            writers.extend(main);
        }
        finish_together(writers, stats)
    }
}

pub(super) fn finish_together(writers: Vec<Writer>, stats: Option<(&Path, Stats)>) -> Result<()> {
    let json = stats.as_ref().map(|(_, stats)| serde_json::to_string_pretty(stats));
    let json =
        json.transpose().map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))?;
    let json = json.map(|json| json + "\n");
    let document = stats.map(|(path, _)| path).zip(json.as_ref().map(String::as_bytes));
    Ok(Writer::finish_together(writers, document)?)
}

impl Drop for SideFiles {
    fn drop(&mut self) {
        self.fetched.iter().for_each(|(saved, _)| saved.send_to(None));
    }
}
