//! A fileset under a follower's lock: its layers so far, of which the newest may be unpublished.

use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fileset_common::{FollowOptions, Monitor, Resources, Result, Size};
use fileset_format::{Manifest, Matching, OnDuplicate};
use fileset_lookup::View;
use fileset_lookup::properties::Properties;
use fileset_store::{OpenLayer, Transaction};
use fileset_values::Spelling;

use super::FollowReport;
use super::merges::{MOST_MERGES, Merges};
use super::pending::Pending;
use super::retired::Retired;
use super::rows::Rows;
use crate::compact::merge;
use crate::load::Destination;
use crate::provenance::MADE_BY;
use crate::publish::{current_view, publish};
use crate::update::{Changes, stack, with_layers};

/// If merges fall this far behind, publishing waits for them.
const MOST_LAYERS: usize = 24;

pub(super) struct Follower<'a> {
    transaction: &'a mut Transaction,
    options: &'a FollowOptions,
    /// The share of the follower itself, and that of each merge.
    resources: Resources,
    pub(super) view: View,
    pending: Pending,
    merges: Merges,
    retired: Retired,
    /// Whether it has taken changes since the last publication.
    pub(super) has_changes: bool,
    /// Whether it has written a layer since then.
    has_written: bool,
    published_at: Instant,
}

impl<'a> Follower<'a> {
    /// Goes on from the current generation.
    pub(super) fn new(
        transaction: &'a mut Transaction,
        options: &'a FollowOptions,
        spelling: Spelling,
    ) -> Result<Self> {
        let share = (options.resources.memory_bytes()? / (MOST_MERGES + 1)) as u64;
        // It leaves cores to readers, and a signal must not fail its last publication.
        let resources = Resources {
            memory: Some(Size(share.max(Resources::MIN_MEMORY_BYTES))),
            threads: NonZero::new(options.resources.thread_count().div_ceil(2)),
            monitor: Monitor::default(),
            disk_cache: options.resources.disk_cache,
        };
        // An earlier attempt may have written under the number that comes next.
        transaction.clear_debris()?;
        let view = current_view(transaction, &resources)?;
        let has_written = view.manifest().format1.is_some();
        // Readers of a remote fileset would have to fetch each new base.
        let tidies = !options.once && !transaction.folder().is_remote();
        let mut this = Self {
            transaction,
            options,
            resources,
            pending: Pending::new(&view, spelling)?,
            view,
            merges: Merges::new(tidies),
            retired: Retired::default(),
            has_changes: false,
            has_written,
            published_at: Instant::now(),
        };
        // The rows of a format 1 generation are only in this process, so far.
        if has_written {
            this.merge_now(0)?;
        }
        Ok(this)
    }

    /// About how many bytes of changes to take at a time.
    pub(super) fn step_bytes(&self) -> Result<usize> {
        Ok((self.resources.memory_bytes()? / 16).min(16 << 20))
    }

    /// When changes may next be published.
    pub(super) fn ready_at(&self) -> Instant {
        let interval = self.options.interval.map_or(Duration::from_millis(50), |it| it.0);
        self.published_at + interval.min(Duration::from_secs(1 << 30))
    }

    pub(super) fn heartbeat(&self) -> Duration {
        self.options.heartbeat.map_or(Duration::from_secs(1), |it| it.0)
    }

    fn restack(&mut self, manifest: Manifest, layers: Vec<Arc<OpenLayer>>) -> Result<()> {
        self.retired.add(self.view.layers(), &layers);
        self.view = with_layers(&self.view, manifest, layers)?;
        Ok(())
    }

    fn merge_now(&mut self, first: usize) -> Result<()> {
        let merged = merge(self.transaction, &self.view, first, false, &self.resources)?;
        let layers = [&self.view.layers()[..first], &[Arc::new(merged)]].concat();
        self.restack(self.view.manifest().clone(), layers)
    }

    /// Empty changes, whose layer gets a number of its own.
    fn begin_layer(&mut self) -> Result<Changes> {
        if std::mem::replace(&mut self.has_written, true) {
            self.transaction.skip_generation();
        }
        let mut changes = Changes::new(self.view.clone(), &self.resources, self.transaction)?;
        crate::mint::keep_highest(&self.view, &mut changes.manifest.properties, &self.resources)?;
        crate::since::note_other_rows(&mut changes.manifest);
        Ok(changes)
    }

    /// Removes every row.
    pub(super) fn truncate(&mut self) -> Result<()> {
        self.has_changes = true;
        self.merges.abandon();
        self.pending.clear();
        let Changes { manifest, loading, .. } = self.begin_layer()?;
        let destination = Destination::Fileset(self.transaction);
        let empty = loading.write(&manifest.definition, destination, &|_| String::new())?;
        self.restack(Manifest { keys: 0, rows: 0, ..manifest }, vec![Arc::new(empty.layer)])
    }

    /// Takes rows in their order. If one is bad, those before it have been taken.
    pub(super) fn take(&mut self, rows: &Rows<'_>) -> Result<()> {
        if rows.actions.is_empty() {
            return Ok(());
        }
        self.has_changes = true;
        self.pending.take(&self.view, rows)
    }

    /// Writes the changes that are held, which end in the middle of a transaction unless they are whole.
    pub(super) fn write(&mut self, is_whole: bool) -> Result<()> {
        let definition = self.view.definition();
        // Until a transaction ends, its ranges may overlap.
        let must_wait = matches!(definition.matching, Matching::Range { .. })
            && definition.on_duplicate == OnDuplicate::Error;
        if !self.pending.is_empty() && (is_whole || !must_wait) {
            let mut changes = self.begin_layer()?;
            self.pending.stage(&self.view, &mut changes, is_whole)?;
            let (count, joins_top) =
                (self.view.layers().len(), self.merges.has_open_top(self.view.layers()));
            let destination = if joins_top {
                Destination::ThisRun
            } else {
                Destination::Fileset(self.transaction)
            };
            self.view = stack(changes, destination)?.0;
            if joins_top && self.view.layers().len() > count {
                self.merge_now(count - 1)?;
            }
        }
        self.tend(self.view.layers().len() > MOST_LAYERS)
    }

    /// Takes in the merges that have finished, and starts any that is due.
    fn tend(&mut self, waits: bool) -> Result<()> {
        let mut layers = self.view.layers().to_vec();
        if self.merges.adopt(&mut layers, waits)? {
            self.restack(self.view.manifest().clone(), layers)?;
        }
        self.merges.start(&self.view, self.transaction, &self.resources)
    }

    /// Writes what is held, and waits for every merge that is due, unless it is cancelled. Says whether
    /// any merge is yet to be published.
    pub(super) fn settle(&mut self) -> Result<bool> {
        self.merges.tidies_at = None;
        self.write(true)?;
        while !self.merges.is_idle() && self.options.resources.monitor.advance(0).is_ok() {
            std::thread::sleep(Duration::from_millis(2));
            self.tend(false)?;
        }
        Ok(!self.merges.unpublished.is_empty())
    }

    /// Publishes all that it has taken, as data that was current at this time, or else as old as it was.
    pub(super) fn publish(
        &mut self,
        current_unix_millis: Option<u64>,
        properties: Properties,
        report: &mut FollowReport,
    ) -> Result<()> {
        self.write(true)?;
        let mut manifest = self.view.manifest().clone();
        manifest.generation = self.transaction.generation();
        manifest.loaded_unix_millis = current_unix_millis.unwrap_or(manifest.loaded_unix_millis);
        manifest.properties.extend(properties);
        manifest.properties.insert(MADE_BY.into(), "follow".into());
        let manifest = publish(self.transaction, manifest, &self.options.guards, &self.resources)?;
        report.generations += 1;
        report.null_keys += std::mem::take(&mut self.pending.null_keys);
        self.merges.unpublished.clear();
        self.transaction.clear_debris()?;
        self.retired.free(self.transaction)?;
        (self.has_changes, self.has_written, self.published_at) = (false, false, Instant::now());
        self.restack(manifest, self.view.layers().to_vec())
    }
}
