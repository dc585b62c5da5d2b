//! What a lookup settles once, whatever generation it moves to.

use std::path::PathBuf;
use std::sync::Arc;

use fileset_common::{
    Error, LookupOptions, OnHit, OnMiss, Options, ReadOptions, Result, RunOptions,
};
use fileset_fallback::Source;
use fileset_probe::Way;
use fileset_values::Spelling;

use crate::condition::Test;
use crate::derived::Lets;
use crate::saved::Saved;
use crate::view::View;

/// A lookup's reference, ready for use.
pub struct OpenReference {
    /// The generation to begin with.
    pub fileset: View,
    /// What is asked for the keys that it lacks.
    pub source: Option<Arc<dyn Source>>,
    /// The lookup's name, unless its options give one.
    pub name: String,
    /// What loading it skipped.
    pub notes: Vec<String>,
    /// The plain files and the job file behind it, which no output may replace.
    pub files_read: Vec<PathBuf>,
}

impl From<View> for OpenReference {
    fn from(fileset: View) -> Self {
        let name = fileset.path().file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let notes = fileset.notes();
        Self { fileset, source: None, name, notes, files_read: Vec::new() }
    }
}

/// What stays the same across generations.
pub struct Setup {
    /// The lookup's name in stats and rejects.
    pub name: String,
    /// Its options, as given.
    pub options: LookupOptions,
    /// What they imply for a miss.
    pub on_miss: OnMiss,
    /// Whether only the rows without a match leave.
    pub drops_hits: bool,
    /// What loading its reference skipped.
    pub notes: Vec<String>,
    /// See [`OpenReference::files_read`].
    pub files_read: Vec<PathBuf>,
    /// Where the fallback's rows go during a run.
    pub saved: Arc<Saved>,
    /// What is asked for the keys that its reference lacks.
    pub source: Option<Arc<dyn Source>>,
    pub(crate) paging: Option<Way>,
    pub(crate) lets: Lets,
    pub(crate) tests: Vec<Test>,
    pub(crate) spelling: Spelling,
    pub(crate) cache_bytes: u64,
    pub(crate) read: ReadOptions,
}

impl Setup {
    /// Checks the options, and only then calls `open`, which may be slow. `cache_bytes` is what
    /// its fallback may keep. Also returns the generation to begin with.
    pub fn new(
        options: &LookupOptions,
        run: &RunOptions,
        cache_bytes: usize,
        open: impl FnOnce() -> Result<OpenReference>,
    ) -> Result<(Self, View)> {
        check_together(options)?;
        let lets = Lets::parse(&options.lets)?;
        let (on_miss, spelling) = (on_miss(options)?, run.read.spelling()?);
        let tests =
            options.when.iter().map(|item| Test::parse(item, "--when")).collect::<Result<_>>()?;
        let OpenReference { fileset, source, name, notes, files_read } = open()?;
        if source.is_none() && options.save_fetched.is_some() {
            return Err(Error::usage("--save-fetched needs --fallback"));
        }
        let setup = Self {
            files_read,
            name: options.name.clone().unwrap_or(name),
            cache_bytes: cache_bytes as u64,
            read: run.read.clone(),
            paging: run.paging.map(|paging| paging.0),
            saved: Arc::default(),
            options: options.clone(),
            on_miss,
            drops_hits: options.on_hit == Some(OnHit::Drop),
            lets,
            notes,
            tests,
            spelling,
            source,
        };
        Ok((setup, fileset))
    }

    /// Whether it may turn rows away.
    pub fn rejects(&self) -> bool {
        self.on_miss == OnMiss::Reject || self.options.rejects.is_some()
    }

    /// Whether a run begins in the current generation.
    pub fn starts_afresh(&self) -> bool {
        self.options.reload || self.options.mint.is_some()
    }
}

fn check_together(options: &LookupOptions) -> Result<()> {
    if options.on_hit != Some(OnHit::Drop) {
        return Ok(());
    }
    let is_idle = |name: &String| match &**name {
        "on_miss" => options.on_miss != Some(OnMiss::Keep),
        name => ["select", "default", "source_column", "mint"].contains(&name),
    };
    options.given().into_iter().find(is_idle).map_or(Ok(()), |name| {
        let flag = name.replace('_', "-");
        Err(Error::usage(format!(
            "--on-hit drop passes the misses on as they are, so it takes no --{flag}"
        )))
    })
}

fn on_miss(options: &LookupOptions) -> Result<OnMiss> {
    match (options.on_miss, &options.rejects) {
        // The misses are the output, which leaves the rejects file only the unreadable keys.
        _ if options.on_hit == Some(OnHit::Drop) => Ok(OnMiss::Keep),
        (None | Some(OnMiss::Reject), Some(_)) => Ok(OnMiss::Reject),
        (Some(_), Some(_)) => Err(Error::usage("--rejects goes only with --on-miss reject")),
        (action, None) => Ok(action.unwrap_or_default()),
    }
}
