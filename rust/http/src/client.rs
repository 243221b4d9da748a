//! Requests to providers.

use crate::{Error, Result, root_cause};
use bytes::Bytes;
use reqwest::header::{ACCEPT_ENCODING, CONTENT_LENGTH, HeaderMap, HeaderValue};
use reqwest::{ClientBuilder, Method, Response, Url, redirect, retry};
use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(900);
/// Shorter than servers keep a connection, so that no request is sent on one that is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// Follows no redirect and keeps no cookie. It takes the system's certificates and, beyond loopback, its proxies.
#[derive(Default)]
pub struct Client {
    // Made on first use, so that a service which only holds trails needs no certificates.
    near: OnceLock<Result<reqwest::Client>>,
    far: OnceLock<Result<reqwest::Client>>,
}

impl Client {
    /// Gives the reply as soon as its head has come.
    pub async fn open(&self, method: &str, url: &str, mut headers: HeaderMap, body: Bytes) -> Result<Reply> {
        let (method, url) = (Method::try_from(method).map_err(not_sent)?, Url::parse(url).map_err(not_sent)?);
        let pool = if is_loopback(&url) {
            self.near.get_or_init(|| Ok(builder().no_proxy().build()?))
        } else {
            self.far.get_or_init(|| Ok(builder().build()?))
        };
        // A compressor would hold a stream's events back.
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        // hyper leaves a length of 0 out, and some servers refuse a POST without one.
        if !method.is_safe() {
            headers.insert(CONTENT_LENGTH, body.len().into());
        }
        let request = pool.as_ref().map_err(not_sent)?.request(method, url);
        Ok(Reply(request.headers(headers).body(body).send().await?))
    }
}

fn builder() -> ClientBuilder {
    reqwest::Client::builder()
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(SILENCE_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn not_sent(cause: impl ToString) -> Error {
    Error::NotSent(cause.to_string())
}

/// A provider's reply. Dropping it before its end closes the connection, which cancels the call.
pub struct Reply(Response);

impl Reply {
    /// The HTTP status.
    pub fn status(&self) -> u16 {
        self.0.status().as_u16()
    }

    /// The reply's.
    pub fn headers(&self) -> &HeaderMap {
        self.0.headers()
    }

    /// The next bytes of the body, decompressed, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        Ok(self.0.chunk().await?)
    }

    /// All of the body.
    pub async fn read(&mut self, limit: usize) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if body.len() + chunk.len() > limit {
                return Err(Error::Broken(format!("the answer is larger than {limit} bytes")));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        if error.is_connect() || error.is_builder() {
            Self::NotSent(root_cause(&error))
        } else if error.is_timeout() {
            Self::TimedOut
        } else {
            Self::Broken(root_cause(&error))
        }
    }
}
