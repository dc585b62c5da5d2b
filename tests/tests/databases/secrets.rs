//! Passwords stay out of sight, TLS is verified, and nothing connects unasked.

use std::fs;
use std::path::Path;

use mongodb::bson::doc;

use crate::admin::{Dialect, run_mongodb};
use crate::fixture::{Db, Run, variable};
use crate::proxy::{Mode, Proxy};

/// A URL that logs in with a password, and that password.
fn login(db: &Db) -> (String, String) {
    if db.dialect == Dialect::Mongodb {
        let password = "sesame-4711";
        run_mongodb(
            &db.url,
            [doc! { "createUser": &db.table, "pwd": password, "roles": ["read"] }],
        );
        return (db.url.replace("://", &format!("://{}:{password}@", db.table)), password.into());
    }
    let password = match db.url.split_once("PWD=") {
        Some((_, rest)) => rest.split(';').next(),
        None => db.url.split('@').next().and_then(|login| login.rsplit(':').next()),
    };
    (db.url.clone(), password.unwrap().into())
}

fn holds(path: &Path, secret: &str) -> bool {
    match fs::read_dir(path) {
        Ok(mut entries) => entries.any(|entry| holds(&entry.unwrap().path(), secret)),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).contains(secret),
    }
}

fn no_password_reaches_a_file_or_a_message(db: &Db) {
    db.create_numbered(3);
    db.write("in.csv", "id\n1\n7\n");
    let (url, password) = login(db);
    for (arguments, status) in [
        ("build $DB -o r.fs --key id", 0),
        ("info r.fs --json", 0),
        ("update r.fs $DB", 0),
        ("probe r.fs in.csv --fallback $DB --stats stats.json --rejects no.csv", 0),
        ("probe $DB in.csv --on id --stats sparse.json --rejects no2.csv", 0),
        ("probe $URL in.csv --on id --table nowhere", 2),
        ("probe r.fs $URL", 2),
        ("info $URL", 2),
        ("get $URL 1 --nonsense", 2),
    ] {
        let run = db.run_at(&url, arguments);
        assert_eq!(run.status, Some(status), "{arguments}: {}", run.stderr);
        assert!(!(run.stdout + &run.stderr).contains(&password), "{arguments}: {}", run.stderr);
    }
    assert!(!holds(&db.path(""), &password));
}

fn a_wrong_password_is_refused_at_once_and_not_shown(db: &Db) {
    let (url, password) = login(db);
    for wrong in
        ["hunter2", "hunter2/hunter3", "hunter2?hunter3", "hunter2:hunter3%zz", "{hunter2;hunter3"]
    {
        let message =
            db.run_at(&url.replace(&password, wrong), "build $DB -o r.fs --key id").refused("***");
        assert!(!message.contains("hunter") && !message.contains("gave up"), "{message}");
    }
}

fn a_variable_may_hold_the_url(db: &Db) {
    db.create_numbered(1);
    db.write("in.csv", "id\n1\n");
    let mut command = db.command_at("env:REFERENCE", "probe $DB in.csv --on id --select v");
    Run::of(&mut command).refused("REFERENCE");
    assert_eq!(Run::of(command.env("REFERENCE", &db.url)).succeeded(), "id,v\n1,v1\n");
}

fn a_fileset_built_from_a_url_never_connects_by_itself(db: &Db) {
    db.create_numbered(1);
    let proxy = Proxy::before(&db.url);
    db.run_at(&proxy.url, "build $DB -o r.fs --key id").succeeded();
    // The start of any connection has the user's name.
    proxy.set(Mode::CutAt("fileset"));
    db.insert(&[["2", "v2"]]);
    db.write("in.csv", "id\n2\n");
    assert_eq!(db.ok("probe r.fs in.csv"), "id,v\n2,\n");
    db.ok("info r.fs");
    assert_ne!(db.run("update r.fs --table $T").status, Some(0));
    assert!(!proxy.has_cut());
}

fn tls_checks_the_authority_and_the_name(db: &Db) {
    db.create_numbered(1);
    db.write("in.csv", "id\n1\n");
    let probe = |url: String| db.run_at(&url, "probe $DB in.csv --on id --select v");
    let (plain, verified) = (&db.url, variable(&format!("{}_tls", db.name)));
    let (setting, unverified, chain_only) = match db.dialect {
        Dialect::Postgres => ("sslmode", "sslmode=require", Some(("verify-full", "verify-ca"))),
        Dialect::Mysql => ("ssl-mode", "ssl-mode=REQUIRED", Some(("IDENTITY", "CA"))),
        _ => ("tlsCAFile", "tls=true&tlsAllowInvalidCertificates=true", None),
    };
    let hurry = if db.dialect == Dialect::Mongodb { "&serverSelectionTimeoutMS=1500" } else { "" };
    assert_eq!(probe(verified.clone()).succeeded(), "id,v\n1,v1\n");
    probe(format!("{plain}?{unverified}")).succeeded();
    let message = probe(verified.replace("/ca.pem", "/other-ca.pem") + hurry).refused(setting);
    assert!(!message.contains("gave up"), "{message}");
    // The certificate names only the address.
    let misnamed = verified.replace("127.0.0.1", "localhost");
    probe(misnamed.clone() + hurry).refused(setting);
    if let Some((full, chain)) = chain_only {
        probe(misnamed.replace(full, chain)).succeeded();
    }
}

/// The pooler's certificate is made as in PostgreSQL's manual.
fn an_old_certificate_serves_unless_it_is_to_be_verified(db: &Db) {
    db.create_numbered(1);
    let build =
        |mode| db.run_at(&format!("{}?sslmode={mode}", db.url), "build $DB -o r.fs --key id");
    build("require").succeeded();
    build("verify-full").refused("sslmode");
}

fn a_server_without_tls_is_refused_by_the_setting(db: &Db) {
    db.run_at(&format!("{}?protocol=tcps", db.url), "build $DB -o r.fs --key id")
        .refused("protocol");
}

on_databases!([postgres, pgbouncer, mysql, mariadb, mongodb, oracle, odbc, odbc_mysql]:
    no_password_reaches_a_file_or_a_message,
    a_wrong_password_is_refused_at_once_and_not_shown,
);
on_databases!([sqlite, postgres]: a_variable_may_hold_the_url);
on_databases!([postgres]: a_fileset_built_from_a_url_never_connects_by_itself);
on_databases!([postgres, mysql, mariadb, mongodb]: tls_checks_the_authority_and_the_name);
on_databases!([pgbouncer]: an_old_certificate_serves_unless_it_is_to_be_verified);
on_databases!([oracle]: a_server_without_tls_is_refused_by_the_setting);
