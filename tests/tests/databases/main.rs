//! One conformance suite for every database, driving the real binary.
//!
//! Tests that need a server are ignored unless asked for:
//! `tools/servers run cargo test -p fileset-tests --features odbc --test databases -- --include-ignored`

/// Defines a test for each of `$checks` on each database, or on the named ones.
macro_rules! on_databases {
    ([$($database:ident),+]: $($check:ident),+ $(,)?) => {
        on_databases!(@each [$($database),+] [$($check),+]);
    };
    (all and jdbc: $($check:ident),+ $(,)?) => {
        on_databases!(
            [sqlite, postgres, pgbouncer, postgres_tls, mysql, mariadb, mongodb, oracle, odbc,
             odbc_mysql, odbc_sqlite, jdbc_postgres, jdbc_mariadb, jdbc_h2]:
            $($check),+
        );
    };
    (all: $($check:ident),+ $(,)?) => {
        on_databases!(
            [sqlite, postgres, pgbouncer, postgres_tls, mysql, mariadb, mongodb, oracle, odbc,
             odbc_mysql, odbc_sqlite]:
            $($check),+
        );
    };
    (@each $databases:tt [$($check:ident),+]) => {
        $(on_databases!(@check $check $databases);)+
    };
    (@check $check:ident [$($database:ident),+]) => {
        mod $check {
            $(on_databases!(@test $check $database);)+
        }
    };
    (@test $check:ident sqlite) => { on_databases!(@define $check sqlite); };
    (@test $check:ident odbc) => { on_databases!(@odbc $check odbc); };
    (@test $check:ident odbc_mysql) => { on_databases!(@odbc $check odbc_mysql); };
    (@test $check:ident odbc_sqlite) => { on_databases!(@odbc $check odbc_sqlite); };
    (@test $check:ident jdbc_postgres) => { on_databases!(@jdbc $check jdbc_postgres); };
    (@test $check:ident jdbc_mariadb) => { on_databases!(@jdbc $check jdbc_mariadb); };
    (@test $check:ident jdbc_h2) => { on_databases!(@jdbc $check jdbc_h2); };
    (@jdbc $check:ident $database:ident) => {
        on_databases!(@define $check $database #[ignore = "needs tools/servers and crates/java/build"]);
    };
    (@test $check:ident $database:ident) => {
        on_databases!(@define $check $database #[ignore = "needs tools/servers"]);
    };
    (@odbc $check:ident $database:ident) => {
        on_databases!(@define $check $database #[ignore = "needs tools/servers and --features odbc"]);
    };
    (@define $check:ident $database:ident $(#[$attribute:meta])?) => {
        #[test]
        $(#[$attribute])?
        fn $database() {
            super::$check(&crate::fixture::Db::open(stringify!($database)));
        }
    };
}

mod admin;
mod agreement;
mod every_type;
mod faults;
mod features;
mod fixture;
mod jvm;
mod logins;
mod padding;
mod proxy;
mod secrets;
mod servers;
mod since;
mod streams;
mod type_lists;
mod types;
