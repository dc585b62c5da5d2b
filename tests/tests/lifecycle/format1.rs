//! A fileset of format 1 is read where it lies, and converted by its next write.

use std::fs;
use std::path::Path;

use arrow_array::RecordBatch;
use fileset::{ErrorKind, Fileset, Resources, UpdateOptions};
use fileset_store::Folder;

use crate::golden::{Case, GOLDEN, pinned, with_golden};
use crate::{info, kept, rows};

fn copy_of(fileset: &Path) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(fileset).unwrap().flatten() {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    folder
}

/// Writes each golden fileset, and then steps back to format 1.
fn converts_every_golden(write: impl Fn(&Path, &Fileset)) {
    for case in Case::all(1) {
        if Folder::new(&case.fileset).pointer().unwrap().current != case.generation {
            continue;
        }
        let copy = copy_of(&case.fileset);
        let (path, old) = (copy.path(), Fileset::open(copy.path()).unwrap());
        write(path, &old);
        let new = old.newer().unwrap().unwrap();
        case.check(&new);
        new.verify(&Resources::default()).unwrap();
        assert_eq!(old.diff(&new, &Resources::default()).unwrap().keys.count(), 0);

        let [before, after] = [&old, &new].map(|it| Folder::new(path).manifest(it.generation()));
        let (before, after) = (before.unwrap(), after.unwrap());
        assert_eq!((after.version(), after.keys, after.rows), (2, before.keys, before.rows));
        for (name, value) in before.properties.iter().filter(|(name, _)| *name != "made_by") {
            assert_eq!(after.properties.get(name), Some(value), "{:?}", case.fileset);
        }
        assert_eq!(fileset::rollback(path).unwrap(), case.generation);
        case.check(&Fileset::open(path).unwrap());
    }
}

#[test]
fn compaction_converts_every_golden_fileset() {
    converts_every_golden(|path, _| {
        assert!(fileset::compact(path, &Resources::default()).unwrap().rebuilt);
    });
}

#[test]
fn an_update_converts_every_golden_fileset() {
    converts_every_golden(|path, old| {
        let nothing = Some(RecordBatch::new_empty(old.schema()).into());
        fileset::update(path, nothing, None, &UpdateOptions::default()).unwrap();
    });
}

#[test]
fn a_build_replaces_format_1_and_its_files_go_in_their_turn() {
    let sandbox = with_golden("1/layers-single");
    let (old_rows, old_files) = (rows(&sandbox, "ref.fs"), sandbox.list("ref.fs"));
    sandbox.write("ref.csv", "k,n\n1,1\n");
    sandbox.says("fileset build ref.csv -o ref.fs --key k --max-shrink 50", 1, &["from 99 to 1"]);
    sandbox.ok("fileset build ref.csv -o ref.fs --key k; fileset verify ref.fs");
    assert_eq!((kept(&sandbox), rows(&sandbox, "ref.fs@3")), (vec![2, 3, 4], old_rows));
    assert_eq!(info(&sandbox, "ref.fs")["format_version"], 2);
    assert!(sandbox.read("ref.fs/fileset.current").starts_with("fileset 2\n"));
    sandbox.ok("fileset build ref.csv -o ref.fs --key k --keep 1");
    let left = sandbox.list("ref.fs").into_iter().filter(|name| old_files.contains(name));
    assert_eq!(left.collect::<Vec<_>>(), ["fileset.current"]);
}

#[test]
fn reading_format_1_writes_nothing_beside_it() {
    let sandbox = with_golden("1/layers-ordered");
    let listing = "stat -c '%n %s %y' ref.fs ref.fs/*";
    let before =
        sandbox.write("in.csv", "k,at\n1,5\n").ok(&format!("chmod -R a-w ref.fs; {listing}"));
    for (generation, number) in [("", 100), ("@1", 1), ("@2", 100)] {
        let fileset = format!("ref.fs{generation}");
        let found = sandbox.ok(&format!("fileset probe {fileset} in.csv --at at --select n"));
        assert_eq!(found, format!("k,at,n\n1,5,{number}\n"));
        sandbox.ok(&format!("for verb in info dump verify; do fileset $verb {fileset}; done"));
    }
    assert_eq!(sandbox.ok(&format!("{listing}; chmod -R u+w ref.fs")), before);
}

#[test]
fn a_change_to_any_byte_of_format_1_is_damage_to_that_file() {
    for name in ["key-text", "policy-all", "as-of", "layers-keyless"] {
        let copy = copy_of(&Path::new(GOLDEN).join(format!("1/{name}.fs")));
        let pointer = Folder::new(copy.path()).pointer().unwrap();
        for file in fs::read_dir(copy.path()).unwrap().flatten() {
            let sound = fs::read(file.path()).unwrap();
            let step = if file.path().extension().unwrap() == "manifest" { 37 } else { 1 };
            let flipped = (0..sound.len()).step_by(step).map(|at| {
                let mut bytes = sound.clone();
                bytes[at] ^= 1 << (at % 8);
                bytes
            });
            for bytes in flipped.chain([sound[1..].to_vec(), vec![0; sound.len()], vec![]]) {
                fs::write(file.path(), bytes).unwrap();
                let error = pointer.kept.iter().find_map(|&it| pinned(copy.path(), it).err());
                let error = error.unwrap_or_else(|| panic!("{file:?} was changed unnoticed"));
                assert_eq!(error.kind(), ErrorKind::Damaged, "{error}");
                assert!(error.to_string().contains(file.file_name().to_str().unwrap()), "{error}");
            }
            fs::write(file.path(), sound).unwrap();
        }
    }
}

#[test]
fn a_damaged_fileset_is_not_converted() {
    let sandbox = with_golden("1/key-text");
    sandbox.write("new.csv", "k,n\nc,9\n");
    sandbox.ok("printf ! | dd of=$(ls ref.fs/*.partition) bs=1 seek=3 conv=notrunc");
    let pointer = sandbox.read("ref.fs/fileset.current");
    for command in ["compact ref.fs", "update ref.fs new.csv"] {
        let outcome = sandbox.run(&format!("fileset {command}"));
        assert!(outcome.status != 0 && outcome.stderr.contains(".partition"), "{outcome:?}");
        assert_eq!(sandbox.read("ref.fs/fileset.current"), pointer);
    }
}

#[test]
fn an_update_is_ranked_against_a_plain_keys_row_of_format_1() {
    for (policy, kept) in [("max", "1,10,2 2,6,8"), ("min", "1,1,3 2,5,1")] {
        let sandbox = with_golden(&format!("1/policy-{policy}"));
        sandbox.write("new.csv", "k,rank,n\n1,9,7\n2,6,8\n").ok("fileset update ref.fs new.csv");
        assert_eq!(rows(&sandbox, "ref.fs"), kept);
    }
}
