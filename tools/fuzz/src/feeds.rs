//! What servers send: Debezium's events, PostgreSQL's login, log and `COPY`, and MySQL's packets.

use std::io::{self, Cursor, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{LazyLock, Mutex};
use std::{fs, thread};

use fileset::{BuildOptions, Feed, Fileset, FollowOptions};
use fileset_fallback::fuzzing::{read_copy, read_log, read_login};
use fileset_fallback::{Database, Extract, Relation};

use crate::Parser;
use crate::support::{Sections, join, options, sample_rows, scratch, seeds, texts, validate};

pub(crate) const PARSERS: &[Parser] = &[
    Parser { name: "debezium", check: debezium, seeds: debezium_seeds },
    Parser { name: "pgoutput", check: pgoutput, seeds: pgoutput_seeds },
    Parser { name: "login", check: login, seeds: login_seeds },
    Parser { name: "copy", check: copy, seeds: copy_seeds },
    Parser { name: "mysql", check: mysql, seeds: mysql_seeds },
];

const TYPED_EVENTS: &str = r#"{"op":"c","source":{"table":"t","lsn":1},"after":{"id":2,"name":"__debezium_unavailable_value","kind":"a","list":[1],"price":"fQ==","ratio":1.5,"day":19000,"time":"2024-01-01T00:00:00Z","bytes":"AA=="}}
{"id":1}	{"op":"d","before":null}
{"ts_ms":1}
{"payload":"{\"op\":\"t\"}"}
"#;
const DESCRIBED_EVENT: &str = r#"{"schema":{"fields":[{"field":"after","fields":[{"field":"id","type":"int32"},{"field":"p","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}},{"field":"t","type":"int64","name":"io.debezium.time.MicroTimestamp"},{"field":"l","type":"array","items":{"type":"int32","name":"io.debezium.time.Date"}}]}]},"payload":{"op":"u","before":{"id":2},"after":{"id":1,"p":"fQ==","t":5,"l":[3]}}}"#;
const DOCUMENT_EVENT: &str = r#"{"op":"r","after":"{\"id\":{\"$numberLong\":\"1\"},\"t\":{\"$date\":5},\"b\":{\"$binary\":\"AA==\",\"$type\":\"00\"}}"}"#;

fn debezium_seeds() -> Vec<Vec<u8>> {
    seeds(&[
        ["encoded=price:decimal(2)", TYPED_EVENTS],
        ["key=id", DESCRIBED_EVENT],
        ["key=id", DOCUMENT_EVENT],
    ])
}

/// Options and events, which leave a sound fileset. With a key, they also make it.
fn debezium(input: Sections<'_>) -> Option<()> {
    let mut options: FollowOptions = options(texts::<1>(input)?[0], "key table encoded")?;
    options.resources.threads = 1.try_into().ok();
    let (path, events) = (scratch("followed"), Cursor::new(input.get(1)?.to_vec()));
    drop(fs::remove_dir_all(&path));
    if options.keys.key.is_empty() {
        let build =
            BuildOptions { resources: options.resources.clone(), ..BuildOptions::keyed_by("id") };
        fileset::build(sample_rows(), &path, &build).unwrap();
    }
    let followed = fileset::follow(&path, Feed::Debezium(Box::new(events)), &options, |_| ());
    if let Ok(fileset) = Fileset::open(&path) {
        fileset.verify(&options.resources).unwrap();
    }
    followed.ok().map(drop)
}

/// The bytes after their length, as PostgreSQL writes both.
fn counted(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// For the table that the `fuzzing` module describes.
fn pgoutput_seeds() -> Vec<Vec<u8>> {
    let values =
        ["7", "1.50", "0044-03-15 BC", "2024-02-29 10:00:00.5+05:30", "-$1,234.56", "\\x00ff", "é"];
    let values = values.map(|text| [b"t", &counted(text.as_bytes())[..]].concat()).concat();
    let columns = (b'a'..=b'g').flat_map(|name| [1, name, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    let messages = [
        b"B".to_vec(),
        [b"R\0\0\0\x01s\0t\0d\0\x07", &Vec::from_iter(columns)[..]].concat(),
        b"T\0\0\0\x01\0\0\0\0\x01".to_vec(),
        [b"I\0\0\0\x01N\0\x07", &values[..]].concat(),
        [b"U\0\0\0\x01O\0\x07", &values[..], b"N\0\x07nnnnnuu"].concat(),
        b"D\0\0\0\x01K\0\x07t\0\0\0\x017nnnnnn".to_vec(),
        [b"C", &[0; 9][..], &[1; 8]].concat(),
    ];
    let messages = messages.map(|message| [b"dw", &[0; 24][..], &message].concat());
    vec![join(&messages.each_ref().map(Vec::as_slice))]
}

/// Each section is a message, less its length.
fn framed(input: Sections<'_>) -> Vec<u8> {
    let framed = input.iter().filter_map(|message| {
        let (tag, body) = message.split_first()?;
        Some([&[*tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat())
    });
    framed.flatten().collect()
}

fn pgoutput(input: Sections<'_>) -> Option<()> {
    let changes = read_log(framed(input))?;
    assert_eq!(changes.kinds.len(), changes.rows.num_rows());
    validate(&changes.rows);
    Some(())
}

/// A password in clear or by MD5, and then a row. No seed can finish SCRAM, whose nonce is random.
fn login_seeds() -> Vec<Vec<u8>> {
    let rest =
        join(&[b"R\0\0\0\0", b"Sa\0b\0", b"ZI", b"D\0\x02\0\0\0\x017\xff\xff\xff\xff", b"ZI"]);
    [&b"R\0\0\0\x03"[..], b"R\0\0\0\x05salt"].map(|request| join(&[request, &rest])).into()
}

fn login(input: Sections<'_>) -> Option<()> {
    read_login(framed(input)).map(drop)
}

fn copy_seeds() -> Vec<Vec<u8>> {
    let numeric = b"\0\x02\0\0\x40\0\0\x02\0\x01\x13\x88";
    let values: [&[u8]; 7] = [&[0; 8], numeric, &[0; 4], &[0; 8], b"1.5", b"\xff", "é".as_bytes()];
    vec![[b"\0\x07", &values.map(counted).concat()[..]].concat()]
}

fn copy(input: Sections<'_>) -> Option<()> {
    read_copy(input.first()?).map(|rows| validate(&rows))
}

/// A login, and a query of seven columns that is described and then read.
fn mysql_seeds() -> Vec<Vec<u8>> {
    let (ok, end): (&[u8], &[u8]) = (b"\0", b"\xfe");
    let greeting = b"\x0a8\0\0\0\0\x0012345678\0\x01\x82\0\0\0\x08\0\x15\0\0\0\0\0\0\0\0\0\x00123456789012\0caching_sha2_password\0";
    let switch = b"\xfemysql_native_password\x0012345678901234567890\0";
    // BIGINT, DECIMAL, DATE, TIMESTAMP, TIME, DOUBLE and BLOB.
    let columns = [8, 246, 10, 7, 11, 5, 252].map(|code| {
        [b"\0\0\0\0\x01", &[b'a' + code % 26][..], b"\0\x0c\x3f\0\x0b\0\0\0", &[code, 0, 0, 2]]
            .concat()
    });
    let columns = join(&columns.each_ref().map(Vec::as_slice));
    let prepared = join(&[b"\0\x01\0\0\0\x07\0\0\0", &columns, end]);
    let row = b"\0\0\0\x07\0\0\0\0\0\0\0\x041.50\x04\xe8\x07\x02\x1d\x07\xe8\x07\x02\x1d\x01\x02\x03\x08\x01\x01\0\0\0\x01\x02\x03\0\0\0\0\0\0\xf0\x3f\x01x";
    let session = join(&[ok, ok, ok, ok, &prepared, &prepared, b"\x07", &columns, end, row, end]);
    [&switch[..], b"\x01\x03"].map(|reply| join(&[greeting, reply, &session])).into()
}

/// What the server sends to the next connection. Any after it get only errors.
static SCRIPT: Mutex<Vec<u8>> = Mutex::new(Vec::new());

static SERVER_URL: LazyLock<String> = LazyLock::new(|| {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = format!("mysql://ann:x@{}/shop?ssl-mode=DISABLED", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut script = std::mem::take(&mut *SCRIPT.lock().unwrap());
            // An error that is not worth another try, where the end of the stream would be.
            script.extend(b"\x03\0\0\0\xff\x28\x04".repeat(8));
            thread::spawn(move || {
                client.write_all(&script).and_then(|()| io::copy(&mut client, &mut io::sink()))
            });
        }
    });
    url
});

/// Each section is a packet, less its header.
fn mysql(input: Sections<'_>) -> Option<()> {
    let framed = input.iter().map(|it| [&(it.len() as u32).to_le_bytes(), *it].concat());
    *SCRIPT.lock().unwrap() = framed.flatten().collect();
    let database = Database::open(&SERVER_URL, Relation::Query("q".into()), None, None).ok()?;
    database.scan(Extract::default()).ok()?.try_for_each(|rows| rows.ok().map(|it| validate(&it)))
}
