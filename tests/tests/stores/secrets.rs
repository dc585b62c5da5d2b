//! What the library's types show of the URLs that they hold.

use std::path::PathBuf;

use fileset::{
    Alternative, BuildOptions, Fileset, FollowOptions, Job, Lookup, LookupOptions, Output,
    Reference, RunOptions, Stage, Table, UpdateOptions,
};
use fileset_tests::sandbox;
use fileset_tests::web::{file_reply, reply, serve, target};

#[test]
fn no_description_shows_a_password_or_a_signature() {
    for url in [
        "https://me:hush@example.test/a.csv?sig=hush",
        "az://box/a.csv?sv=1&sig=hush",
        "s3://me:hu/hush@bucket/a.csv",
        "postgres://me:hush@example.test/a",
    ] {
        let (path, file) = (PathBuf::from(url), || Some(PathBuf::from(url)));
        let own = LookupOptions { rejects: file(), save_fetched: file(), ..Default::default() };
        let alternative = Alternative { reference: path.clone(), options: own.clone() };
        let otherwise = vec![alternative.clone()];
        let options = LookupOptions { otherwise, fallback: Some(url.into()), ..own };
        let run = RunOptions { stats: file(), malformed_rejects: file(), ..Default::default() };
        let all: [&dyn std::fmt::Debug; _] = [
            &Reference::from(url),
            &Reference::Path(path.clone()),
            &Table::from(url),
            &Table::Files(vec![path.clone()]),
            &Output::file(url),
            &alternative,
            &BuildOptions { stats: file(), ..Default::default() },
            &UpdateOptions { stats: file(), ..Default::default() },
            &FollowOptions { stats: file(), ..Default::default() },
            &Job { lookups: vec![Lookup::new(url, options)], options: run },
        ];
        for shown in all.map(|it| format!("{it:?}")) {
            assert!(shown.contains(&url[..3]) && !shown.contains("hush"), "{shown}");
        }
    }
}

#[test]
fn nor_does_anything_that_is_open() {
    let sandbox = sandbox!();
    sandbox.ok("printf 'k\\n1\\n' | tee ref.csv | fileset build -o ref.fs --key k");
    let root = sandbox.path("");
    let server = serve(move |request| {
        let file = std::fs::read(root.join(target(request)[1..].split('?').next().unwrap()));
        file.map_or_else(|_| reply(404, "", b""), |file| file_reply(request, &file, "1"))
    });
    let url = |name| format!("{}/{name}?sig=hush", server.replace("//", "//me:hush@"));
    let fileset = Fileset::open(url("ref.fs")).unwrap();
    let lookups = ["ref.fs", "ref.csv"].map(|it| Lookup::new(&*url(it), LookupOptions::on("k")));
    let stage = Stage::open(lookups.into(), RunOptions::default()).unwrap();
    let (info, error) = (fileset.info().unwrap(), Fileset::open(url("none.fs")).unwrap_err());
    let shown = format!("{fileset:?} {info:?} {stage:?} {error:?}");
    assert!(shown.contains("/ref.fs") && !shown.contains("hush"), "{shown}");
}
