//! Tells a layer that says only what is stored already, as one does that a rerun of an update writes.
//!
//! A key of one row never gets that far. Groups and stretches are written before they can be compared.

use std::sync::Arc;

use fileset_format::{Codec, Damage, Row, Shape, hash_key};
use fileset_lookup::View;
use fileset_probe::{History, each_key};
use fileset_store::OpenLayer;

/// Why the comparison has ended early.
enum Stop {
    Differs,
    Damaged(Damage),
}

impl From<Damage> for Stop {
    fn from(damage: Damage) -> Self {
        Self::Damaged(damage)
    }
}

fn compare<'a>(
    codec: &Codec,
    old: impl IntoIterator<Item = Result<Row<'a>, Damage>>,
    new: impl IntoIterator<Item = Result<Row<'a>, Damage>>,
) -> Result<(), Stop> {
    let (mut old, mut new) = (old.into_iter(), new.into_iter());
    loop {
        match (old.next().transpose()?, new.next().transpose()?) {
            (None, None) => return Ok(()),
            (Some(old), Some(new)) if codec.same_row(&old, &new)? => {}
            _ => return Err(Stop::Differs),
        }
    }
}

pub(super) fn is_repeat(current: &View, layer: &Arc<OpenLayer>) -> Result<bool, Damage> {
    let (codec, layer) = (current.codec(), std::slice::from_ref(layer));
    let compared = each_key(layer, &(0..=u64::MAX), |run, head| {
        let key = head.key()?;
        if current.shape() != Shape::Ordered {
            let stored = current.index().find(key, hash_key(key), 0)?;
            return compare(codec, stored.into_iter().flat_map(|it| it.run().rows()), run.rows());
        }
        let (old, new) = (History::new(current.layers(), key)?, History::new(layer, key)?);
        new.each_stretch(|stretch| {
            let [old, new] = [&old, &new].map(|history| {
                let mut rows = history.starting_in(stretch).collect::<Result<Vec<_>, _>>()?;
                rows.sort_by_key(Row::order);
                Ok::<_, Damage>(rows.into_iter().map(Ok))
            });
            compare(codec, old?, new?)
        })
    });
    match compared {
        Ok(()) => Ok(true),
        Err(Stop::Differs) => Ok(false),
        Err(Stop::Damaged(damage)) => Err(damage),
    }
}
