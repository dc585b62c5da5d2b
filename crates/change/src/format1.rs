//! A format 1 generation is loaded into the present format, as a plain file is.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, SchemaRef};
use fileset_build::{Budget, Error as BuildError, Rules};
use fileset_common::{Error, ErrorKind, Monitor, Phase, Resources, Result, parallel};
use fileset_format::{
    Codec, Damage, Definition, Gather, Manifest, OnDuplicate, Row, Shape, Stored, hash_key,
};
use fileset_keys::{Keys, RankEncoder};
use fileset_lookup::rows::RowMaker;
use fileset_store::Snapshot;
use fileset_values::value_type;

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

/// Makes again what a format 1 row lacks, or holds by other rules than today's.
struct Mender<'a> {
    codec: &'a Codec,
    schema: SchemaRef,
    all_columns: Vec<usize>,
    maker: RowMaker,
    /// The columns of dates and timestamps that matching reads, each with its least and its greatest
    /// value. Those were keyed as the moments that they count to, and are now infinities.
    moments: Vec<(usize, i128, i128)>,
    /// A plain key's row did not keep its rank.
    ranking: Option<([usize; 1], RankEncoder)>,
}

impl<'a> Mender<'a> {
    fn new(manifest: &Manifest, codec: &'a Codec) -> Result<Self> {
        let Definition { schema, on_duplicate, .. } = &manifest.definition;
        let spelling = provenance::read_options(&manifest.properties)?.spelling()?;
        let all_columns: Vec<_> = (0..schema.fields().len()).collect();
        let maker = RowMaker::for_existing(&manifest.definition, schema, &[], &spelling)?;
        let extremes = |column: usize| match value_type(schema.field(column).data_type()) {
            DataType::Date32 => Some((column, i32::MIN.into(), i32::MAX.into())),
            DataType::Date64 | DataType::Timestamp(..) => {
                Some((column, i64::MIN.into(), i64::MAX.into()))
            }
            _ => None,
        };
        let moments = manifest.definition.matching_columns().into_iter().filter_map(extremes);
        let ranking = match (manifest.definition.shape(), *on_duplicate) {
            (Shape::Single, OnDuplicate::Best { column, key_type, .. }) => {
                let data_type = schema.field(column).data_type();
                Some(([column], RankEncoder::new(key_type, data_type, &spelling)?))
            }
            _ => None,
        };
        Ok(Self {
            codec,
            schema: schema.clone(),
            all_columns,
            maker,
            moments: moments.collect(),
            ranking,
        })
    }

    /// `least_counts` is whether a type's least value is an infinity, as the next one always is.
    fn has_infinity(&self, row: &Row<'_>, least_counts: bool) -> Result<bool, Damage> {
        let (mut found, buffer) = (false, &mut Vec::new());
        for &(column, least, greatest) in &self.moments {
            let ticks = match self.codec.cell(row, column, buffer)? {
                // A dictionary's values are bytes.
                Stored::Bytes(&[a, b, c, d]) => i32::from_le_bytes([a, b, c, d]).into(),
                Stored::Bytes(bytes) => bytes.try_into().map_or(0, i64::from_le_bytes).into(),
                Stored::Number(ticks) => ticks,
                Stored::Null => 0,
            };
            if ticks == least && !least_counts {
                return Ok(false);
            }
            found |= [least, -greatest, greatest].contains(&ticks);
        }
        Ok(found)
    }

    fn values(&self, row: Row<'_>, columns: &[usize]) -> Result<Vec<ArrayRef>, Damage> {
        let mut gather = Gather::new(self.codec, columns, 1);
        gather.append(&[row]).and_then(|()| gather.finish()).map_err(|_| Damage::of("a row"))
    }

    /// Puts the mended row in `out`, which is left empty if the row is to stay as it is.
    fn mend(
        &self,
        (row, position): (Row<'_>, u64),
        least_counts: bool,
        out: &mut Vec<u8>,
    ) -> Result<(), Damage> {
        // An update may have written a row by other rules than the build's. If it cannot be read by
        // these, it keeps its place, and ranks as a null does.
        out.clear();
        if self.has_infinity(&row, least_counts)? {
            let values = self.values(row, &self.all_columns)?;
            let batch = RecordBatch::try_new(self.schema.clone(), values);
            let keep = |_, _: &[u8], bytes: &[u8]| {
                out.extend_from_slice(bytes);
                Ok(())
            };
            let _ =
                self.maker.each_row(&batch.map_err(|_| Damage::of("a row"))?, |_| position, keep);
        }
        if let Some((column, encoder)) = self.ranking.as_ref().filter(|_| out.is_empty()) {
            let (values, mut ranks) = (self.values(row, column)?, Keys::default());
            let rank = encoder.encode(&values[0], &mut ranks).map_or(&[][..], |()| ranks.get(0));
            self.codec.write_ranked(&row, rank, out)?;
        }
        Ok(())
    }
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
    let (budget, rules) = (budget()?, Rules::of(&manifest.definition));
    let (codec, mender) = (&*rules.codec, &Mender::new(&manifest, &rules.codec)?);
    let convert = |least_counts: bool| {
        let loading = Loading::new(budget.clone(), rules.clone(), monitor);
        let sink = || {
            let (mut scatter, mut mended) = (loading.staging.scatter(), Vec::new());
            move |hash, position, bytes: &[u8]| {
                mender.mend((codec.row(bytes), position), least_counts, &mut mended)?;
                match mended.is_empty() {
                    true => scatter.push(hash, position, bytes),
                    false => scatter.push(hash_key(codec.row(&mended).key()?), position, &mended),
                }
            }
        };
        read(&snapshot, &rules, (budget.threads, monitor), sink)?;
        loading.write(&manifest.definition, Destination::ThisRun, &|_| "the fileset".into())
    };
    // Both of the two least values are `-infinity`. Where that would join two rows or keys, the lesser
    // stays as it was.
    let written = match convert(true) {
        Ok(written) if written.keys == manifest.keys => written,
        Err(error) if error.kind() != ErrorKind::DuplicateKey => return Err(error),
        joined => {
            drop(joined);
            convert(false)?
        }
    };
    snapshot.layers = vec![Arc::new(written.layer)];
    Ok(snapshot)
}
