//! Start-up checks of the server, which would otherwise fail only some writes, much later.

use std::sync::Arc;

use skillhost_contract::{Code, Result};
use tokio_postgres::SimpleQueryMessage;

use super::Postgres;
use crate::address::Address;
use crate::sql::Access;

/// Each round asks both connections for their backend twice. On a busy pool, one round could
/// match session mode by chance.
const POOLER_PROBE_ROUNDS: usize = 4;

/// Uses no prepared statement, which a pooler in transaction mode may not support.
fn query_text(connection: &mut Postgres, sql: &str) -> Result<String> {
    let messages = connection.run(async |session| session.client.simple_query(sql).await)?;
    let value = messages.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0),
        _ => None,
    });
    Ok(value.unwrap_or_default().into())
}

fn open_connection(address: &Arc<Address>) -> Result<Postgres> {
    let mut connection = Postgres::new(address.clone())?;
    connection.connect(Access::Read).map(|()| connection)
}

/// Fails unless the database can store any Unicode text. `SQL_ASCII` stores the bytes unchanged.
pub(crate) fn require_unicode(address: &Arc<Address>) -> Result<()> {
    let encoding = query_text(&mut open_connection(address)?, "SHOW server_encoding")?;
    if matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
        return Ok(());
    }
    Err(Code::BadRequest.because(format!(
        "the PostgreSQL database has the encoding {encoding}, which cannot store all Unicode text: \
         use one made by CREATE DATABASE … ENCODING 'UTF8' TEMPLATE template0, and copy any data into it with pg_dump"
    )))
}

/// Fails unless each connection keeps a backend of its own between transactions. A pooler in
/// transaction mode gives out its last used backend, which two connections then share, or its
/// least recently used one, which changes between the transactions of one connection.
pub(crate) fn require_dedicated_sessions(address: &Arc<Address>) -> Result<()> {
    let get_backend = |connection: &mut Postgres| {
        let identity = "SELECT pg_backend_pid() || ' ' || pg_postmaster_start_time()";
        query_text(connection, identity)
    };
    let mut connections = [open_connection(address)?, open_connection(address)?];
    let backends = [
        get_backend(&mut connections[0])?,
        get_backend(&mut connections[1])?,
    ];
    let mut is_dedicated = backends[0] != backends[1];
    for index in [1, 0, 0, 1].repeat(POOLER_PROBE_ROUNDS) {
        is_dedicated &= get_backend(&mut connections[index])? == backends[index];
    }
    if is_dedicated {
        return Ok(());
    }
    Err(Code::BadRequest.because(
        "the PostgreSQL URL leads to a connection pooler in transaction or statement mode, and skillhost needs \
         LISTEN, session settings and prepared statements: connect directly, or set PgBouncer's pool_mode = session",
    ))
}
