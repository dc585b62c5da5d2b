//! Sets up tables, by other routes than the code under test.

use std::io::Write;
use std::process::{Command, Stdio};

use mongodb::bson::{self, Bson, Document, doc};
use mysql::prelude::Queryable;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
    Mysql,
    Mongodb,
    Oracle,
    /// Whatever else is behind an ODBC URL.
    Standard,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    Int,
    Text,
    /// `CHAR(12)`.
    Padded,
    /// Text that the database compares without case.
    Caseless,
    /// `DECIMAL(12,2)`.
    Decimal,
    Float,
    Date,
    /// Written `2024-01-31 10:00:00`, in UTC.
    Zoned,
    Uuid,
}

impl Dialect {
    pub(crate) fn quote(self, name: &str) -> String {
        let mark = if self == Self::Mysql { "`" } else { "\"" };
        format!("{mark}{}{mark}", name.replace(mark, &mark.repeat(2)))
    }

    pub(crate) fn declare(self, column: Type) -> &'static str {
        match (column, self) {
            (Type::Int, Self::Oracle) => "NUMBER(19)",
            (Type::Float, Self::Oracle) => "BINARY_DOUBLE",
            (Type::Text | Type::Caseless | Type::Uuid, Self::Oracle) => "VARCHAR2(100)",
            (Type::Int, _) => "BIGINT",
            (Type::Text, Self::Mysql) => "VARCHAR(100) COLLATE utf8mb4_bin",
            (Type::Caseless, Self::Postgres) => "citext",
            (Type::Caseless, Self::Sqlite) => "VARCHAR(100) COLLATE NOCASE",
            (Type::Uuid, Self::Postgres) => "uuid",
            (Type::Text | Type::Caseless | Type::Uuid, _) => "VARCHAR(100)",
            (Type::Padded, _) => "CHAR(12)",
            (Type::Decimal, _) => "DECIMAL(12,2)",
            (Type::Float, _) => "DOUBLE PRECISION",
            (Type::Date, _) => "DATE",
            (Type::Zoned, Self::Mysql) => "TIMESTAMP NULL",
            (Type::Zoned, Self::Sqlite) => "VARCHAR(100)",
            (Type::Zoned, _) => "TIMESTAMP WITH TIME ZONE",
        }
    }

    /// An empty value is null.
    pub(crate) fn literal(self, column: Type, value: &str) -> String {
        match (column, self) {
            _ if value.is_empty() => "NULL".into(),
            (Type::Int | Type::Decimal | Type::Float, _) => value.into(),
            (Type::Zoned, Self::Mysql) => format!("CONVERT_TZ('{value}', '+00:00', @@time_zone)"),
            (Type::Zoned, Self::Oracle) => format!("TIMESTAMP '{value} +00:00'"),
            (Type::Date, Self::Oracle) => format!("DATE '{value}'"),
            (Type::Zoned, _) => format!("'{value}+00:00'"),
            (_, Self::Mysql) => format!("'{}'", value.replace('\\', r"\\").replace('\'', "''")),
            _ => format!("'{}'", value.replace('\'', "''")),
        }
    }
}

pub(crate) fn bson_value(column: Type, value: &str) -> Bson {
    let time = |text: String| Bson::from(bson::DateTime::parse_rfc3339_str(text).unwrap());
    match column {
        _ if value.is_empty() => Bson::Null,
        // Real collections mix the widths.
        Type::Int => {
            value.parse().map_or_else(|_| Bson::Int64(value.parse().unwrap()), Bson::Int32)
        }
        Type::Text | Type::Padded | Type::Caseless => value.into(),
        Type::Decimal => Bson::Decimal128(value.parse().unwrap()),
        Type::Float => Bson::Double(value.parse().unwrap()),
        Type::Date => time(format!("{value}T00:00:00Z")),
        Type::Zoned => time(value.replace(' ', "T") + "Z"),
        Type::Uuid => bson::Uuid::parse_str(value).unwrap().into(),
    }
}

/// Runs statements through the client that suits the URL.
pub(crate) fn run_sql(url: &str, statements: &[String]) {
    let script = statements.join(";\n") + ";";
    match url.split_once(':').unwrap() {
        ("sqlite", path) => {
            rusqlite::Connection::open(path).unwrap().execute_batch(&script).unwrap()
        }
        ("mysql", _) => {
            let mut connection = mysql_connection(url);
            statements.iter().for_each(|statement| connection.query_drop(statement).unwrap());
        }
        ("oracle", rest) => {
            let (login, place) = rest.trim_start_matches('/').rsplit_once('@').unwrap();
            let (user, password) = login.split_once(':').unwrap();
            let place = place.split('?').next().unwrap();
            let config = oracledb::Config::default().set_credentials(user, password);
            let connection = oracledb::connect(config.set_connect_string(place).unwrap()).unwrap();
            for statement in statements {
                connection
                    .execute(statement, &[])
                    .unwrap_or_else(|error| panic!("{statement}: {error}"));
            }
            connection.commit().unwrap();
        }
        ("jdbc", _) => crate::jvm::run_sql(url, statements),
        ("odbc", connection) => run_odbc(connection, statements),
        _ => drop(psql(url, &script)),
    }
}

/// The one number that a query of PostgreSQL or MySQL gives.
pub(crate) fn query_number(url: &str, query: &str) -> u64 {
    match url.starts_with("mysql") {
        true => mysql_connection(url).query_first(query).unwrap().unwrap_or(0),
        false => psql(url, query).trim().parse().unwrap(),
    }
}

pub(crate) fn mysql_connection(url: &str) -> mysql::Conn {
    let options = mysql::Opts::from_url(url.split('?').next().unwrap()).unwrap();
    mysql::Conn::new(mysql::OptsBuilder::from_opts(options).prefer_socket(false)).unwrap()
}

fn psql(url: &str, script: &str) -> String {
    let mut psql = Command::new("psql");
    psql.args(["--no-psqlrc", "--quiet", "--tuples-only", "--set=ON_ERROR_STOP=1", url]);
    psql.env("PGCLIENTENCODING", "UTF8").stdin(Stdio::piped());
    let mut psql = psql.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let script = format!("SET client_min_messages = warning;\n{script}");
    psql.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
    let output = psql.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[cfg(feature = "odbc")]
fn run_odbc(connection: &str, statements: &[String]) {
    // MariaDB's driver reads on to a NUL, whatever length it is given.
    let terminated = format!("{connection}\0");
    let connection = &terminated[..connection.len()];
    let environment = odbc_api::environment().unwrap();
    let connection =
        environment.connect_with_connection_string(connection, Default::default()).unwrap();
    for statement in statements {
        connection.execute(statement, (), None).unwrap();
    }
}

#[cfg(not(feature = "odbc"))]
fn run_odbc(_connection: &str, _statements: &[String]) {
    panic!("this test needs --features odbc");
}

/// Returns the last reply.
pub(crate) fn run_mongodb(url: &str, commands: impl IntoIterator<Item = Document>) -> Document {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let client = mongodb::Client::with_uri_str(url).await.unwrap();
        let mut reply = Document::new();
        for command in commands {
            reply = client.default_database().unwrap().run_command(command).await.unwrap();
            assert!(!reply.contains_key("writeErrors"), "{reply}");
        }
        reply
    })
}

pub(crate) fn create_collection(name: &str, is_caseless: bool, indexed: &[&str]) -> Vec<Document> {
    let mut commands = vec![doc! { "create": name }];
    if is_caseless {
        commands[0].insert("collation", doc! { "locale": "en", "strength": 2 });
    }
    if !indexed.is_empty() {
        let key: Document = indexed.iter().map(|&field| (field.to_owned(), 1.into())).collect();
        commands.push(doc! { "createIndexes": name, "indexes": [{ "key": key, "name": "key" }] });
    }
    commands
}
