//! The URLs, variables, password files and kinds of login that users have.

use std::fs;
use std::process::Command;

use crate::admin::Dialect;
use crate::fixture::{Db, Run, variable, with_parameters};

/// The parts of a URL of `tools/servers`.
struct Login {
    user: String,
    password: String,
    port: String,
    database: String,
}

impl Login {
    fn of(db: &Db) -> Self {
        db.create_numbered(1);
        let parts: Vec<_> = db.url.split([':', '/', '@']).collect();
        let [_, _, _, user, password, "127.0.0.1", port, database] = parts[..] else {
            panic!("this test needs a server of tools/servers")
        };
        let [user, password, port, database] = [user, password, port, database].map(String::from);
        Self { user, password, port, database }
    }
}

fn build(db: &Db, url: &str, variables: &[(&str, &str)]) -> Run {
    Run::of(db.command_at(url, "build $DB -o r.fs --key id").envs(variables.iter().copied()))
}

fn write_secret(db: &Db, name: &str, text: &str) {
    db.write(name, text);
    #[cfg(unix)]
    fs::set_permissions(db.path(name), std::os::unix::fs::PermissionsExt::from_mode(0o600))
        .unwrap();
}

fn other_clients_urls_serve(db: &Db) {
    let Login { user, password, port, database } = Login::of(db);
    let (place, login) = (format!("127.0.0.1:{port}"), format!("user={user}&password={password}"));
    let rest = db.url.split_once(':').unwrap().1;
    let urls = match db.dialect {
        Dialect::Postgres => vec![
            format!("postgresql+psycopg:{rest}?gssencmode=disable&client_encoding=latin1"),
            format!("postgresql+asyncpg:{rest}?ssl=require"),
            format!("postgresql:{rest}?target_session_attrs=primary&keepalives_count=3"),
            format!("postgresql:{rest}?target_session_attrs=prefer-standby"),
            format!(
                "jdbc:postgresql://{place}/{database}?{login}&currentSchema=public&ApplicationName=a"
            ),
        ],
        Dialect::Mysql => vec![
            format!("mysql+pymysql:{rest}?charset=utf8mb4"),
            format!("mariadb+mariadbconnector:{rest}"),
            format!("jdbc:mysql://{place}/{database}?{login}&useSSL=false&serverTimezone=UTC"),
            format!("jdbc:mariadb://{place}/{database}?{login}&sslMode=trust&connectTimeout=5000"),
        ],
        _ => vec![
            format!("oracle://{user}/{password}@{place}/{database}"),
            format!("oracle+oracledb://{user}:{password}@{place}/?service_name={database}"),
            format!("jdbc:oracle:thin:{user}/{password}@//{place}/{database}"),
            format!(
                "jdbc:oracle:thin:@(DESCRIPTION=(ADDRESS=(PROTOCOL=tcp)(HOST=127.0.0.1)(PORT={port}))\
                 (CONNECT_DATA=(SERVICE_NAME={database})))?{login}"
            ),
        ],
    };
    for url in urls {
        build(db, &url, &[]).succeeded();
        assert!(!db.ok("info r.fs").contains(&password), "{url}");
    }
    build(db, &with_parameters(&db.url, "sslmod=require"), &[]).refused("sslmod");
}

fn mongodb_takes_other_drivers_parameters(db: &Db) {
    db.create_numbered(1);
    let parameters =
        "compressors=zstd,snappy&socketTimeoutMS=9000&uuidRepresentation=standard&appName=a";
    build(db, &with_parameters(&db.url, parameters), &[]).succeeded();
}

fn sqlite_takes_other_clients_urls(db: &Db) {
    db.create_numbered(1);
    for url in ["jdbc:sqlite:ref.db", "sqlite:///ref.db", &db.url.replacen(':', "+pysqlite:///", 1)]
    {
        build(db, url, &[]).succeeded();
    }
}

fn postgres_reads_its_variables_and_files(db: &Db) {
    let Login { user, password, port, database } = Login::of(db);
    let place =
        [("PGHOST", "127.0.0.1"), ("PGPORT", &port), ("PGUSER", &user), ("PGDATABASE", &database)];
    let with = |more: (&str, &str)| build(db, "postgresql://", &[&place[..], &[more]].concat());
    with(("PGPASSWORD", &password)).succeeded();
    with(("PGPASSFILE", "absent")).refused("password");

    let lines = format!("# note\r\n*:1:*:*:wrong\r\n127.0.0.1:{port}:*:{user}:{password}\r\n");
    write_secret(db, "elsewhere", &lines);
    with(("PGPASSFILE", "elsewhere")).succeeded();
    let url = format!("postgres://{user}@127.0.0.1:{port}/{database}");
    build(db, &format!("{url}?passfile=elsewhere"), &[]).succeeded();
    db.write(".pgpass", &lines);
    build(db, &url, &[]).refused("chmod");
    write_secret(db, ".pgpass", &lines);
    build(db, &url, &[]).succeeded();

    with(("PGSSLMODE", "verify-full")).refused("sslmode");
    fs::create_dir(db.path(".postgresql")).unwrap();
    fs::copy(format!("{}/ca.pem", variable("servers")), db.path(".postgresql/root.crt")).unwrap();
    with(("PGSSLMODE", "verify-full")).succeeded();

    let service = format!("[shop]\nhost=127.0.0.1\nport={port}\nuser={user}\ndbname={database}\n");
    db.write(".pg_service.conf", &service);
    build(db, "postgresql://?service=shop", &[]).succeeded();
    // A socket has no TLS, whatever the mode.
    let socket = format!("{}?host={}/postgres&sslmode=require", db.url, variable("servers"));
    build(db, &socket, &[]).succeeded();
    build(db, &format!("{url}?target_session_attrs=standby"), &[]).refused("target_session_attrs");
}

fn postgres_keeps_the_zone_that_the_user_chose(db: &Db) {
    db.write("in.csv", "id\n1\n");
    let probe = "probe $URL in.csv --on id --query select~1~id,current_setting('TimeZone')~z";
    let zone = |name, value| Run::of(db.command_at(&db.url, probe).env(name, value)).succeeded();
    assert_eq!(zone("PGAPPNAME", "a"), "id,z\n1,UTC\n");
    assert_eq!(zone("PGTZ", "Asia/Tokyo"), "id,z\n1,Asia/Tokyo\n");
    assert_eq!(zone("PGOPTIONS", "-c TimeZone=Asia/Tokyo"), "id,z\n1,Asia/Tokyo\n");
}

fn mysql_reads_its_variables_and_files(db: &Db) {
    let Login { user, password, port, database } = Login::of(db);
    let variables =
        [("MYSQL_HOST", "127.0.0.1"), ("MYSQL_TCP_PORT", &port), ("MYSQL_PWD", &password)];
    build(db, &format!("mysql://{user}@/{database}"), &variables).succeeded();
    let url = format!("mysql://127.0.0.1:{port}/{database}");
    write_secret(db, "more.cnf", &format!("[client]\r\npassword = \"{password}\" # note\r\n"));
    let settings = format!("[client]\n!include more.cnf\nuser={user}\n[mysqldump]\nuser=other\n");
    write_secret(db, ".my.cnf", &settings);
    build(db, &url, &[]).succeeded();
    let socket = format!("{url}?socket={}/{}/socket", variable("servers"), db.name);
    build(db, &socket, &[]).succeeded();

    // As `mysql_config_editor` writes it, with a key of zeros.
    write_secret(db, ".my.cnf", "[client]\nuser=wrong\npassword=wrong\n");
    let mut file = vec![0; 24];
    for line in
        ["[shop]\n".into(), format!("user = \"{user}\"\n"), format!("password = \"{password}\"\n")]
    {
        db.write("line", &line);
        let mut encrypt = Command::new("openssl");
        encrypt.args(["enc", "-aes-128-ecb", "-K", &"0".repeat(32), "-in"]).arg(db.path("line"));
        let encrypted = encrypt.output().unwrap().stdout;
        file.extend((encrypted.len() as u32).to_le_bytes().into_iter().chain(encrypted));
    }
    fs::write(db.path(".mylogin.cnf"), file).unwrap();
    build(db, &url, &[]).refused("denied");
    build(db, &format!("{url}?login-path=shop"), &[]).succeeded();
}

fn oracle_reads_its_variable_and_aliases(db: &Db) {
    let Login { user, password, port, database } = Login::of(db);
    let url = format!("oracle://{user}@127.0.0.1:{port}/{database}");
    build(db, &url, &[]).refused("ORACLE_PASSWORD");
    build(db, &url, &[("ORACLE_PASSWORD", &password)]).succeeded();
    db.write("tnsnames.ora", &format!("shop = 127.0.0.1:{port}/{database}\n"));
    build(db, &format!("oracle://{user}:{password}@shop"), &[("TNS_ADMIN", ".")]).succeeded();
}

/// Makes a user named as the table is, and returns its URL.
fn add_user(db: &Db, statements: &[&str]) -> String {
    db.sql(statements);
    let (scheme, place) = (db.url.split_once(':').unwrap().0, db.url.rsplit_once('@').unwrap().1);
    format!("{scheme}://{}:sesame@{place}", db.table)
}

fn mysql_logs_in_by_each_plugin(db: &Db) {
    db.create_numbered(1);
    let plugins = match db.name {
        "mysql" => ["WITH sha256_password BY 'sesame'", "WITH caching_sha2_password BY 'sesame'"],
        _ => ["VIA ed25519 USING PASSWORD('sesame')", "BY 'sesame'"],
    };
    for (plugin, mode) in plugins.iter().flat_map(|it| [(it, "DISABLED"), (it, "REQUIRED")]) {
        let create = format!("CREATE USER $T IDENTIFIED {plugin}");
        let url = add_user(db, &["DROP USER IF EXISTS $T", &create, "GRANT SELECT ON $T TO $T"]);
        let url = format!("{url}?ssl-mode={mode}");
        build(db, &url.replace("sesame", "wrong"), &[]).refused("denied");
        // The second finds the password in the server's cache.
        (0..2).for_each(|_| drop(build(db, &url, &[]).succeeded()));
    }
    build(db, &add_user(db, &["ALTER USER $T REQUIRE SSL"]), &[]).succeeded();
}

fn one_connection_is_enough(db: &Db) {
    db.create_numbered(2000);
    let create = match db.dialect {
        Dialect::Postgres => "CREATE USER $T PASSWORD 'sesame' CONNECTION LIMIT 1",
        _ => "CREATE USER $T IDENTIFIED BY 'sesame' WITH MAX_USER_CONNECTIONS 1",
    };
    let url = add_user(db, &[create, "GRANT SELECT ON $T TO $T"]);
    build(db, &url, &[]).succeeded();
    db.write("in.csv", &(1..=2000).fold("id\n".to_owned(), |text, id| text + &format!("{id}\n")));
    let output = db.run_at(&url, "probe $DB in.csv --on id --batch-size 20 --connections 4");
    assert_eq!(output.succeeded(), db.ok("probe r.fs in.csv"));
}

fn grants_on_some_columns_are_enough(db: &Db) {
    db.sql(&[
        "CREATE TABLE $T (secret int PRIMARY KEY, id varchar(9), price decimal(5,2))",
        "INSERT INTO $T VALUES (7, 'a', 9.5)",
    ]);
    let create = match db.dialect {
        Dialect::Postgres => "CREATE USER $T PASSWORD 'sesame'",
        _ => "CREATE USER $T IDENTIFIED BY 'sesame'",
    };
    let url = add_user(db, &[create, "GRANT SELECT (id, price) ON $T TO $T"]);
    db.run_at(&url, "build $DB -o r.fs --key id --select price --on-duplicate last").succeeded();
    assert_eq!(db.rows_of("r.fs"), ["a,9.50"]);
    db.write("in.csv", "id\na\n");
    let output = db.run_at(&url, "probe $DB in.csv --on id --select price").succeeded();
    assert_eq!(output, "id,price\na,9.50\n");
    assert_eq!(db.run_at(&url, "build $DB -o s.fs --key secret").status, Some(2));
}

on_databases!([postgres, mysql, mariadb, oracle]: other_clients_urls_serve);
on_databases!([mongodb]: mongodb_takes_other_drivers_parameters);
on_databases!([sqlite]: sqlite_takes_other_clients_urls);
on_databases!([postgres]: postgres_reads_its_variables_and_files, postgres_keeps_the_zone_that_the_user_chose);
on_databases!([mysql, mariadb]: mysql_reads_its_variables_and_files, mysql_logs_in_by_each_plugin);
on_databases!([oracle]: oracle_reads_its_variable_and_aliases);
on_databases!([postgres, mysql, mariadb]: one_connection_is_enough, grants_on_some_columns_are_enough);
