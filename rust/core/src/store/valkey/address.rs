//! Reads the `store` setting. No message quotes it, since it may hold a password.

use crate::{Error, Result};
use redis::io::tcp::TcpSettings;
use redis::{ConnectionInfo, IntoConnectionInfo};
use std::time::Duration;

pub(super) struct Address {
    pub info: ConnectionInfo,
    /// The URL without its user, password and options.
    pub place: String,
    /// How long a request may go unanswered, and how long an outage is waited out.
    pub timeout: Duration,
    /// How long a silent process keeps its holds and claims.
    pub lease: Duration,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let wrong = |cause: &str| Error::Input(format!("the `store` setting {cause}"));
        let malformed = || {
            wrong("is not valkey://[USER:PASSWORD@]HOST[:PORT][/DATABASE], with its password percent-encoded")
        };
        let url =
            redis::parse_redis_url(text).filter(|url| url.fragment().is_none()).ok_or_else(malformed)?;
        match url.scheme() {
            "valkey" | "redis" => {}
            "valkeys" | "rediss" => return Err(wrong("asks for TLS, which needs a tunnel such as stunnel")),
            _ => return Err(malformed()),
        }
        let (mut timeout, mut lease) = (Duration::from_secs(5), Duration::from_secs(30));
        for (name, value) in url.query_pairs() {
            let option = match &*name {
                "timeout_seconds" => &mut timeout,
                "lease_seconds" => &mut lease,
                _ => return Err(wrong("has an option other than timeout_seconds and lease_seconds")),
            };
            let seconds = value.parse().ok().filter(|seconds| (0.1..=3600.0).contains(seconds));
            let seconds = seconds.ok_or_else(|| wrong(&format!("needs {name} from 0.1 to 3600")))?;
            *option = Duration::from_secs_f64(seconds);
        }
        let info = text.into_connection_info().map_err(|_| malformed())?;
        let place = format!("{}://{}/{}", url.scheme(), info.addr(), info.redis_settings().db());
        Ok(Self {
            info: info.set_tcp_settings(TcpSettings::default().set_nodelay(true)),
            place,
            timeout,
            lease,
        })
    }

    /// An error at this address. A server's message can quote what it was sent.
    pub fn error(&self, cause: impl ToString) -> Error {
        let cause = cause.to_string().replace('\n', " ");
        let cause = match self.info.redis_settings().password() {
            Some(password) if !password.is_empty() => cause.replace(password, "***"),
            _ => cause,
        };
        Error::Store(cause).at(&self.place)
    }
}
