//! Every key, reading forward through each layer.

use std::ops::RangeInclusive;
use std::sync::Arc;

use fileset_format::{Damage, Row, Run, hash_key};
use fileset_store::OpenLayer;

/// Gives `each` the newest run of every key whose hash is in a range, and that run's first slot,
/// which may be a tombstone. The keys come in no useful order.
#[inline]
pub fn each_key<'a, E: From<Damage>>(
    layers: &'a [Arc<OpenLayer>],
    hashes: &RangeInclusive<u64>,
    each: impl FnMut(Run<'a>, Row<'a>) -> Result<(), E>,
) -> Result<(), E> {
    each_key_where(layers, hashes, |_| true, each)
}

/// As [`each_key`], but reads no slot of a run that is not wanted.
#[inline]
pub fn each_key_where<'a, E: From<Damage>>(
    layers: &'a [Arc<OpenLayer>],
    hashes: &RangeInclusive<u64>,
    is_wanted: impl Fn(&Run<'a>) -> bool,
    mut each: impl FnMut(Run<'a>, Row<'a>) -> Result<(), E>,
) -> Result<(), E> {
    for (at, layer) in layers.iter().enumerate() {
        let newer = &layers[at + 1..];
        for number in layer.number_for(*hashes.start(), 0)..=layer.number_for(*hashes.end(), !0) {
            let (partition, (own, _)) = (&layer.partitions[number], layer.domain(number));
            let own = *hashes.start().max(own.start())..=*hashes.end().min(own.end());
            // Between fences, a key has a run in several partitions, of which the first counts.
            let earlier = &layer.partitions[..if layer.is_fenced() { number } else { 0 }];
            let edges = [own.start(), own.end()].map(|&hash| partition.line_offset(hash));
            for offset in partition.line_offsets(&own) {
                let is_plain = newer.is_empty() && earlier.is_empty() && !edges.contains(&offset);
                for run in partition.runs(offset)? {
                    let Some(run) = Some(run?).filter(&is_wanted) else { continue };
                    let first = run.row(0)?;
                    if !is_plain {
                        let (key, hash) = (first.key()?, hash_key(first.key()?));
                        let mut is_taken = !own.contains(&hash);
                        for other in newer.iter().map(|it| it.partition_for(hash)).chain(earlier) {
                            is_taken = is_taken
                                || !other.surely_lacks(hash) && other.find(key, hash)?.is_some();
                        }
                        if is_taken {
                            continue;
                        }
                    }
                    each(run, first)?;
                }
            }
        }
    }
    Ok(())
}
