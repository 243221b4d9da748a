//! Reads the `store` setting. No message quotes it, since it may hold a password.

use crate::{Error, Result};
use redis::io::tcp::TcpSettings;
use redis::{Client, ConnectionInfo, IntoConnectionInfo, TlsCertificates};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use std::time::Duration;

pub(super) struct Address {
    pub client: Client,
    /// The URL without its user, password and options.
    pub place: String,
    /// How long a request may go unanswered, and how long an outage is waited out.
    pub timeout: Duration,
    /// How long a silent process keeps its holds and claims.
    pub lease: Duration,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let malformed = || {
            wrong(
                "is not valkey[s]://[USER:PASSWORD@]HOST[:PORT][/DATABASE], with its password percent-encoded",
            )
        };
        let url =
            redis::parse_redis_url(text).filter(|url| url.fragment().is_none()).ok_or_else(malformed)?;
        let has_tls = match url.scheme() {
            "valkey" | "redis" => false,
            "valkeys" | "rediss" => true,
            _ => return Err(malformed()),
        };
        let mut ca_file = None;
        let (mut timeout, mut lease) = (Duration::from_secs(5), Duration::from_secs(30));
        for (name, value) in url.query_pairs() {
            let option = match &*name {
                "timeout_seconds" => &mut timeout,
                "lease_seconds" => &mut lease,
                "ca_file" if has_tls => {
                    ca_file = Some(value);
                    continue;
                }
                "ca_file" => return Err(wrong("has a ca_file, which needs valkeys:// or rediss://")),
                _ => {
                    return Err(wrong("has an option other than timeout_seconds, lease_seconds and ca_file"));
                }
            };
            let seconds = value.parse().ok().filter(|seconds| (0.1..=3600.0).contains(seconds));
            let seconds = seconds.ok_or_else(|| wrong(&format!("needs {name} from 0.1 to 3600")))?;
            *option = Duration::from_secs_f64(seconds);
        }
        let info = text.into_connection_info().map_err(|_| malformed())?;
        let place = format!("{}://{}/{}", url.scheme(), info.addr(), info.redis_settings().db());
        // Naming the library costs a reply, and each reply that is awaited can take a whole timeout.
        let settings = info.redis_settings().clone().set_skip_set_lib_name();
        let info =
            info.set_redis_settings(settings).set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let client = match ca_file {
            Some(path) => client_trusting(info, &path)?,
            None => Client::open(info).map_err(|_| malformed())?,
        };
        Ok(Self { client, place, timeout, lease })
    }

    /// An error at this address. A server's message can quote what it was sent.
    pub fn error(&self, cause: impl ToString) -> Error {
        let cause = cause.to_string().replace('\n', " ");
        let cause = match self.client.get_connection_info().redis_settings().password() {
            Some(password) if !password.is_empty() => cause.replace(password, "***"),
            _ => cause,
        };
        Error::Store(cause).at(&self.place)
    }
}

/// A client that trusts the certificates of one file, and not the system's.
fn client_trusting(info: ConnectionInfo, path: &str) -> Result<Client> {
    let roots =
        std::fs::read(path).map_err(|error| wrong(&format!("has a ca_file that cannot be read: {error}")))?;
    let is_empty = CertificateDer::from_pem_slice(&roots).is_err();
    let client = Client::build_with_tls(info, TlsCertificates { client_tls: None, root_cert: Some(roots) });
    client
        .ok()
        .filter(|_| !is_empty)
        .ok_or_else(|| wrong("has a ca_file that is not certificates in PEM form"))
}

fn wrong(cause: &str) -> Error {
    Error::Input(format!("the `store` setting {cause}"))
}
