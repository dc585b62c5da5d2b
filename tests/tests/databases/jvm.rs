//! Runs a command's work in a JVM, where JDBC's drivers are. All tests share one, in turn.
//!
//! It needs the jar of `crates/java/build`, and Debian's `libpostgresql-jdbc-java`, `libmariadb-java`
//! and `libh2-java`; or else `FILESET_TEST_CLASS_PATH`.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

use serde_json::{Map, Value};

use crate::admin::Dialect;
use crate::fixture::{Db, Run, variable};

static JVM: LazyLock<Mutex<(ChildStdin, BufReader<ChildStdout>)>> = LazyLock::new(|| {
    let drivers =
        ["postgresql", "mariadb-java-client", "h2"].map(|it| format!("/usr/share/java/{it}.jar"));
    let usual = format!("{}/../fileset.jar:{}", env!("CARGO_TARGET_TMPDIR"), drivers.join(":"));
    let mut java = Command::new("java");
    // The zone skips an hour in spring, which finds out any time that passes through it.
    java.args(["-Duser.timezone=Europe/Berlin", "-XX:TieredStopAtLevel=1", "-cp"]);
    java.arg(std::env::var("FILESET_TEST_CLASS_PATH").unwrap_or(usual));
    java.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/java/tests/Commands.java"));
    #[expect(clippy::zombie_processes, reason = "it ends with its input, when the tests do")]
    let java = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    Mutex::new((java.stdin.unwrap(), BufReader::new(java.stdout.unwrap())))
});

/// Gives the exit status that the command would, and any message.
fn ask(words: &[&str]) -> (i32, String) {
    let (input, output) = &mut *JVM.lock().unwrap_or_else(PoisonError::into_inner);
    write!(input, "{}\x1e", words.join("\x1f")).unwrap();
    let mut line = String::new();
    output.read_line(&mut line).unwrap();
    let (status, message) = line.split_once(' ').expect("the JVM has ended");
    (status.parse().unwrap(), message.into())
}

pub(crate) fn url_of(server: &str) -> String {
    let url = match server {
        "h2" => "jdbc:h2:mem:tests;MODE=Oracle;DB_CLOSE_DELAY=-1".into(),
        _ => {
            let (scheme, url) =
                (server.replace("postgres", "postgresql"), variable(&format!("{server}_odd")));
            let (login, place) = url.split_once("://").unwrap().1.split_once('@').unwrap();
            // A proxy must be able to read the replies.
            let plain = if server == "postgres" { "sslmode=disable&" } else { "" };
            format!("jdbc:{scheme}://{place}?{plain}user={}", login.replace(':', "&password="))
        }
    };
    // With no driver for the URL, a built-in one would serve unnoticed.
    run_sql(&url, &[]);
    url
}

pub(crate) fn run_sql(url: &str, statements: &[String]) {
    let words = ["sql", url].into_iter().chain(statements.iter().map(String::as_str));
    let (status, message) = ask(&words.collect::<Vec<_>>());
    assert_eq!(status, 0, "{message}");
}

/// For `build`, `update` and `probe`, with flags that each take a value.
pub(crate) fn run(command: &Command) -> Run {
    let place = |word: &str| match word.starts_with("jdbc:") {
        true => word.to_owned(),
        false => command.get_current_dir().unwrap().join(word).display().to_string(),
    };
    let mut arguments = command.get_args().map(|word| word.to_str().unwrap());
    let (verb, mut places, mut options) = (arguments.next().unwrap(), Vec::new(), Map::new());
    while let Some(word) = arguments.next() {
        let Some(name) = word.strip_prefix("--") else {
            places.extend((word != "-o").then(|| place(word)));
            continue;
        };
        let value = arguments.next().unwrap();
        let is_file = ["stats", "save-fetched"].contains(&name);
        options.insert(name.into(), if is_file { place(value) } else { value.into() }.into());
    }
    let format = options.remove("format").unwrap_or("csv".into());
    let (options, stdout) =
        (Value::from(options), place(&format!("stdout.{}", format.as_str().unwrap())));
    drop(std::fs::remove_file(&stdout));
    let (options, output) = (options.to_string(), places.get(2).unwrap_or(&stdout));
    let (status, stderr) = ask(&[verb, &places[0], &places[1], &options, output]);
    Run {
        status: Some(status),
        stdout: std::fs::read_to_string(stdout).unwrap_or_default(),
        stderr,
    }
}

fn a_pool_gets_its_connection_back_with_its_own_settings(db: &Db) {
    db.create_numbered(1);
    let (change, show) = match db.dialect {
        Dialect::Postgres => (
            "SET TIME ZONE 'Asia/Tokyo'",
            "SELECT concat(current_setting('TimeZone'), current_setting('IntervalStyle'))",
        ),
        _ => (
            "SET time_zone = '+09:00'",
            "SELECT concat(@@time_zone, @@sql_select_limit, @@sql_mode)",
        ),
    };
    let (status, shown) = ask(&["lend", &db.url, &db.table, change, show]);
    assert_eq!(status, 0, "{shown}");
    let [before, during, after] = shown.trim().split('|').collect::<Vec<_>>()[..] else {
        panic!("{shown}");
    };
    assert!(before == after && before != during, "{shown}");
}

on_databases!([jdbc_postgres, jdbc_mariadb]: a_pool_gets_its_connection_back_with_its_own_settings);
