//! The parsers behind the checksums, which random damage never reaches, do not panic either.
#![no_main]

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow_array::Array;
use fileset_format::{
    Codec, FORMAT_VERSION, Gather, HEADER_BYTES, Layout, Manifest, Partition, Row, Run, Shape,
    Storage, hash_key, line, seal,
};
use fileset_fuzz::{files_of, patched, sample_filesets};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The magic and the version come before the checksum, and the archive after it.
const CHECKSUM: Range<usize> = 12..20;
/// A damaged header may claim any number of slots.
const MOST_SLOTS: usize = 64;

/// Offsets, and the bits to flip at each.
type Patches = Vec<(u16, u8)>;

struct Sample {
    manifest: Vec<u8>,
    partition: Vec<u8>,
    salt: u64,
    /// The partition's lines, headers and slots.
    sealed: Vec<Range<usize>>,
}

static SAMPLES: LazyLock<[Sample; 3]> = LazyLock::new(|| {
    sample_filesets().map(|path| {
        let files = files_of(&path);
        let file = |extension: &str| {
            files.iter().find(|(path, _)| path.extension().unwrap() == extension).unwrap().1.clone()
        };
        let (manifest, partition) = (file("manifest"), file("partition"));
        let parsed = Manifest::from_bytes(&manifest).unwrap();
        let (sealed, salt) =
            (sealed_pieces(&parsed, &partition), parsed.layers[0].partitions[0].salt);
        let sample = Sample { manifest, partition, salt, sealed };
        assert_eq!(sample.read(&[], &[]), Some(parsed.rows as usize));
        sample
    })
});

/// The base's first partition, unless a store would refuse its size.
fn open(manifest: &Manifest, bytes: Vec<u8>) -> Option<Partition> {
    let layer = manifest.layers.first()?;
    let info = layer.partitions.first().filter(|info| info.bytes == bytes.len() as u64)?;
    let storage = Storage::new(bytes.into(), Arc::new(Layout::new(&layer.profile)), info.salt);
    Some(Partition::new(storage, info, layer.partition_bits(), manifest.definition.shape()))
}

fn sealed_pieces(manifest: &Manifest, bytes: &[u8]) -> Vec<Range<usize>> {
    let (partition, mut pieces) = (open(manifest, bytes.to_vec()).unwrap(), Vec::new());
    for offset in partition.line_offsets(&(0..=u64::MAX)) {
        pieces.push(offset..offset + line::LINE_BYTES);
        for run in partition.runs(offset).unwrap().map(Result::unwrap) {
            pieces.extend((0..run.count).map(|slot| run.offset(slot)..run.offset(slot + 1)));
            if manifest.definition.shape() != Shape::Single {
                let header = partition.locate(hash_key(run.row(0).unwrap().key().unwrap()));
                pieces.push(header..header + HEADER_BYTES);
            }
        }
    }
    pieces
}

/// Reads a slot in each way but as Arrow.
fn read_slot(partition: &Partition, codec: &Codec, run: Run<'_>, row: &Row<'_>) {
    for column in 0..run.storage.layout().columns() {
        let _ = codec.cell(row, column, &mut Vec::new());
    }
    let _ = (row.rank(), codec.loosen(row, &mut Vec::new()));
    let _ = row.key().map(|key| partition.find(key, hash_key(key)));
    if codec.is_ordered() {
        for several in [false, true] {
            let _ = fileset_probe::search(run, row.from(), several, true);
        }
    }
}

impl Sample {
    /// Patches both files, seals them again and reads all that it can. Returns the rows gathered.
    fn read(&self, to_manifest: &[(u16, u8)], to_partition: &[(u16, u8)]) -> Option<usize> {
        let mut bytes = patched(&self.manifest, to_manifest);
        let checksum = xxh3_64_with_seed(&bytes[CHECKSUM.end..], FORMAT_VERSION.into());
        bytes[CHECKSUM].copy_from_slice(&checksum.to_le_bytes());
        let manifest = Manifest::from_bytes(&bytes).ok()?;

        let mut bytes = patched(&self.partition, to_partition);
        for piece in &self.sealed {
            seal(&mut bytes[piece.clone()], self.salt.wrapping_add(piece.start as u64));
        }
        let (partition, codec) = (open(&manifest, bytes)?, Codec::new(&manifest.definition));
        let lines = partition.line_offsets(&(0..=u64::MAX >> manifest.layers[0].partition_bits()));
        let runs = lines.flat_map(|offset| partition.runs(offset).into_iter().flatten().take(128));
        let mut rows = Vec::new();
        for run in runs.flatten() {
            for row in run.rows().take(MOST_SLOTS).flatten() {
                read_slot(&partition, &codec, run, &row);
                rows.push(row);
            }
            let _ = run.copy(&mut Vec::new());
        }
        let columns: Vec<usize> = (0..manifest.definition.schema.fields().len()).collect();
        let mut gather = Gather::new(&codec, &columns, rows.len());
        rows.chunks(Gather::BLOCK_ROWS).try_for_each(|block| gather.append(block)).ok()?;
        gather.append(&[codec.null_row()]).ok()?;
        for array in gather.finish().ok()? {
            array.to_data().validate_full().unwrap();
        }
        Some(rows.len())
    }
}

libfuzzer_sys::fuzz_target!(|input: (u8, Patches, Patches)| {
    let (sample, to_partition, to_manifest) = input;
    SAMPLES[usize::from(sample) % SAMPLES.len()].read(&to_manifest, &to_partition);
});
