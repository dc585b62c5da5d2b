//! Each server's types of column, with their extreme values, written as our output has them.

use crate::admin::Dialect;
use crate::every_type::Random;

const TEXTS: &str = "a|A|e|é|ß|ss|I|ı|it's|x y|%_|😀|😁|007|NULL";
const LATIN_TEXTS: &str = "a|A|e|é|ß|ss|?|it's|x y";
const BYTES: &str = "00|0000|ff|00ff|61|6120|7f80|c3a9";
const UUIDS: &str = "00000000-0000-0000-0000-000000000000|ffffffff-ffff-ffff-ffff-ffffffffffff|\
    a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|########-####-1###-8###-############";
const INT32: &str = "-2147483648|2147483647|0|-1|1#######";
const INT64: &str =
    "-9223372036854775808|9223372036854775807|9223372036854775806|0|1################";
const FLOAT32: &str = "0.1|-3.4028233e38|1.1754944e-38|16777216.0|1#.5";
const FLOAT64: &str =
    "0.1|0.30000000000000004|-1.7976931348623157e308|2.2250738585072014e-308|1####.25";
const DECIMAL_20: &str =
    "1234567890123456101|1234567890123456102|-99999999999999999999|0|1##################";
const DECIMAL_38: &str = "-9999999999999999999999999999.9999999999|0.0000000001|0.0000000000|\
    1234567890123456789012345678.0000000001|1234567890123456789012345678.0000000002|1###.##########";
const DATES: &str = "1000-01-01|9999-12-31|1969-12-31|2024-02-29|19##-01-1#";
const TIMESTAMPS: &str = "1000-01-01T00:00:00|9999-12-31T23:59:59.999999|1969-12-31T23:59:59.999999|\
    2024-03-31T02:30:00.003|20##-06-1#T1#:3#:0#.#####1";
const ZONED: &str = "1970-01-01T00:00:01Z|2038-01-19T03:14:07.999999Z|2024-10-27T00:30:00Z|\
    2024-10-27T01:30:00Z|202#-06-1#T1#:3#:0#Z";

pub(crate) struct ColumnType {
    pub(crate) declaration: &'static str,
    /// Between bars. Each `#` is a random digit.
    values: &'static str,
    /// A value in SQL or in MongoDB's JSON, with `@` for its text.
    template: &'static str,
    pub(crate) prelude: &'static [&'static str],
    /// What follows the table in `CREATE INDEX`, if an index can serve.
    pub(crate) index: Option<&'static str>,
    pub(crate) is_key: bool,
}

impl ColumnType {
    pub(crate) fn values(&self, random: &mut Random) -> Vec<String> {
        let mut values = Vec::new();
        for pattern in
            self.values.split('|').flat_map(|it| vec![it; if it.contains('#') { 3 } else { 1 }])
        {
            let draw = |it| if it == '#' { char::from(b'0' + random.below(10) as u8) } else { it };
            let value: String = pattern.chars().map(draw).collect();
            if !values.contains(&value) {
                values.push(value);
            }
        }
        values
    }

    pub(crate) fn literal(&self, value: &str, dialect: Dialect) -> String {
        let is_time = self.values.contains(":00") && self.values.contains('T');
        let text = match dialect {
            Dialect::Mongodb => value.to_owned(),
            Dialect::Mysql | Dialect::Oracle if is_time => value.replace('T', " ").replace('Z', ""),
            // A year of five digits has a sign.
            Dialect::Postgres if let Some(unsigned) = value.strip_prefix('+') => {
                unsigned.to_owned()
            }
            _ => value.replace('\'', "''"),
        };
        self.template.replace('@', &text)
    }

    fn written(self, template: &'static str) -> Self {
        Self { template, ..self }
    }

    fn after(self, prelude: &'static [&'static str]) -> Self {
        Self { prelude, ..self }
    }

    fn indexed(self, index: &'static str) -> Self {
        Self { index: Some(index), ..self }
    }

    fn unindexed(self) -> Self {
        Self { index: None, ..self }
    }

    fn no_key(self) -> Self {
        Self { is_key: false, ..self.unindexed() }
    }
}

fn column(declaration: &'static str, values: &'static str) -> ColumnType {
    ColumnType {
        declaration,
        values,
        template: "'@'",
        prelude: &[],
        index: Some("(k)"),
        is_key: true,
    }
}

pub(crate) fn of(database: &str) -> Vec<ColumnType> {
    match database {
        "sqlite" => sqlite(),
        "postgres_odd" => [postgres_own(), postgres_as_text()].into_iter().flatten().collect(),
        // Through JDBC, money is text with its currency's sign.
        "jdbc_postgres" => {
            of("postgres_odd").into_iter().filter(|it| it.declaration != "money").collect()
        }
        "odbc" => postgres_own().into_iter().take(12).collect(),
        "mysql_odd" => [mysql_family(), mysql()].into_iter().flatten().collect(),
        "mariadb_odd" | "jdbc_mariadb" => {
            [mysql_family(), mariadb()].into_iter().flatten().collect()
        }
        "odbc_mysql" => mysql_family().into_iter().take(12).collect(),
        "mongodb" => mongodb(),
        _ => oracle(),
    }
}

fn sqlite() -> Vec<ColumnType> {
    vec![
        column("INTEGER", INT64),
        column("REAL", FLOAT64),
        column("NUMERIC", "1.5|-0.25|1##.75|1e300"),
        column("TEXT", TEXTS),
        column("TEXT COLLATE NOCASE", TEXTS),
        column("TEXT COLLATE RTRIM", TEXTS),
        column("BLOB", BYTES).written("x'@'"),
        column("DATETIME", TIMESTAMPS),
        column("BOOLEAN", "0|1"),
        column("ANY_TYPE", "1|1.5|abc|x y|w##|9223372036854775807|été|ünï|v###"),
    ]
}

/// ODBC runs the first twelve.
fn postgres_own() -> Vec<ColumnType> {
    const EXTENSION: &[&str] =
        &["SELECT pg_advisory_lock(1)", "CREATE EXTENSION IF NOT EXISTS citext"];
    vec![
        column("boolean", "true|false"),
        column("smallint", "-32768|32767|0|1###"),
        column("integer", INT32),
        column("bigint", INT64),
        column("double precision", FLOAT64),
        column("numeric(38,10)", DECIMAL_38),
        column("text", TEXTS),
        column("char(8)", TEXTS),
        column("bytea", BYTES).written("'\\x@'"),
        column("uuid", UUIDS),
        column("timestamp(6)", TIMESTAMPS),
        column("timestamptz(6)", ZONED),
        column("oid", "0|4294967295|1####"),
        column("real", FLOAT32),
        column("numeric", "0.12345678901234567890123456789012345678901|-1.50|1#####################################0000"),
        column("money", "-92233720368547758.08|92233720368547758.07|0.01|1##.##"),
        column("date", "0001-01-01|+12000-01-01|infinity|-infinity|1582-10-10|19##-01-1#"),
        column("timestamp", "0001-01-01T00:00:00|+12000-01-01T00:00:00|infinity|-infinity|19##-01-1#T00:00:01"),
        column("varchar(8) COLLATE \"tr-x-icu\"", TEXTS),
        column("text COLLATE \"C\"", TEXTS).indexed("(k text_pattern_ops)"),
        column("varchar", TEXTS).indexed("USING hash (k)"),
        column("text COLLATE $T_loose", TEXTS).after(&[
            "CREATE COLLATION $T_loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
        ]),
        column("name", TEXTS),
        column("citext", TEXTS).after(EXTENSION),
        column("$T_mood", "good|bad|2 of 3|z").after(&["CREATE TYPE $T_mood AS ENUM ('z', 'good', '2 of 3', 'bad')"]),
        column("$T_price", "9.50|-0.01|1#.##").after(&["CREATE DOMAIN $T_price AS numeric(5,2) CHECK (VALUE < 100)"]),
    ]
}

fn postgres_as_text() -> Vec<ColumnType> {
    vec![
        column("time", "00:00:00|24:00:00|23:59:59.999999|1#:3#:0#"),
        column("timetz", "00:00:00+15:59|10:00:00+00|11:00:00+01|1#:3#:0#-08"),
        column("interval", "1 day|24:00:00|-178000000 years|1 mon -2 days +03:00:00.5|1## days"),
        column("inet", "0.0.0.0|192.0.2.1/24|::1|2001:db8::/32|192.0.2.1#"),
        column("cidr", "0.0.0.0/0|192.0.2.0/24|2001:db8::/32|10.1#.0.0/16"),
        column("macaddr", "00:00:00:00:00:00|ff:ff:ff:ff:ff:ff|08:00:2b:##:##:##"),
        column("macaddr8", "00:00:00:00:00:00:00:00|08:00:2b:##:##:##:##:##"),
        column("bit(4)", "0000|1111|0101|1000"),
        column("varbit", "0|00|1|101010101"),
        column("\"char\"", "a|A|z|7"),
        column("pg_lsn", "0/0|FFFFFFFF/FFFFFFFF|1#/1###"),
        column("xid8", "3|18446744073709551615|1####"),
        column("tid", "(0,1)|(4294967295,65535)|(1#,1#)"),
        column("jsonb", "null|1.0|1.00|\"a\"|{\"a\": [1, true]}|[1##]"),
        column("integer[]", "{}|{NULL}|{{1,2},{3,4}}|[0:0]={7}|{1##}"),
        column("float8[]", "{0.30000000000000004}|{0.3}|{1##.5}"),
        column("bytea[]", "{\"\\\\x00ff\"}|{\"\\\\x####\"}"),
        column("int4range", "empty|(,)|[1,5)|[1#,)"),
        column("daterange", "[2024-01-02,2024-02-01)|[19##-01-02,)"),
        column("tstzrange", "[\"2024-01-02 10:00:00+00\",)|(,\"199#-01-02 10:00:00+00\")"),
        column("int4multirange", "{}|{[1,3),[5,7)}|{[1#,)}"),
        column("tsvector", "'a' 'b':2|'c##'"),
        column("tsquery", "'a' & 'b'|!'c##'"),
        column("$T_pair", "(1,a)|(,)|(1#,\"x y\")")
            .after(&["CREATE TYPE $T_pair AS (n int, t text)"]),
        column("json", "{\"a\":1}|{\"a\": 1}|[1##]").unindexed(),
        column("jsonpath", "$.\"a\"|$[1##]").unindexed(),
        column("xml", "<a/>|<b>1##</b>").unindexed(),
        column("point", "(0,0)|(0.30000000000000004,1##)").unindexed(),
        column("line", "{1,-1,0}|{1,1#,0}").unindexed(),
        column("lseg", "[(0,0),(1,1)]|[(0,0),(1#,1)]").unindexed(),
        column("box", "(2,1),(0,0)|(1,2),(0,0)|(1#,1),(0,0)").unindexed(),
        column("path", "[(0,0),(1,1)]|((0,0),(1#,1))").unindexed(),
        column("polygon", "((0,0),(1,1),(1,0))|((0,0),(1#,1),(1,0))").unindexed(),
        column("circle", "<(0,0),1>|<(1#,0),1>").unindexed(),
    ]
}

/// ODBC runs the first twelve.
fn mysql_family() -> Vec<ColumnType> {
    vec![
        column("tinyint", "-128|127|0|1#"),
        column("int", INT32),
        column("bigint", INT64),
        column(
            "bigint unsigned",
            "0|18446744073709551615|18446744073709551614|9223372036854775808|1#####",
        ),
        column("decimal(20,0)", DECIMAL_20),
        column("decimal(38,10)", DECIMAL_38),
        column("date", DATES),
        column("datetime(6)", TIMESTAMPS),
        column("timestamp(6) NULL", ZONED),
        column("varchar(8) COLLATE utf8mb4_general_ci", TEXTS),
        column("char(8) COLLATE utf8mb4_bin", TEXTS),
        column("varbinary(8)", BYTES).written("x'@'"),
        column("tinyint unsigned", "0|255|1#"),
        column("smallint", "-32768|32767|1###"),
        column("mediumint", "-8388608|8388607|-1|1###"),
        column("int(10) unsigned zerofill", "0|4294967295|1###"),
        column("year", "1901|2155|2000|19#5"),
        column("bit(1)", "0|1").written("@"),
        column("bit(64)", "0|49|18446744073709551615|1######").written("@"),
        column("float", FLOAT32),
        column("float(7,2)", "0.1|-99999.99|1#.25"),
        column("double", FLOAT64),
        column(
            "decimal(65,2)",
            "-999999999999999999999999999999999999999999999999999999999999999.99|0.01|\
            1234567890123456789012345678901234567890123456789012345678901##.01",
        ),
        column("time(6)", "-838:59:59|838:59:59|00:00:00|-00:00:00.000001|100:00:00|1#:3#:0#"),
        column("varchar(8) COLLATE utf8mb4_turkish_ci", TEXTS),
        column("varchar(8) CHARACTER SET utf16", TEXTS),
        column("varchar(8) CHARACTER SET utf8mb3", LATIN_TEXTS),
        column("varchar(8) CHARACTER SET latin1", LATIN_TEXTS),
        column("char(8) COLLATE latin1_german2_ci", LATIN_TEXTS),
        column("text", TEXTS).indexed("(k(4))"),
        column("binary(2)", "0000|ffff|6120|6100|####").written("x'@'"),
        column("blob", BYTES).written("x'@'").indexed("(k(4))"),
        column("enum('z', '3', 'good', '1')", "z|3|good|1"),
        column("set('z', 'a', 'b')", "z|a|z,b|z,a,b"),
        column("json", "null|1|\"a\"|{\"a\": [1, true]}|[1##]").unindexed(),
        column(
            "point",
            "000000000101000000000000000000f03f0000000000000040|\
            00000000010100000000000000000000400000000000####40",
        )
        .written("x'@'")
        .unindexed(),
    ]
}

fn mysql() -> Vec<ColumnType> {
    vec![
        column("varchar(8) COLLATE utf8mb4_0900_ai_ci", TEXTS),
        column("char(8) COLLATE utf8mb4_0900_as_cs", TEXTS),
        column("vector(2)", "0000803f00000040|0000803f00####40").written("x'@'").unindexed(),
    ]
}

fn mariadb() -> Vec<ColumnType> {
    vec![
        column("char(8) COLLATE utf8mb4_nopad_bin", TEXTS),
        column("varchar(8) COLLATE utf8mb4_uca1400_ai_ci", TEXTS),
        column("uuid", UUIDS),
        column("inet4", "0.0.0.0|255.255.255.255|192.0.2.1#"),
        column("inet6", "::|2001:db8::1#|::ffff:192.0.2.1"),
    ]
}

fn mongodb() -> Vec<ColumnType> {
    vec![
        column("int", INT32).written(r#"{"$numberInt":"@"}"#),
        column("long", INT64).written(r#"{"$numberLong":"@"}"#),
        column("double", FLOAT64).written(r#"{"$numberDouble":"@"}"#),
        column("decimal", "0.1234567890123456789012345678901234|-1.50|1E+40|1####.5")
            .written(r#"{"$numberDecimal":"@"}"#),
        column("bool", "true|false").written("@"),
        column("string", TEXTS).written(r#""@""#),
        column("date", "0001-01-01T00:00:00Z|9999-12-31T23:59:59.999Z|19##-01-1#T00:00:00.001Z")
            .written(r#"{"$date":"@"}"#),
        column(
            "objectId",
            "000000000000000000000000|ffffffffffffffffffffffff|65######################",
        )
        .written(r#"{"$oid":"@"}"#),
        column("uuid", UUIDS).written(r#"{"$uuid":"@"}"#),
        column("binData", "00|ff|0000|00ff|61####").written(r#"{"subtype":0,"hex":"@"}"#),
        column("binData of a user's subtype", "00|ff|0000|61####")
            .written(r#"{"subtype":128,"hex":"@"}"#),
        column("timestamp", r#"{"$timestamp":{"t":1,"i":2}}|{"$timestamp":{"t":1####,"i":1}}"#)
            .written("@"),
        column("object", r#"{}|{"a":1,"b":"x"}|{"b":"x","a":1}|{"n":[1##]}"#).written("@"),
        column("array", r#"[]|[1,2]|[[1,2]]|["a",1##]"#).written("@"),
        column("the rest", r#"{"$minKey":1}|{"$maxKey":1}|{"$code":"f(##)"}"#).written("@"),
        column("regex", r#"{"$regularExpression":{"pattern":"a##","options":"i"}}"#)
            .written("@")
            .no_key(),
    ]
}

/// The types that the emulator has.
fn oracle() -> Vec<ColumnType> {
    vec![
        column("NUMBER(9)", "-999999999|999999999|0|1####").written("@"),
        column("NUMBER(20)", DECIMAL_20).written("@"),
        column("NUMBER(38,10)", DECIMAL_38).written("@"),
        column("NUMBER", "0.000000000000000000001|-1.5|1####################0000000").written("@"),
        column("BINARY_FLOAT", "0.5|-16777216.0|1#.5").written("@"),
        column("BINARY_DOUBLE", "0.1|0.30000000000000004|1####.25").written("@"),
        column("VARCHAR2(8 CHAR)", TEXTS),
        column("NVARCHAR2(8)", TEXTS),
        column("CHAR(8 CHAR)", TEXTS),
        column("NCHAR(8)", TEXTS),
        column("RAW(8)", BYTES).written("HEXTORAW('@')"),
        // Unlike Oracle, the emulator drops the time of day in a cast to DATE.
        column("DATE", "1600-01-01T00:00:00|9999-12-31T00:00:00|19##-01-1#T00:00:00")
            .written("TIMESTAMP '@'"),
        column("TIMESTAMP(6)", TIMESTAMPS).written("TIMESTAMP '@'"),
        column("TIMESTAMP(6) WITH TIME ZONE", ZONED).written("TIMESTAMP '@ +00:00'"),
        column("TIMESTAMP(6) WITH LOCAL TIME ZONE", ZONED).written("TIMESTAMP '@ +00:00'"),
        column("CLOB", TEXTS).no_key(),
        column("BLOB", BYTES).written("HEXTORAW('@')").no_key(),
    ]
}
