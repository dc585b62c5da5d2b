//! Open lookups.

use std::path::PathBuf;
use std::sync::mpsc::channel;
use std::sync::{Arc, Weak};

use arrow_array::{RecordBatch, RecordBatchReader};
use fileset::fallback::{Source, from_fn};
use fileset::{Job, Lookup, Output, Reference, RunOptions};
use fileset_foreign::options::read_job;
use pyo3::prelude::*;

use crate::batch::Batch;
use crate::bound::BoundStage;
use crate::capsule;
use crate::errors::{OrRaise, exception, options, to_json};
use crate::handle::{Fileset, split_options};
use crate::input::{held_table, table};
use crate::process::Local;
use crate::rejects::{Rejecting, Rejects};
use crate::stream::Stream;
use crate::waiting::{Desk, Interrupt};

#[pyclass(frozen, module = "fileset._native")]
pub(crate) struct Stage {
    open: Local<Open>,
    #[pyo3(get)]
    writes_rejects: bool,
}

struct Open {
    stage: fileset::Stage,
    desk: Arc<Desk>,
    /// Raising it spoils the stage for good.
    interrupt: Interrupt,
}

#[derive(FromPyObject)]
enum Referred<'py> {
    Fileset(Bound<'py, Fileset>),
    Path(PathBuf),
}

impl Stage {
    fn start(py: Python<'_>, mut job: Job, desk: Arc<Desk>) -> PyResult<Self> {
        let writes_rejects = job.lookups.iter().any(|it| it.options.rejects.is_some());
        let interrupt = Interrupt::default();
        job.options.resources.monitor = interrupt.monitor.clone();
        let stage = desk.run(py, &interrupt, || fileset::Stage::open_job(job))?;
        let open = Local::new(Open { stage, desk, interrupt });
        Ok(Self { open, writes_rejects })
    }
}

#[pymethods]
impl Stage {
    /// With no `shared` options, the one lookup's own hold the run's too.
    #[new]
    fn open(
        py: Python<'_>,
        lookups: Vec<(Referred<'_>, String, Option<Py<PyAny>>)>,
        shared: Option<&str>,
    ) -> PyResult<Self> {
        let desk = Arc::<Desk>::default();
        let run_options = shared.map_or_else(|| Ok(RunOptions::default()), options)?;
        let mut job = Job { lookups: Vec::new(), options: run_options };
        for (reference, json, callable) in lookups {
            let own;
            (own, job.options) = match shared {
                Some(_) => (options(&json)?, job.options),
                None => split_options(&json)?,
            };
            let reference = match reference {
                Referred::Fileset(open) => Reference::from(open.get().inner.clone()),
                Referred::Path(path) => Reference::from(&*path),
            };
            let lookup = Lookup::new(reference, own);
            job.lookups.push(match callable {
                Some(callable) => lookup.with_fallback(source(callable, Arc::downgrade(&desk))),
                None => lookup,
            });
        }
        Self::start(py, job, desk)
    }

    #[staticmethod]
    fn of_job(py: Python<'_>, path: PathBuf, json: &str) -> PyResult<Self> {
        Self::start(py, read_job(&path, Some(json)).or_raise()?, Arc::default())
    }

    #[getter]
    fn needs_whole_input(&self) -> PyResult<bool> {
        let stage = &self.open.get()?.stage;
        Ok(stage.mints() || stage.whole_input_option().is_some())
    }

    #[getter]
    fn drops_rows(&self) -> PyResult<bool> {
        Ok(self.open.get()?.stage.drops_rows())
    }

    #[getter]
    fn repeats_rows(&self) -> PyResult<bool> {
        Ok(self.open.get()?.stage.repeats_rows())
    }

    #[getter]
    fn fails_on_miss(&self) -> PyResult<bool> {
        Ok(self.open.get()?.stage.fails_on_miss())
    }

    #[getter]
    fn input_names(&self) -> PyResult<Vec<String>> {
        Ok(self.open.get()?.stage.input_names())
    }

    fn input_columns(&self, names: Vec<String>) -> PyResult<Vec<usize>> {
        Ok(self.open.get()?.stage.input_columns(&names))
    }

    /// For an input with these `names`. Only the columns of `keys` matter, and not its rows.
    fn bind(
        &self,
        names: Vec<String>,
        keys: &Bound<'_, PyAny>,
        apart: bool,
    ) -> PyResult<BoundStage> {
        let Open { stage, desk, .. } = self.open.get()?;
        let bound = stage.bind(&names, capsule::import(keys)?.schema()).or_raise()?;
        let bound = if apart { bound.apart() } else { bound };
        let desk = stage.has_fallback().then(|| desk.clone());
        Ok(BoundStage { open: Local::new((Arc::new(bound), desk)) })
    }

    fn reload(&self, py: Python<'_>) -> PyResult<bool> {
        let Open { stage, desk, .. } = self.open.get()?;
        let stage = stage.clone();
        desk.run(py, &Interrupt::default(), move || stage.reload())
    }

    /// Checks the input's columns now, and reads its rows when the stream is read. `whole` is for
    /// a reader that uses no row until it has them all, so that a failure leaves no rejects file.
    #[pyo3(signature = (input, whole = false))]
    fn stream(&self, input: &Bound<'_, PyAny>, whole: bool) -> PyResult<Stream> {
        let Open { stage, desk, .. } = self.open.get()?;
        let (interrupt, (hold, start)) = (Interrupt::default(), channel());
        let (rows, stage) = (held_table(input, &interrupt, Some(start))?, stage.clone());
        let probed = desk.run(input.py(), &interrupt, move || stage.probe(rows))?;
        let probed = if whole { probed.whole() } else { probed };
        Ok(Stream::new(probed, |it| Some(it.stats()), desk.clone(), interrupt, Some(hold)))
    }

    fn stream_with_rejects(&self, input: &Bound<'_, PyAny>) -> PyResult<(Stream, Rejects)> {
        let Open { stage, desk, .. } = self.open.get()?;
        let interrupt = Interrupt::default();
        let (rows, stage) = (table(input, &interrupt)?, stage.clone());
        let probed = desk.run(input.py(), &interrupt, move || stage.probe_holding_rejects(rows))?;
        let (rows, rejects) = Rejecting::new(probed.whole());
        Ok((
            Stream::new(rows, |it| Some(it.probed.stats()), desk.clone(), interrupt, None),
            rejects,
        ))
    }

    /// Every row; and the stats and the rejects, if they are wanted.
    fn collect(
        &self,
        input: &Bound<'_, PyAny>,
        with_stats: bool,
        with_rejects: bool,
    ) -> PyResult<(Batch, Option<String>, Option<Batch>)> {
        let Open { stage, desk, .. } = self.open.get()?;
        let interrupt = Interrupt::default();
        let (rows, stage) = (table(input, &interrupt)?, stage.clone());
        let watch = interrupt.clone();
        let (batch, stats, rejects) = desk.run(input.py(), &interrupt, move || {
            let mut probed =
                if with_rejects { stage.probe_holding_rejects(rows) } else { stage.probe(rows) }?
                    .whole();
            let pieces = probed.by_ref().take_while(|_| !watch.is_raised());
            let pieces = pieces.collect::<Result<_, _>>()?;
            let rejects = probed.take_rejects();
            let rejects =
                rejects.first().map(RecordBatch::schema).map(|it| Batch::new(it, rejects));
            Ok((Batch::new(probed.schema(), pieces), with_stats.then(|| probed.stats()), rejects))
        })?;
        Ok((batch, stats.as_ref().map(to_json).transpose()?, rejects))
    }

    /// Writes a file. Ctrl-C spoils the stage, so it must be one that nothing else uses.
    fn write(
        &self,
        input: &Bound<'_, PyAny>,
        path: PathBuf,
        format: Option<&str>,
    ) -> PyResult<String> {
        let Open { stage, desk, interrupt } = self.open.get()?;
        let format =
            format.map(str::parse).transpose().map_err(|it: String| exception("Usage", it))?;
        let (rows, stage) = (table(input, interrupt)?, stage.clone());
        let output = Output { path: Some(path), format };
        to_json(&desk.run(input.py(), interrupt, move || stage.run(rows, &output))?)
    }
}

/// A fallback that calls `callable` with a batch of keys, for an object with `__arrow_c_stream__`.
fn source(callable: Py<PyAny>, desk: Weak<Desk>) -> Arc<dyn Source> {
    let callable = Arc::new(callable);
    from_fn(move |keys| {
        let callable = callable.clone();
        let call = move |py: Python<'_>| -> PyResult<RecordBatch> {
            capsule::import_whole(&callable.bind(py).call1((Batch::from(keys),))?)
        };
        Ok(Desk::ask(&desk, call).ok_or("its caller has gone")??)
    })
}
