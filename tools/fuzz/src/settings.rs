//! Job files, the options of builds and lookups, URLs, patterns, and the files of database clients.
//! Nothing here connects to anything.

use std::fs;
use std::sync::Once;

use fileset::{BuildOptions, Fileset, Job, LookupOptions};
use fileset_fallback::fuzzing::{parse_url, table_paths};
use fileset_fallback::mask_url;
use fileset_remote::Object;
use fileset_tables::{ReadOptions, Reader};
use fileset_values::without_secrets;

use crate::Parser;
use crate::support::{Sections, options, sample_rows, scratch, seeds, texts, validate};

pub(crate) const PARSERS: &[Parser] = &[
    Parser { name: "job", check: job, seeds: || seeds(&[[JOB]]) },
    Parser { name: "options", check: build_and_probe, seeds: option_seeds },
    Parser { name: "database", check: database, seeds: database_seeds },
    Parser { name: "table", check: table, seeds: || seeds(&[["[a b].\"c\"\"d\".`e`"]]) },
    Parser { name: "object", check: object, seeds: object_seeds },
    Parser {
        name: "pattern",
        check: pattern,
        seeds: || seeds(&[["**/*.csv"], ["day=[12]/?.csv"]]),
    },
];

const SECRET: &str = "s3cr3tw0rd";

const JOB: &str = r#"memory = "64M"
rejects = "${NAME}.csv"
on_malformed = "reject"
let = ["a = '$${NAME}'"]
[[lookup]]
reference = "a.fs"
on = { customer = "id" }
select = ["name:n"]
max_age = "1d 2h"
max_miss_rate = 5
[[lookup.otherwise]]
reference = "b.csv"
null = ["NA"]
reference_option = "no_header"
"#;

fn job(input: Sections<'_>) -> Option<()> {
    fs::write(scratch("job.toml"), input.first()?).unwrap();
    let job = Job::read(scratch("job.toml")).ok()?;
    for options in job.lookups.iter().map(|lookup| &lookup.options) {
        options.otherwise.iter().for_each(|it| drop(it.options.reference_reading()));
    }
    Some(())
}

fn option_seeds() -> Vec<Vec<u8>> {
    seeds(&[
        ["key=id:int\ntype=price:float", "on=id=id\nselect=name:n,price\ndefault=price=1.5"],
        ["key=kind:nocase\non_duplicate=max:day", "when=kind!=trade\nlet=k=upper(kind)\non=k"],
        ["key=kind\nas_of=time", "at=time\ntolerance=1d 2h\ndirection=nearest"],
        ["as_of=price\nlet=n=left(name, 2)", "at=ratio\ntolerance=0.5"],
        ["range=id,price\nrange_end=inclusive\non_duplicate=all\ntype=id:decimal", "at=id"],
    ])
}

/// Whatever a build takes, it makes a sound fileset of.
fn build_and_probe(input: Sections<'_>) -> Option<()> {
    let [build, lookup] = texts(input)?;
    let mut build: BuildOptions =
        options(build, "key type on_duplicate range range_end as_of select let timezone")?;
    let lookup: LookupOptions =
        options(lookup, "on at direction tolerance let when select default")?;
    build.resources.threads = 1.try_into().ok();
    drop(fs::remove_dir_all(scratch("built")));
    fileset::build(sample_rows(), scratch("built"), &build).ok()?;
    let fileset = Fileset::open(scratch("built")).unwrap();
    fileset.verify(&build.resources).unwrap();
    validate(&fileset.stage(lookup).ok()?.probe_batch(&sample_rows()).ok()?);
    Some(())
}

fn database_seeds() -> Vec<Vec<u8>> {
    let (passwords, services) =
        ("a\\:b:*:*:*:x\n*:5432:shop:ann:p\\\\w\n", "[a]\nport=7\nuser = b\n");
    let my = "[client]\nuser = \"a#b\" # note\nskip-ssl\n!include .pgpass\npassword='it\\'s'\n";
    seeds(&[
        ["postgres://ann@localhost/shop?sslmode=prefer&options=-c%20timezone%3DUTC", passwords],
        ["postgresql://[::1]:7,b/x?service=a&target_session_attrs=primary", services],
        ["jdbc:postgresql:shop?currentSchema=a&ssl=false&loginTimeout=5", ""],
        ["mysql://localhost:3306/shop?connect_timeout=5&login-path=a", my],
        ["jdbc:mariadb://a,b:7/shop?useSSL=true&verifyServerCertificate=false", ""],
        ["mongodb://a,b:7/shop?uuidRepresentation=javaLegacy&timeoutMS=5&tls=false", ""],
        ["oracle://ann:x@localhost:7/shop?protocol=tcp", ""],
        ["jdbc:oracle:thin:ann/x@db.example:7:XE", ""],
        ["odbc:Driver={MariaDB};Server=tcp:db.example,1;PWD={a;}}b}", ""],
    ])
}

/// A URL, and the text of every client's file. No message shows a password.
fn database(input: Sections<'_>) -> Option<()> {
    let [url, file] = texts(input)?;
    // These could name a file outside the scratch folder.
    let parameters = url.split_once('?').unwrap_or_default().1.to_ascii_lowercase();
    let leads_away = |text: &&str| ["/", "%2f", ".."].iter().any(|it| text.contains(it));
    if [file, &parameters].iter().any(leads_away) {
        return None;
    }
    for name in [".pgpass", ".pg_service.conf", ".my.cnf", ".mylogin.cnf"] {
        // A temporary file is private, as a file of passwords must be.
        let saved = tempfile::NamedTempFile::new().unwrap();
        fs::write(&saved, file).unwrap();
        saved.persist(scratch(name)).unwrap();
    }
    if !url.contains(&SECRET[..4]) && !file.contains(&SECRET[..4]) {
        for url in [format!("postgres://a:{SECRET}@{url}"), format!("{url}?password={SECRET}")] {
            assert!(!mask_url(&url).contains(SECRET));
            assert!(parse_url(&url).err().is_none_or(|it| !it.to_string().contains(SECRET)));
        }
    }
    parse_url(url).ok()
}

/// A table's name may always mean itself.
fn table(input: Sections<'_>) -> Option<()> {
    texts(input).map(|[name]| assert!(table_paths(name).contains(&vec![name.into()])))
}

fn object_seeds() -> Vec<Vec<u8>> {
    seeds(&[
        ["s3://bucket/day=1/part-?.csv"],
        ["abfss://box@account.dfs.core.windows.net/a.fs@3?sv=1&sig=x"],
        ["https://ann:x@[::1]:8443/a%20b/?token=1#x"],
    ])
}

/// An object is never shown with the signature in its URL.
fn object(input: Sections<'_>) -> Option<()> {
    let [url] = texts(input).filter(|[url]| !url.contains(&SECRET[..4]))?;
    let signed = format!("{url}?sig={SECRET}");
    if let Ok(object) = Object::parse(&signed) {
        assert!(!without_secrets(&signed).contains(SECRET) && !object.to_string().contains(SECRET));
    }
    Object::parse(url).ok()?.join("a").ok().map(drop)
}

/// A pattern lists each file at most once, and a hidden one only if it spells that file's mark.
fn pattern(input: Sections<'_>) -> Option<()> {
    static TREE: Once = Once::new();
    TREE.call_once(|| {
        for name in ["day=1/a.csv", "day=1/_b.csv", "day=2/é.csv", "day=2/day=%33/[c].csv"] {
            let path = scratch("tree").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "id\n1\n").unwrap();
        }
    });
    let [pattern] = texts(input).filter(|[it]| !it.contains(".."))?;
    let reader = Reader::open(&[format!("tree/{pattern}").into()], &ReadOptions::default()).ok()?;
    assert!(reader.files().is_sorted_by(|one, next| one < next));
    assert!(pattern.contains('_') || !reader.files().iter().any(|it| it.ends_with("_b.csv")));
    Some(())
}
