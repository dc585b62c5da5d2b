//! The classic sparse lookup, for `benches/databases/run` to compare with: one connection, one
//! prepared query a key, straight on the driver. It neither reads nor writes a table, and its
//! clock starts once it has connected.
//!
//! Usage: `query_a_key URL TABLE < ids`. Prints the seconds taken and the number of hits.

use std::error::Error;
use std::time::Instant;

use mysql::prelude::Queryable;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, url, table] = arguments.as_slice() else {
        return Err("run this through benches/databases/run".into());
    };
    let ids = std::io::stdin().lines().map(|line| Ok(line?.parse()?));
    let ids = ids.collect::<Outcome<Vec<i64>>>()?;
    let sql = format!("SELECT name, segment, score, joined FROM {table} WHERE id = ?");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;

    match url.split_once(':').ok_or("not a URL")? {
        ("sqlite", path) => {
            let connection = rusqlite::Connection::open(path)?;
            let mut statement = connection.prepare(&sql)?;
            time(&ids, |id| Ok(statement.exists([id])?))
        }
        ("postgres", _) => {
            let connecting = tokio_postgres::connect(url, tokio_postgres::NoTls);
            let (client, connection) = runtime.block_on(connecting)?;
            runtime.spawn(connection);
            let statement = runtime.block_on(client.prepare(&sql.replace('?', "$1")))?;
            time(&ids, |id| Ok(runtime.block_on(client.query_opt(&statement, &[&id]))?.is_some()))
        }
        ("mysql", _) => {
            let options = mysql::OptsBuilder::from_opts(mysql::Opts::from_url(url)?);
            let mut connection = mysql::Conn::new(options.prefer_socket(false))?;
            let statement = connection.prep(&sql)?;
            time(&ids, |id| {
                Ok(connection.exec_first::<mysql::Row, _, _>(&statement, (id,))?.is_some())
            })
        }
        ("mongodb", _) => {
            let client = runtime.block_on(mongodb::Client::with_uri_str(url))?;
            let database = client.default_database().ok_or("the URL names no database")?;
            let collection = database.collection::<bson::RawDocumentBuf>(table);
            let find = async |id| collection.find_one(bson::doc! { "id": id }).await;
            runtime.block_on(find(0))?;
            time(&ids, |id| Ok(runtime.block_on(find(id))?.is_some()))
        }
        #[cfg(feature = "odbc")]
        ("odbc", connection) => {
            use odbc_api::Cursor;
            let environment = odbc_api::environment()?;
            let connection =
                environment.connect_with_connection_string(connection, Default::default())?;
            let mut statement = connection.prepare(&sql)?;
            time(&ids, |id| Ok(statement.execute(&id)?.ok_or("no result")?.next_row()?.is_some()))
        }
        _ => Err("no driver has this scheme".into()),
    }
}

fn time(ids: &[i64], mut is_found: impl FnMut(i64) -> Outcome<bool>) -> Outcome<()> {
    let start = Instant::now();
    let hits = ids.iter().map(|&id| is_found(id).map(usize::from)).sum::<Outcome<usize>>()?;
    println!("{} {hits}", start.elapsed().as_secs_f64());
    Ok(())
}
