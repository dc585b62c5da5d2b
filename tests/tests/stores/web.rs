//! Web servers as they are: with and without ranges, and failing in every way.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use fileset_remote::{Kind, Object};
use fileset_tests::web::{file_reply, reply, serve, target};

use crate::{noise, read_all};

/// An object whose server is told the number of each request.
fn served(answer: impl Fn(usize, &str) -> Vec<u8> + Send + Sync + 'static) -> Object {
    let count = AtomicUsize::new(0);
    let url = serve(move |request| answer(count.fetch_add(1, Relaxed), request));
    Object::parse(&format!("{url}/a.csv?signature=secret")).unwrap()
}

fn without_end(mut reply: Vec<u8>, bytes: usize) -> Vec<u8> {
    reply.truncate(reply.len().saturating_sub(bytes));
    reply
}

#[test]
fn failed_and_cut_replies_are_asked_for_again() {
    for (has_ranges, size) in [(true, 3 << 20), (false, 3 << 20), (true, 0), (false, 0)] {
        let file = Arc::new(noise(size));
        let own = file.clone();
        let object = served(move |number, request| {
            assert_eq!(target(request), "/a.csv?signature=secret");
            let whole =
                if has_ranges { file_reply(request, &own, "1") } else { reply(200, "", &own) };
            match number % 5 {
                0 => reply(503, "", b""),
                2 => Vec::new(),
                3 => without_end(whole, 100_000),
                _ => whole,
            }
        });
        let pinned = object.pin().unwrap();
        assert_eq!(pinned.version.bytes, Some(size as u64));
        assert!(read_all(pinned.stream(0, 2 << 20)).unwrap() == *file);
        assert!(read_all(pinned.stream(size as u64 / 3, 0)).unwrap() == file[size / 3..]);
        assert!(pinned.read(size as u64 / 3..size as u64 / 2).unwrap() == file[size / 3..size / 2]);
    }
}

#[test]
fn a_reply_that_is_always_cut_is_an_error() {
    let chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nk,v\n\r\n";
    let pinned = served(|_, _| chunked.to_vec()).pin().unwrap();
    assert_eq!(pinned.version.bytes, None);
    let error = read_all(pinned.stream(0, 0)).unwrap_err();
    assert!(error.to_string().contains("tried 9 times"), "{error}");
}

#[test]
fn a_change_is_an_error_with_or_without_a_tag() {
    let tagged =
        served(|number, request| file_reply(request, &noise(1 << 20), &format!("{}", number / 3)));
    let bare =
        served(|number, _| without_end(reply(200, "", &[number as u8; 999]), 500 * (number % 2)));
    for object in [tagged, bare] {
        let error = read_all(object.pin().unwrap().stream(0, 0)).unwrap_err();
        assert!(error.to_string().contains("changed while"), "{error}");
    }
}

#[test]
fn no_refusal_shows_a_secret() {
    for (status, kind) in [(404, Kind::NotFound), (403, Kind::Denied), (501, Kind::Failed)] {
        let object = served(move |_, request| reply(status, "", request.as_bytes()));
        let error = object.pin().unwrap_err();
        assert_eq!(error.kind(), kind);
        let told = format!("{error} {error:?} {object:?}");
        assert!(told.contains("/a.csv: ") && !told.contains("secret"), "{told}");
        assert_eq!(object.put("x".into()).unwrap_err().kind(), Kind::Usage);
    }
    for url in ["s3://id:secret@b/k", "s3://id:sec/secret@b/k", "gs://b/k?token=secret", "s3:///k"]
    {
        let error = Object::parse(url).unwrap_err();
        assert!(error.kind() == Kind::Usage && !error.to_string().contains("secret"), "{error}");
    }
}

#[test]
fn a_caller_may_be_inside_a_runtime_of_its_own() {
    let object = served(|_, request| file_reply(request, b"abc", "1"));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(runtime.block_on(async { object.read().unwrap().0 }), "abc");
}
