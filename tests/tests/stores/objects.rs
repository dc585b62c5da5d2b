//! Single objects in S3 and Azure, through proxies that spoil some requests.

use std::io::Write;

use fileset_remote::{Kind, Object, Upload};
use fileset_tests::stores::new_folders;

use crate::{noise, read_all};

fn folders() -> [Object; 2] {
    new_folders().map(|url| Object::parse(&url).unwrap())
}

#[test]
#[ignore = "needs tools/stores"]
fn an_upload_appears_whole_or_not_at_all() {
    for (folder, size) in folders().iter().flat_map(|it| [0, 5, 8 << 20, 17 << 20].map(|n| (it, n)))
    {
        let (object, bytes) = (folder.join(&format!("{size} é%20+#?.bin")).unwrap(), noise(size));
        let begin = || {
            let mut upload = object.upload(32 << 20).unwrap();
            upload.write_all(&bytes).map(|()| upload).unwrap()
        };
        drop(begin());
        let upload = begin();
        assert_eq!(object.pin().unwrap_err().kind(), Kind::NotFound);
        upload.finish().unwrap();
        let pinned = object.pin().unwrap();
        assert!(read_all(pinned.stream(0, 4 << 20)).unwrap() == bytes);
        assert!(pinned.read(size as u64 / 3..size as u64).unwrap() == bytes[size / 3..]);
        assert!(pinned.read(0..size as u64 + 1).is_err());
        object.delete().unwrap();
        object.delete().unwrap();
        assert!(!folder.has_any().unwrap());
    }
}

#[test]
#[ignore = "needs tools/stores"]
fn an_upload_whose_parts_azure_gave_up_for_another_writers_fails() {
    let [_, object] = folders();
    let [slow, quick] = [1, 2].map(|byte| {
        let mut upload = object.upload(0).unwrap();
        upload.write_all(&vec![byte; 9 << 20]).map(|()| upload).unwrap()
    });
    quick.finish().unwrap();
    let error = slow.finish().unwrap_err();
    assert!(error.cause().contains("another writer"), "{error}");
    assert!(object.read().unwrap().0 == vec![2; 9 << 20]);
}

#[test]
#[ignore = "needs tools/stores"]
fn a_listed_version_is_read_until_the_object_changes() {
    for folder in folders() {
        for name in ["in/b/c", "in/a", "in.csv", "inner/d"] {
            folder.join(name).unwrap().put(name.into()).unwrap();
        }
        let listed = folder.join("in").unwrap().list().unwrap();
        let read = listed.iter().map(|it| read_all(it.stream(0, 0)).unwrap());
        assert_eq!(Vec::from_iter(read), [&b"in/a"[..], b"in/b/c"]);
        assert_eq!(listed[0].version.tag, listed[0].object.pin().unwrap().version.tag);
        for other in ["same", "x", ""] {
            listed[0].object.put(other.into()).unwrap();
            assert_eq!(listed[0].read(2..4).unwrap_err().kind(), Kind::Changed, "{folder} {other}");
        }
    }
}

#[test]
#[ignore = "needs tools/stores"]
fn of_racing_conditional_puts_exactly_one_succeeds() {
    for object in folders() {
        let mut version = None;
        for round in 0..15 {
            let put = |writer| object.put_if(format!("{round} {writer}").into(), version.as_ref());
            let outcomes = std::thread::scope(|scope| {
                [0, 1, 2]
                    .map(|writer| scope.spawn(move || put(writer)))
                    .map(|it| it.join().unwrap())
            });
            let winner = outcomes.iter().position(Result::is_ok).unwrap();
            let errors = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
            assert_eq!(Vec::from_iter(errors.map(|it| it.kind())), [Kind::Conflict; 2]);
            assert_eq!(object.read().unwrap().0, format!("{round} {winner}"));
            version = outcomes[winner].clone().ok();
        }
    }
}

#[test]
#[ignore = "needs tools/stores"]
fn objects_that_cannot_all_appear_leave_what_was_there() {
    for folder in folders() {
        let [old, new, main] = ["old é", "new", "main"].map(|name| folder.join(name).unwrap());
        let nowhere = Object::parse(&folder.to_string().replace("//test/", "//absent/")).unwrap();
        let finish = |objects: [&Object; 3]| {
            let uploads = objects.map(|object| {
                let mut upload = object.upload(0).unwrap();
                upload.write_all(b"after").map(|()| upload).unwrap()
            });
            Upload::finish_together(uploads.into()).map_err(|(number, _)| number)
        };
        let contents = || {
            let listed = folder.list().unwrap();
            Vec::from_iter(listed.iter().map(|it| it.object.read().unwrap().0))
        };
        old.put("before".into()).unwrap();
        assert_eq!(finish([&old, &new, &nowhere]), Err(2));
        assert_eq!(contents(), ["before"]);
        assert_eq!(finish([&nowhere, &old, &main]), Err(0));
        assert_eq!(contents(), ["before"]);
        assert_eq!(finish([&old, &new, &main]), Ok(()));
        assert_eq!(contents(), ["after"; 3]);
    }
}
