//! The pointers, manifests and partitions of the golden filesets, in both formats.
//!
//! An input is the number of a fileset, that of one of its files, and the changes to make. What only a
//! remote reader parses is given as it is.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use fileset::{Fileset, LookupOptions, Resources, Size, Value};
use fileset_format::line::LINE_BYTES;
use fileset_format::{Manifest, PartitionInfo};
use serde::Deserialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::Parser;
use crate::notes::Notes;
use crate::support::{Sections, join, scratch, validate};

pub(crate) const PARSERS: &[Parser] = &[
    Parser { name: "damaged", check: damaged, seeds: || seeds(9) },
    Parser { name: "resealed", check: resealed, seeds: || seeds(1) },
    Parser { name: "notes", check: notes, seeds: || vec![NOTES.into()] },
    Parser { name: "stretch", check: stretch, seeds: stretch_seeds },
];

const NOTES: &str = "write 1\nmanifest 2 3\nmark 4 2 1 2\ncopy AAE=\n";
const MOST_FILE_BYTES: u64 = 8 << 10;

struct Sample {
    /// The copy that is changed.
    folder: PathBuf,
    files: Vec<File>,
    probes: Vec<Probe>,
    answers: OnceLock<Vec<Option<RecordBatch>>>,
}

struct File {
    path: PathBuf,
    bytes: Vec<u8>,
    /// Of a partition: its format's version, and its salt.
    sealing: Option<(u32, u64)>,
    pieces: OnceLock<Vec<Range<usize>>>,
}

#[derive(Deserialize)]
struct Probe {
    key: Vec<Option<String>>,
    at: Option<String>,
}

static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../formats/golden");
    let folders = ["2", "1"].into_iter().flat_map(|version| listed(&golden.join(version)));
    let is_small = |file: &PathBuf| file.metadata().unwrap().len() <= MOST_FILE_BYTES;
    let folders = folders.filter(|it| it.is_dir() && listed(it).iter().all(is_small));
    folders
        .enumerate()
        .map(|(number, it)| Sample::copy(&it, scratch(&number.to_string())))
        .collect()
});

fn listed(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
}

fn seeds(step: usize) -> Vec<Vec<u8>> {
    (0..SAMPLES.len())
        .step_by(step)
        .map(|number| vec![number as u8, number as u8, 0, 0, 0])
        .collect()
}

impl Sample {
    fn copy(golden: &Path, folder: PathBuf) -> Self {
        let mut salts = Vec::new();
        for bytes in listed(golden).iter().map(|path| fs::read(path).unwrap()) {
            let Ok(manifest) = Manifest::from_bytes(&bytes) else { continue };
            let tokens = manifest.files().into_iter().flat_map(|(_, files)| files);
            let present =
                manifest.layers.iter().flat_map(|it| &it.partitions).map(|it| (2, it.salt));
            let former = manifest.format1.iter().flat_map(|it| it.salts()).map(|salt| (1, salt));
            salts.extend(
                tokens.map(|(token, _)| format!("{token:016x}")).zip(present.chain(former)),
            );
        }
        fs::create_dir(&folder).unwrap();
        let file = |source: PathBuf| {
            let (name, bytes) = (source.file_name()?.to_str()?, fs::read(&source).ok()?);
            let sealing = salts.iter().find(|(token, _)| name.contains(token)).map(|it| it.1);
            fs::write(folder.join(name), &bytes).unwrap();
            let file = File { path: folder.join(name), bytes, sealing, pieces: OnceLock::new() };
            Some(file).filter(|file| !file.bytes.is_empty())
        };
        let files = listed(golden).into_iter().filter_map(file).collect();

        let generation = Fileset::open(&folder).unwrap().generation();
        let probes = fs::read(format!("{}@{generation}.json", golden.with_extension("").display()));
        let probes: Vec<Probe> = serde_json::from_slice(&probes.unwrap()).unwrap();
        let step = probes.len().div_ceil(12).max(1);
        let probes = probes.into_iter().step_by(step).collect();
        Self { folder, files, probes, answers: OnceLock::new() }
    }

    /// Of single lookups, a batch of them, and a scan. `None` stands for an error.
    fn read(&self) -> Option<Vec<Option<RecordBatch>>> {
        let resources = Resources {
            threads: 1.try_into().ok(),
            memory: Some(Size(16 << 20)),
            ..Default::default()
        };
        let fileset = Fileset::open_within(&self.folder, &resources).ok()?;
        let _ = (fileset.info(), fileset.verify(&resources));
        let get = |Probe { key, at }: &Probe| {
            let key: Vec<_> =
                key.iter().map(|it| it.as_ref().map_or(Value::Null, Value::from)).collect();
            fileset.get_batch(&key, at.as_ref().map(Value::from)).ok()
        };
        let mut answers: Vec<_> = self.probes.iter().map(get).collect();
        answers.push(self.probe_all(&fileset));
        answers.push(fileset.scan(&resources).ok().and_then(|mut batches| batches.next()?.ok()));
        answers.iter().flatten().for_each(validate);
        Some(answers)
    }

    fn probe_all(&self, fileset: &Fileset) -> Option<RecordBatch> {
        let column = |value: &dyn Fn(&Probe) -> Option<String>| -> ArrayRef {
            Arc::new(self.probes.iter().map(value).collect::<StringArray>())
        };
        let on: Vec<_> = (0..self.probes.first()?.key.len()).map(|at| format!("k{at}")).collect();
        let keys =
            on.iter().enumerate().map(|(at, name)| (&**name, column(&|it| it.key[at].clone())));
        let input = RecordBatch::try_from_iter(keys.chain([("at", column(&|it| it.at.clone()))]));
        let at = fileset.has_points().then(|| "at".into());
        let stage = fileset.stage(LookupOptions { on, at, ..Default::default() }).ok()?;
        stage.probe_batch(&input.ok()?).ok()
    }

    fn read_with(&self, file: &File, bytes: &[u8]) -> Option<Vec<Option<RecordBatch>>> {
        fs::write(&file.path, bytes).unwrap();
        let answers = self.read();
        fs::write(&file.path, &file.bytes).unwrap();
        answers
    }
}

/// Each change is an offset, which wraps around, and the bits to flip there.
fn changed(input: Sections<'_>) -> Option<(&'static Sample, &'static File, Vec<u8>)> {
    let input = join(input);
    let [sample, file, changes @ ..] = &input[..] else { return None };
    let sample = &SAMPLES[usize::from(*sample) % SAMPLES.len()];
    let file = &sample.files[usize::from(*file) % sample.files.len()];
    let mut bytes = file.bytes.clone();
    for &[low, high, bits] in changes.as_chunks().0 {
        bytes[usize::from(u16::from_le_bytes([low, high])) % file.bytes.len()] ^= bits;
    }
    // What is left over cuts the file short.
    if let &[low, high] = changes.as_chunks::<3>().1 {
        bytes.truncate(u16::from_le_bytes([low, high]).into());
    }
    Some((sample, file, bytes))
}

/// A damaged fileset gives the right answer or an error.
fn damaged(input: Sections<'_>) -> Option<()> {
    let (sample, file, bytes) = changed(input)?;
    let right = sample.answers.get_or_init(|| sample.read().unwrap());
    for (found, right) in sample.read_with(file, &bytes)?.iter().zip(right) {
        assert!(found.is_none() || found == right);
    }
    Some(())
}

/// The parsers behind the checksums, which random damage never reaches, do not panic.
fn resealed(input: Sections<'_>) -> Option<()> {
    const MANIFEST_CHECKSUM: Range<usize> = 12..20;
    let (sample, file, mut bytes) = changed(input)?;
    if let Some(sealing) = file.sealing {
        for piece in file.pieces.get_or_init(|| sealed_pieces(&file.bytes, sealing)) {
            seal(bytes.get_mut(piece.clone())?, piece.start, sealing);
        }
    } else if file.path.extension()? == "manifest" {
        let checksum = xxh3_64_with_seed(bytes.get(MANIFEST_CHECKSUM.end..)?, bytes[8].into());
        bytes[MANIFEST_CHECKSUM].copy_from_slice(&checksum.to_le_bytes());
        let layers = Manifest::from_bytes(&bytes).map(|it| it.layers).unwrap_or_default();
        layers.iter().flat_map(|it| &it.partitions).for_each(check_guide);
    } else {
        bytes.truncate(str::from_utf8(&bytes).ok()?.rfind("checksum ")?);
        bytes.extend(format!("checksum {:016x}\n", xxh3_64(&bytes)).bytes());
    }
    sample.read_with(file, &bytes).map(drop)
}

/// Only a remote reader follows it.
fn check_guide(info: &PartitionInfo) {
    info.window_bytes();
    for line in [0, info.lines as usize - 1] {
        let window = info.window(line * LINE_BYTES);
        assert!(window.start <= window.end && window.end as u64 <= info.bytes);
    }
}

/// The extra lines of a pointer in a store read the same once they have been written again.
fn notes(input: Sections<'_>) -> Option<()> {
    let notes = Notes::read(input.first()?);
    assert_eq!(Notes::read(notes.to_lines().as_bytes()), notes);
    Some(())
}

fn two_lines() -> PartitionInfo {
    PartitionInfo { lines: 2, ..PartitionInfo::default() }
}

fn stretch_seeds() -> Vec<Vec<u8>> {
    let line = two_lines().index_bytes().to_le_bytes().repeat(LINE_BYTES / 8);
    vec![join(&[&line, &line])]
}

/// The sections are a window of a partition, and end with copies of its two lines in turn. The second
/// line's stretch lies within the window, and ends where that line does.
fn stretch(input: Sections<'_>) -> Option<()> {
    let (info, mut window) = (two_lines(), Vec::new());
    for (section, line_offset) in input.iter().zip([0, LINE_BYTES as u64].into_iter().cycle()) {
        window.extend_from_slice(section);
        fileset_format::seal(window.last_chunk_mut::<LINE_BYTES>()?, line_offset);
    }
    let at = info.index_bytes() as usize + window.len() % 8;
    let (line, stretch) = info.find_stretch(LINE_BYTES, (at, &window))?;
    assert!(
        (at..=stretch.end).contains(&stretch.start) && window[..stretch.end - at].ends_with(line)
    );
    Some(())
}

fn seal(piece: &mut [u8], offset: usize, (version, salt): (u32, u64)) {
    let seal = salt.wrapping_add(offset as u64);
    if version > 1 {
        fileset_format::seal(piece, seal);
    } else if let Some((covered, checksum)) = piece.split_last_chunk_mut() {
        *checksum = (xxh3_64_with_seed(covered, seal) as u32).to_le_bytes();
    }
}

/// Finds them by trial, which takes no knowledge of a layout.
fn sealed_pieces(bytes: &[u8], sealing: (u32, u64)) -> Vec<Range<usize>> {
    const MOST_PIECE_BYTES: usize = 512;
    let (mut pieces, mut start) = (Vec::new(), 0);
    while start < bytes.len() {
        let is_sealed = |&end: &usize| {
            let mut piece = bytes[start..end].to_vec();
            seal(&mut piece, start, sealing);
            piece == bytes[start..end]
        };
        let end = (start + 5..=bytes.len().min(start + MOST_PIECE_BYTES)).find(is_sealed);
        pieces.extend(end.map(|end| start..end));
        start = end.unwrap_or(start + 1);
    }
    assert!(!pieces.is_empty() || bytes.iter().all(|&byte| byte == 0));
    pieces
}
