//! The lookups of a batch in one layer. Each key passes several steps, with other keys' work between
//! them, so that what a step reads is on its way from memory long before it is needed.

use std::convert::Infallible;

use fileset_format::tree::{self, Descent};
use fileset_format::{Damage, Marks, Matcher, Matches, Row, Run, Shape, Unchecked, prefetch};
use fileset_store::OpenLayer;

use crate::index::{Index, Questions, Wanted, is_hit};
use crate::search::Search;

/// The keys that take a step together.
pub(crate) const GROUP: usize = 32;

/// Buffers that serve batch after batch.
#[derive(Default)]
pub(crate) struct Scratch<'a> {
    /// Keys that their entries did not settle, and whether those were sound and of other keys.
    unsettled: Vec<(Wanted, bool)>,
    searches: Vec<(Wanted, Search<'a>)>,
    descents: Vec<(usize, Descent<'a>)>,
    places: Vec<Unchecked<'a>>,
    /// For a layer of few keys: the run last found in each partition.
    recent: Vec<Option<(u64, Run<'a>)>>,
}

/// The lookups of some keys in one layer.
pub(crate) struct Visit<'s, 'a, Hit> {
    pub(crate) index: &'a Index,
    pub(crate) layer: &'a OpenLayer,
    pub(crate) questions: Questions<'s>,
    /// Where the keys go that the layer says nothing of.
    pub(crate) undecided: &'s mut Vec<Wanted>,
    pub(crate) scratch: &'s mut Scratch<'a>,
    pub(crate) hit: &'s mut Hit,
}

/// Asks for the lines of a group of keys; later reads those and asks for their entries; later still
/// gives `read` the keys and their entries' places.
#[inline(always)]
fn each_group<'a>(
    layer: &'a OpenLayer,
    wanted: &[Wanted],
    mut read: impl FnMut(&[Wanted], &[Unchecked<'a>]) -> Result<(), Damage>,
) -> Result<(), Damage> {
    let (first, groups) = (&layer.partitions[0], wanted.len().div_ceil(GROUP));
    let group = |number: usize| wanted.chunks(GROUP).nth(number).unwrap_or_default();
    let (mut lines, mut located) =
        ([[(first, 0); GROUP]; 2], [[Unchecked::new(first.storage(), 0); GROUP]; 2]);
    for step in 0..groups + 2 {
        for (key, line) in group(step).iter().zip(&mut lines[step % 2]) {
            let partition = layer.partition_for(key.hash);
            *line = (partition, partition.line_offset(key.hash));
            prefetch(partition.storage().bytes(), line.1);
        }
        if step > 0 {
            let (keys, places) = (group(step - 1), &mut located[step % 2]);
            for ((key, place), &(partition, line)) in
                keys.iter().zip(&mut *places).zip(&lines[(step - 1) % 2])
            {
                *place = Unchecked::new(partition.storage(), partition.locate_by(line, key.hash));
            }
            if layer.is_large() {
                Unchecked::prefetch(&places[..keys.len()], first.entry_bytes());
            }
        }
        if step > 1 {
            let keys = group(step - 2);
            read(keys, &located[(step - 1) % 2][..keys.len()])?;
        }
    }
    Ok(())
}

impl<'a, Hit: FnMut(usize, Matches<'a>)> Visit<'_, 'a, Hit> {
    #[inline(always)]
    fn answer(&mut self, key: Wanted, found: Option<Matches<'a>>) {
        match found {
            Some(found) if is_hit(&found) => (self.hit)(key.row, found),
            Some(_) => {}
            None => self.undecided.push(key),
        }
    }

    #[inline(never)]
    pub(crate) fn singles(&mut self, wanted: &[Wanted]) -> Result<(), Damage> {
        let (keys, layer) = (self.questions.keys, self.layer);
        let matcher = Matcher::new(layer.layout());
        // With the size known, a key is one word.
        match keys.fixed_width().zip(layer.layout().key_place()) {
            Some(((8, words), (at, 8))) => {
                let words = words.as_chunks::<8>().0;
                self.compare(wanted, |row, key| Ok(row.bytes_at::<8>(at) == words[key.row]))
            }
            _ => self.compare(wanted, |row, key| matcher.has_key(row, keys.get(key.row))),
        }
    }

    #[inline(always)]
    fn compare(
        &mut self,
        wanted: &[Wanted],
        has_key: impl Fn(&Row<'a>, Wanted) -> Result<bool, Damage>,
    ) -> Result<(), Damage> {
        let (has_marks, unsettled, hit) =
            (self.layer.layout().has_marks(), &mut self.scratch.unsettled, &mut *self.hit);
        each_group(self.layer, wanted, |keys, slots| {
            Unchecked::check_each(slots, |at, slot| {
                match slot {
                    Some(first) if has_key(&first, keys[at])? => {
                        if !(has_marks && first.is_tombstone()) {
                            hit(keys[at].row, Matches { first, count: 1 });
                        }
                    }
                    other => unsettled.push((keys[at], other.is_some())),
                }
                Ok(())
            })
        })?;
        self.settle()
    }

    /// Proves each miss by its line, or else looks again with every step checked.
    #[inline(always)]
    fn settle(&mut self) -> Result<(), Damage> {
        while let Some((key, met_another)) = self.scratch.unsettled.pop() {
            let Wanted { hash, row } = key;
            if met_another && self.layer.partition_for(hash).is_located_surely(hash) {
                self.undecided.push(key);
            } else {
                let (bytes, point) = (self.questions.keys.get(row), self.questions.point(row));
                self.answer(key, self.index.find_in(self.layer, bytes, hash, point)?);
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn runs(&mut self, wanted: &[Wanted]) -> Result<(), Damage> {
        /// As many as the first-level cache holds the lines of.
        const IN_STEP: usize = 256;
        for wanted in wanted.chunks(IN_STEP) {
            self.read_headers(wanted)?;
            match self.index.shape {
                Shape::Ordered => self.search()?,
                _ => self.read_first_rows()?,
            }
            self.settle()?;
        }
        Ok(())
    }

    #[inline(never)]
    fn read_headers(&mut self, wanted: &[Wanted]) -> Result<(), Damage> {
        let (layer, Scratch { unsettled, searches, recent, .. }) = (self.layer, &mut *self.scratch);
        searches.clear();
        if layer.is_fenced() || layer.layer.partitions[0].keys <= 2 && layer.partitions.len() == 1 {
            recent.clear();
            recent.resize(layer.partitions.len(), None);
            for &key in wanted {
                let number = layer.number_for(key.hash, self.questions.point(key.row));
                if recent[number].as_ref().is_none_or(|(hash, _)| *hash != key.hash) {
                    let partition = &layer.partitions[number];
                    recent[number] =
                        Run::of_header(partition.storage(), partition.locate(key.hash));
                }
                match &recent[number] {
                    Some((hash, run)) if *hash == key.hash => {
                        searches.push((key, Search::new(*run)))
                    }
                    _ => unsettled.push((key, false)),
                }
            }
            return Ok(());
        }
        each_group(layer, wanted, |keys, headers| {
            for (&key, (storage, at)) in keys.iter().zip(headers.iter().map(Unchecked::place)) {
                match Run::of_header(storage, at) {
                    Some((hash, run)) if hash == key.hash => searches.push((key, Search::new(run))),
                    other => unsettled.push((key, other.is_some())),
                }
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn read_first_rows(&mut self) -> Result<(), Damage> {
        let Scratch { unsettled, searches, places, .. } = &mut *self.scratch;
        places.clear();
        places.extend(
            searches.iter().map(|(_, Search { run, .. })| Unchecked::new(run.storage, run.at)),
        );
        Unchecked::fetch_each(places, |at, slot| {
            let (key, search) = &searches[at];
            match slot {
                Some(first) if first.has_key(self.questions.keys.get(key.row))? => {
                    let found = Matches { first, count: search.run.count };
                    if is_hit(&found) {
                        (self.hit)(key.row, found);
                    }
                }
                _ => unsettled.push((*key, false)),
            }
            Ok(())
        })
    }

    /// Aims each search at the slot that seems to answer, by its tree or by its few slots.
    #[inline(never)]
    fn aim(&mut self) {
        let (questions, Scratch { searches, descents, places, .. }) =
            (self.questions, &mut *self.scratch);
        let mut longest = 0;
        places.clear();
        places.extend(searches.iter().map(|(_, search @ Search { run, .. })| {
            let (at, len) = if search.has_tree() {
                (run.tree_offset(), 2 * tree::NODE_BYTES)
            } else {
                (run.at, run.bytes())
            };
            longest = longest.max(len);
            Unchecked::new(run.storage, at)
        }));
        descents.clear();
        let Ok(()) = Unchecked::paced::<Infallible>(places, longest, |few| {
            for (at, (key, search)) in few.clone().zip(&mut searches[few]) {
                let point = questions.point(key.row);
                match search.has_tree() {
                    true => descents.push((at, search.descent(point))),
                    false => search.aim(search.run.guess(point)),
                }
            }
            Ok(())
        });
        let most_steps = descents.iter().map(|(_, descent)| descent.steps_left()).max();
        for steps_left in (1..=most_steps.unwrap_or(0)).rev() {
            // Higher levels are small, and stay in the cache.
            let is_far = steps_left <= 2 && Some(steps_left) < most_steps;
            let ask = |few: &[(usize, Descent<'_>)]| {
                few.iter().filter(|_| is_far).for_each(|(_, it)| it.prefetch())
            };
            ask(&descents[..descents.len().min(GROUP)]);
            for first in (0..descents.len()).step_by(GROUP) {
                let (few, later) = {
                    let rest = &mut descents[first..];
                    rest.split_at_mut(rest.len().min(GROUP))
                };
                ask(&later[..later.len().min(GROUP)]);
                few.iter_mut()
                    .filter(|(_, it)| it.steps_left() == steps_left)
                    .for_each(|(_, it)| it.step());
            }
        }
        for (at, descent) in descents {
            let search = &mut searches[*at].1;
            search.aim(descent.guess(search.run.count));
        }
    }

    #[inline(never)]
    fn search(&mut self) -> Result<(), Damage> {
        self.aim();
        let (matcher, several) = (Matcher::new(self.layer.layout()), self.index.several);
        let (questions, Self { undecided, scratch, hit, .. }) = (self.questions, self);
        let Scratch { unsettled, searches, places, .. } = &mut **scratch;
        while !searches.is_empty() {
            places.clear();
            places.extend(
                searches.iter().map(|(_, it)| Unchecked::new(it.run.storage, it.next_offset())),
            );
            let mut left = 0;
            Unchecked::fetch_each(places, |at, slot| {
                let (key, search) = &searches[at];
                let (key, point) = (*key, questions.point(key.row));
                match slot {
                    Some(row) if matcher.has_key(&row, questions.keys.get(key.row))? => {
                        if matcher.answers(&row, point) {
                            let found = search.matches(row, point, several)?;
                            if found.count > 0 && !matcher.marks(&found.first).has(Marks::TOMBSTONE)
                            {
                                hit(key.row, found);
                            }
                            return Ok(());
                        }
                        let mut search = *search;
                        search.pass(&row, point);
                        if search.is_exhausted() {
                            undecided.push(key);
                        } else {
                            searches[left] = (key, search);
                            left += 1;
                        }
                    }
                    _ => unsettled.push((key, false)),
                }
                Ok(())
            })?;
            searches.truncate(left);
        }
        Ok(())
    }
}
