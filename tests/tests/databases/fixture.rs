//! A table of one test's own in some database, and a folder to run the command in.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use mongodb::bson::{Document, doc};
use tempfile::TempDir;

use crate::admin::{self, Dialect, Type};
use crate::jvm;

pub(crate) struct Db {
    /// The database's name in test names.
    pub(crate) name: &'static str,
    pub(crate) url: String,
    pub(crate) dialect: Dialect,
    pub(crate) table: String,
    pub(crate) admin_url: String,
    columns: Mutex<Vec<(String, Type)>>,
    folder: TempDir,
    /// Shared by every test, until one wants to restart its server.
    server_lock: Option<File>,
}

pub(crate) struct Run {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) fn variable(name: &str) -> String {
    let name = format!("FILESET_TEST_{}", name.to_uppercase());
    std::env::var(&name).unwrap_or_else(|_| panic!("{name} is not set; run under tools/servers"))
}

/// The server of `tools/servers` that holds a database's tables.
fn server_of(name: &str) -> &str {
    match name {
        "odbc_mysql" | "jdbc_mariadb" => "mariadb",
        "odbc" | "jdbc_postgres" | "oracle" | "pgbouncer" => "postgres",
        _ => name.split('_').next().unwrap(),
    }
}

pub(crate) fn with_parameters(url: &str, parameters: &str) -> String {
    format!("{url}{}{parameters}", if url.contains('?') { '&' } else { '?' })
}

impl Db {
    pub(crate) fn open(name: &'static str) -> Self {
        // First, since even finding a JDBC URL connects.
        let server_lock = std::env::var("FILESET_TEST_SERVERS").ok().map(|servers| {
            let lock = File::create(format!("{servers}/{}.lock", server_of(name))).unwrap();
            lock.lock_shared().unwrap();
            lock
        });
        let folder = tempfile::Builder::new().prefix("t").rand_bytes(12).tempdir().unwrap();
        let file = folder.path().join("ref.db").display().to_string();
        let url = match name {
            "sqlite" => format!("sqlite:{file}"),
            "odbc_sqlite" => format!("odbc:Driver=SQLite3;Database={file}"),
            _ if let Some(server) = name.strip_prefix("jdbc_") => jvm::url_of(server),
            _ => variable(name),
        };
        let names = [
            ("oracle:", Dialect::Oracle),
            ("mode=oracle", Dialect::Oracle),
            ("sqlite", Dialect::Sqlite),
            ("postgres", Dialect::Postgres),
            ("mysql", Dialect::Mysql),
            ("maria", Dialect::Mysql),
            ("mongodb", Dialect::Mongodb),
        ];
        let named = names.iter().find(|(word, _)| url.to_lowercase().contains(word));
        let dialect = named.map_or(Dialect::Standard, |(_, dialect)| *dialect);
        let admin_url = match name {
            "odbc_sqlite" => format!("sqlite:{file}"),
            "pgbouncer" | "jdbc_postgres" => variable("postgres"),
            "jdbc_mariadb" => variable("mariadb"),
            _ if let Some(server) = name.strip_suffix("_odd") => variable(server),
            _ => url.clone(),
        };
        let table = folder.path().file_name().unwrap().to_str().unwrap().to_lowercase();
        Self {
            name,
            url,
            dialect,
            table,
            admin_url,
            columns: Mutex::default(),
            folder,
            server_lock,
        }
    }

    /// Runs statements, in which `$T` is the table's name.
    pub(crate) fn sql(&self, statements: &[&str]) {
        let statements: Vec<_> =
            statements.iter().map(|it| it.replace("$T", &self.table)).collect();
        admin::run_sql(&self.admin_url, &statements);
    }

    pub(crate) fn insert_documents(&self, documents: Vec<Document>) {
        admin::run_mongodb(
            &self.admin_url,
            [doc! { "insert": &self.table, "documents": documents }],
        );
    }

    pub(crate) fn create(&self, columns: &[(&str, Type)], indexed: &[&str]) {
        *self.columns.lock().unwrap() =
            columns.iter().map(|&(name, kind)| (name.into(), kind)).collect();
        let is_caseless = columns.iter().any(|(_, kind)| *kind == Type::Caseless);
        if self.dialect == Dialect::Mongodb {
            let commands = admin::create_collection(&self.table, is_caseless, indexed);
            return drop(admin::run_mongodb(&self.admin_url, commands));
        }
        let quote = |name: &str| self.dialect.quote(name);
        let declare = |(name, kind): &(&str, Type)| {
            format!("{} {}", quote(name), self.dialect.declare(*kind))
        };
        let columns: Vec<_> = columns.iter().map(declare).collect();
        let indexed: Vec<_> = indexed.iter().map(|name| quote(name)).collect();
        let create = format!("CREATE TABLE $T ({})", columns.join(", "));
        let index = format!("CREATE INDEX $T_key ON $T ({})", indexed.join(", "));
        if is_caseless && self.dialect == Dialect::Postgres {
            // The lock keeps two tests from creating it at once.
            self.sql(&["SELECT pg_advisory_lock(1)", "CREATE EXTENSION IF NOT EXISTS citext"]);
        }
        self.sql(&[create.as_str(), &index][..if indexed.is_empty() { 1 } else { 2 }]);
    }

    /// An empty value is null.
    pub(crate) fn insert<Row: AsRef<[Value]>, Value: AsRef<str>>(&self, rows: &[Row]) {
        let columns = self.columns.lock().unwrap().clone();
        let cells =
            rows.iter().map(|row| columns.iter().zip(row.as_ref().iter().map(Value::as_ref)));
        if self.dialect == Dialect::Mongodb {
            let field = |((name, kind), value): (&(String, Type), _)| {
                (name.clone(), admin::bson_value(*kind, value))
            };
            return self.insert_documents(cells.map(|row| row.map(field).collect()).collect());
        }
        let literal = |((_, kind), value): (&(String, Type), _)| self.dialect.literal(*kind, value);
        let rows: Vec<_> =
            cells.map(|row| row.map(literal).collect::<Vec<_>>().join(", ")).collect();
        self.insert_literals(&rows);
    }

    /// Each row is a list of values in SQL. Oracle takes several in one statement from version 23.
    pub(crate) fn insert_literals(&self, rows: &[String]) {
        self.sql(&[&format!("INSERT INTO $T VALUES ({})", rows.join("), ("))]);
    }

    /// A table `(id, v)` with the rows `(1, v1)` to `(count, vcount)`.
    pub(crate) fn create_numbered(&self, count: usize) {
        self.create(&[("id", Type::Int), ("v", Type::Text)], &["id"]);
        self.insert(&(1..=count).map(|id| [id.to_string(), format!("v{id}")]).collect::<Vec<_>>());
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A figure of the first lookup in `stats.json`.
    pub(crate) fn stat(&self, name: &str) -> u64 {
        let stats: serde_json::Value = serde_json::from_str(&self.read("stats.json")).unwrap();
        stats["lookups"][0][name].as_u64().unwrap()
    }

    /// The command, with arguments split at spaces. `$DB` is the URL and `--table`, `$URL` the URL
    /// alone and `$T` the table; `~` stands for a space within an argument.
    pub(crate) fn command_at(&self, url: &str, arguments: &str) -> Command {
        // Under Wine, one Windows program can start another. Under qemu, that takes the script.
        let mut command = match fileset_tests::qemu_script() {
            Some(script) => Command::new(script),
            None => Command::new(env!("CARGO_BIN_EXE_fileset-under-test")),
        };
        let arguments = arguments.replace("$DB", "$URL --table $T").replace("$T", &self.table);
        command
            .args(arguments.split_whitespace().map(|it| it.replace('~', " ").replace("$URL", url)));
        // No password file of whoever runs the tests may take part.
        command.current_dir(self.folder.path()).env("HOME", self.folder.path());
        command
    }

    pub(crate) fn run_at(&self, url: &str, arguments: &str) -> Run {
        let mut command = self.command_at(url, arguments);
        let is_for_jvm = self.name.starts_with("jdbc") && command.get_args().any(|it| it == url);
        if is_for_jvm { jvm::run(&command) } else { Run::of(&mut command) }
    }

    pub(crate) fn run(&self, arguments: &str) -> Run {
        self.run_at(&self.url, arguments)
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, arguments: &str) -> String {
        self.run(arguments).succeeded()
    }

    /// A fileset's rows as text, sorted.
    pub(crate) fn rows_of(&self, fileset: &str) -> Vec<String> {
        let mut rows: Vec<_> =
            self.ok(&format!("dump {fileset}")).lines().skip(1).map(String::from).collect();
        rows.sort();
        rows
    }

    /// Lets other tests restart the server.
    pub(crate) fn release_server(&self) {
        self.server_lock.iter().for_each(|lock| lock.unlock().unwrap());
    }

    /// Stops the server, runs `meanwhile`, and starts it again.
    pub(crate) fn with_server_down(&self, meanwhile: impl FnOnce()) {
        let lock = self.server_lock.as_ref().expect("run under tools/servers");
        let servers = |action: &str| {
            let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tools/servers");
            assert!(
                Command::new(script)
                    .args([action, server_of(self.name)])
                    .status()
                    .unwrap()
                    .success()
            );
        };
        lock.unlock().and_then(|()| lock.lock()).unwrap();
        servers("stop");
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(meanwhile));
        servers("start");
        outcome.unwrap();
    }
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub(crate) fn succeeded(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self.stdout
    }

    /// Asserts status 2, no output, and a message that has `words`. Returns the message.
    #[track_caller]
    pub(crate) fn refused(self, words: &str) -> String {
        assert_eq!((self.status, self.stdout.as_str()), (Some(2), ""), "{}", self.stderr);
        assert!(self.stderr.contains(words), "no {words:?} in: {}", self.stderr);
        self.stderr
    }
}
