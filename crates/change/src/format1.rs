//! A format 1 generation is loaded into the present format, as a plain file is.

use std::sync::Arc;

use fileset_build::{Budget, Error as BuildError, Rules};
use fileset_common::{Error, Monitor, Phase, Resources, Result, parallel};
use fileset_format::{Damage, Gather, OnDuplicate, Shape};
use fileset_keys::{Keys, RankEncoder};
use fileset_store::Snapshot;

use crate::load::{Destination, Loading};
use crate::provenance;

/// Checks every byte of a format 1 generation, and gives the sink of each piece its live rows.
fn read<Sink: FnMut(u64, u64, &[u8]) -> Result<(), BuildError>>(
    snapshot: &Snapshot,
    rules: &Rules,
    (threads, monitor): (usize, &Monitor),
    sink: impl Fn() -> Sink + Sync,
) -> Result<()> {
    let Some(contents) = &snapshot.manifest.format1 else { return Ok(()) };
    let all = || snapshot.format1_files.iter().flatten();
    all().for_each(|file| file.will_scan());
    let files: Vec<Vec<&[u8]>> = snapshot
        .format1_files
        .iter()
        .map(|layer| layer.iter().map(|file| &**file).collect())
        .collect();
    let (bytes, shape) =
        (all().map(|file| file.len() as u64).sum(), snapshot.manifest.definition.shape());
    monitor.begin(Phase::Reading, Some(bytes));
    let read = parallel::each(contents.pieces(), threads, |piece| {
        contents.read(&files, (&rules.codec, shape), piece, sink()).map_err(
            |error| match error {
                BuildError::Damage(damage) => snapshot.locate(damage).into(),
                other => Error::from(other),
            },
        )?;
        monitor.advance(bytes / contents.pieces() as u64)
    });
    read.map(drop)
}

/// Checks every byte, if the generation has format 1.
pub fn verify(snapshot: &Snapshot, resources: &Resources) -> Result<()> {
    let rules = Rules::of(&snapshot.manifest.definition);
    read(snapshot, &rules, (resources.thread_count(), &resources.monitor), || {
        |_, _, _: &[u8]| Ok(())
    })
}

/// Gives a generation of format 1 the one layer that stands for its own. Any other is left as it is.
pub fn load(
    mut snapshot: Snapshot,
    budget: impl FnOnce() -> Result<Budget>,
    monitor: &Monitor,
) -> Result<Snapshot> {
    let manifest = snapshot.manifest.clone();
    if manifest.format1.is_none() {
        return Ok(snapshot);
    }
    let (definition, rules) = (&manifest.definition, Rules::of(&manifest.definition));
    let loading = Loading::new(budget()?, rules.clone(), monitor);
    // A plain key's row did not keep its rank, so that is found again as the build found it.
    let ranking = match (definition.shape(), definition.on_duplicate) {
        (Shape::Single, OnDuplicate::Best { column, key_type, .. }) => {
            let spelling = provenance::read_options(&manifest.properties)?.spelling()?;
            let data_type = definition.schema.field(column).data_type();
            Some(([column], RankEncoder::new(key_type, data_type, &spelling)?))
        }
        _ => None,
    };
    let (codec, ranking) = (&*rules.codec, ranking.as_ref());
    let sink = || {
        let (mut scatter, mut ranks, mut ranked) =
            (loading.staging.scatter(), Keys::default(), Vec::new());
        move |hash, position, bytes: &[u8]| {
            let Some((column, encoder)) = ranking else {
                return scatter.push(hash, position, bytes);
            };
            let (row, mut gather) = (codec.row(bytes), Gather::new(codec, column, 1));
            let values = gather
                .append(&[row])
                .and_then(|()| gather.finish())
                .map_err(|_| Damage::of("a row"))?;
            // An update may have written it by other rules. It then ranks as a null does.
            let rank = encoder.encode(&values[0], &mut ranks).map_or(&[][..], |()| ranks.get(0));
            ranked.clear();
            codec.write_ranked(&row, rank, &mut ranked)?;
            scatter.push(hash, position, &ranked)
        }
    };
    read(&snapshot, &rules, (loading.budget.threads, monitor), sink)?;
    let written = loading.write(definition, Destination::ThisRun, &|_| "the fileset".into())?;
    snapshot.layers = vec![Arc::new(written.layer)];
    Ok(snapshot)
}
