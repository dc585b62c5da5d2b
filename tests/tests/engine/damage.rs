//! Damage gives the right answer or an error: never a wrong value, a false miss or a crash.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch, StringArray};
use fileset::{ErrorKind, Fileset, Resources, Table, UpdateOptions};
use fileset_format::{Shape, hash_key};
use fileset_probe::Index;
use fileset_store::{Location, Snapshot};
use serde_json::{Value, json};

use crate::{named, scan, table, try_build};

fn rows(keys: impl Iterator<Item = (i64, i64)>, label: &str) -> RecordBatch {
    let (keys, points): (Vec<_>, Vec<_>) = keys.unzip();
    // One key's values are so much longer than the rest that they go to the heap.
    let label = |key| label.repeat(if key == 3 { 50 } else { 8 });
    let values = keys.iter().zip(&points).map(|(&key, at)| format!("{} {key} {at}", label(key)));
    let values = Arc::new(StringArray::from_iter_values(values));
    table([
        ("k", Arc::new(Int64Array::from(keys))),
        ("at", Arc::new(Int64Array::from(points))),
        ("v", values),
    ])
}

/// What each way of reading gives, each on its own, so that one's error cannot hide another's lie.
fn answers(path: &Path, probes: &RecordBatch) -> Vec<fileset::Result<RecordBatch>> {
    let fileset = match Fileset::open(path) {
        Ok(fileset) => fileset,
        Err(error) => return vec![Err(error)],
    };
    let (stage, as_of) =
        (fileset.stage(named(json!({}))).unwrap(), fileset.info().unwrap().as_of.is_some());
    let mut answers = vec![scan(&fileset)];
    for row in 0..probes.num_rows() {
        let number = |name| crate::numbers(&probes.slice(row, 1), name)[0].unwrap() as u64;
        answers.push(stage.probe_batch(&probes.slice(row, 1)));
        answers.push(fileset.get_batch(&[number("k").into()], as_of.then(|| number("at").into())));
    }
    answers
}

#[test]
fn a_line_of_zeros_never_leads_to_another_line_as_if_to_a_slot() {
    let column = |salt: i64| {
        let values = (0..20_000_i64).map(|n| (n + salt).wrapping_mul(0x5851_f42d_4c95_7f2d));
        Arc::new(Int64Array::from_iter_values(values)) as _
    };
    let columns = [("k", 0), ("a", 1), ("b", 2), ("c", 3), ("d", 4), ("e", 5), ("f", 6)];
    let source = table(columns.map(|(name, salt)| (name, column(salt))));
    let (_, folder) = try_build(&source, json!({ "key": "k" })).unwrap();
    let open = || Snapshot::open(&Location::parse(folder.path())).unwrap();
    let sound = open();
    let (path, _) = sound.folder.partition_paths(&sound.manifest).next().unwrap();
    let (layer, mut bytes) = (&sound.layers[0], fs::read(&path).unwrap());
    assert_eq!((layer.layout().slot_bytes(), layer.partitions.len()), (64, 1));
    bytes[64..64 * layer.layer.partitions[0].lines as usize].fill(0);
    // The key that the first line would seem to have.
    let (at, len) = layer.layout().key_place().unwrap();
    drop(sound);
    fs::write(&path, &bytes).unwrap();

    let (key, index) = (&bytes[at..at + len], Index::new(open().layers, Shape::Single, false));
    assert!(index.find(key, hash_key(key), 0).is_err());
}

fn survives_all_damage(source: RecordBatch, options: Value, probes: RecordBatch) {
    let (_, folder) = try_build(&source, options).unwrap();
    let (path, one_thread) = (folder.path(), named::<Resources>(json!({ "threads": 1 })));
    let (changed, deleted) =
        (rows([(1, 10)].into_iter(), "new"), table([("k", Arc::new(Int64Array::from(vec![2])))]));
    let options: UpdateOptions = named(json!({ "keep": 1 }));
    let report =
        fileset::update(path, Some(changed.into()), Some(Table::from(deleted)), &options).unwrap();
    assert_eq!(report.layers, 2);
    let expected: Vec<_> = answers(path, &probes).into_iter().map(Result::unwrap).collect();

    for file in fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()) {
        let sound = fs::read(&file).unwrap();
        let changed = |change: &dyn Fn(&mut Vec<u8>)| {
            let mut bytes = sound.clone();
            change(&mut bytes);
            bytes
        };
        let flipped = (0..sound.len()).map(|at| changed(&|bytes| bytes[at] ^= 1 << (at % 8)));
        let cut = (0..sound.len()).map(|len| sound[..len].to_vec());
        let blocks = || (0..sound.len() / 64).map(|block| block * 64);
        let zeroed = blocks().map(|at| changed(&|bytes| bytes[at..at + 64].fill(0)));
        let misplaced =
            blocks().skip(1).map(|at| changed(&|bytes| bytes.copy_within(at - 64..at, at)));
        for damaged in
            flipped.chain(cut).chain(zeroed).chain(misplaced).filter(|bytes| *bytes != sound)
        {
            fs::remove_file(&file).and_then(|()| fs::write(&file, &damaged)).unwrap();
            for (answer, expected) in answers(path, &probes).into_iter().zip(&expected) {
                match answer {
                    Ok(answer) => assert_eq!(&answer, expected, "{file:?}"),
                    Err(error) => assert_eq!(error.kind(), ErrorKind::Damaged, "{file:?}: {error}"),
                }
            }
            let error =
                Fileset::open(path).and_then(|fileset| fileset.verify(&one_thread)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Damaged);
            assert!(
                error.to_string().contains(file.file_name().unwrap().to_str().unwrap()),
                "{error}"
            );
        }
        fs::write(&file, sound).unwrap();
    }
}

#[test]
fn single_rows_survive_all_damage() {
    let probes = rows((0..26).map(|key| (key, 0)), "");
    survives_all_damage(rows((0..22).map(|key| (key, 0)), "old"), json!({ "key": "k" }), probes);
}

#[test]
fn groups_survive_all_damage() {
    let source = rows((0..24).map(|row| (row % 8, row)), "old");
    let probes = rows((0..10).map(|key| (key, 0)), "");
    survives_all_damage(source, json!({ "key": "k", "on_duplicate": "all" }), probes);
}

#[test]
fn intervals_survive_all_damage() {
    let source = rows(
        [(0, 10), (0, 20), (0, 20), (0, 30), (0, 40), (1, 10), (2, 10)]
            .into_iter()
            // Enough for a tree.
            .chain((41..46).map(|at| (0, at)))
            .chain((3..12).map(|key| (key, 10))),
        "old",
    );
    let probes = rows(
        (0..5).map(|step| (0, 5 + 10 * step)).chain([(1, 15), (2, 15), (3, 15), (99, 15)]),
        "",
    );
    survives_all_damage(
        source,
        json!({ "key": "k", "as_of": "at", "on_duplicate": "all" }),
        probes,
    );
}

#[test]
fn a_partition_of_another_build_is_noticed() {
    let build = |label| {
        try_build(&rows((0..5).map(|key| (key, 0)), label), json!({ "key": "k" })).unwrap().1
    };
    let (ours, theirs) = (build("one"), build("two"));
    let partition = |folder: &Path| {
        let mut files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        files.find(|file| file.extension().is_some_and(|it| it == "partition")).unwrap()
    };
    fs::rename(partition(theirs.path()), partition(ours.path())).unwrap();
    let fileset = Fileset::open(ours.path()).unwrap();
    assert_eq!(fileset.get(&[3.into()]).unwrap_err().kind(), ErrorKind::Damaged);
}
