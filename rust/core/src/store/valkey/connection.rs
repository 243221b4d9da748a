//! Opens a connection to a server that is fit to be a store.

use super::address::Address;
use redis::{Connection, ErrorKind, InfoDict, RedisError, RedisResult};
use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

const FORMAT_KEY: &str = "messor:format";
const FORMAT: &str = "1";

pub(super) fn open(address: &Address, timeout: Duration) -> RedisResult<Connection> {
    let mut connection = address.client.get_connection_with_timeout(timeout)?;
    set_timeout(&connection, timeout)?;
    check_fitness(&mut connection)?;
    Ok(connection)
}

pub(super) fn set_timeout(connection: &Connection, timeout: Duration) -> RedisResult<()> {
    connection.set_read_timeout(Some(timeout))?;
    connection.set_write_timeout(Some(timeout))
}

/// Sends a write that changes nothing: during a failover, a server answers reads and holds writes.
pub(super) fn probe(address: &Address) -> RedisResult<()> {
    mark_format(&mut open(address, address.timeout)?).map(drop)
}

/// Whether waiting may help. A refused certificate also comes as an I/O error, of invalid data.
pub(super) fn is_outage(error: &RedisError) -> bool {
    let source = error.source().and_then(|source| source.downcast_ref::<Arc<dyn Error + Send + Sync>>());
    let kind = source.and_then(|source| source.downcast_ref()).map(io::Error::kind);
    (error.is_io_error() && kind != Some(io::ErrorKind::InvalidData)) || error.code() == Some("LOADING")
}

/// Gives the format that the server held already, if any.
fn mark_format(connection: &mut Connection) -> RedisResult<Option<String>> {
    redis::cmd("SET").arg(&[FORMAT_KEY, FORMAT, "NX", "GET"]).query(connection)
}

fn check_fitness(connection: &mut Connection) -> RedisResult<()> {
    let unfit = |cause: String| Err(RedisError::from((ErrorKind::Client, "unfit as a store", cause)));
    let info: InfoDict = redis::cmd("INFO").query(connection)?;
    let field = |name| info.get::<String>(name).unwrap_or_default();
    let version = field("redis_version");
    if version.split('.').next().and_then(|major| major.parse::<u32>().ok()) < Some(7) {
        return unfit(format!("its version is {version}, and 7 or newer is needed"));
    }
    if field("cluster_enabled") == "1" {
        return unfit("it is in cluster mode".into());
    }
    if field("maxmemory") != "0" && field("maxmemory_policy") != "noeviction" {
        return unfit("it may evict budgets, so set its maxmemory-policy to noeviction".into());
    }
    // A full server refuses any SET, and must still be readable.
    let format = match redis::cmd("GET").arg(FORMAT_KEY).query::<Option<String>>(connection)? {
        None => mark_format(connection)?,
        format => format,
    };
    match format {
        Some(other) if other != FORMAT => {
            unfit(format!("it holds format {other:?}, and this Messor uses format {FORMAT}"))
        }
        _ => Ok(()),
    }
}
