//! Requests to providers.

use crate::{Error, Result, root_cause};
use bytes::Bytes;
use reqwest::header::HeaderMap;
use reqwest::{Method, Response, redirect};
use std::sync::OnceLock;
use std::time::Duration;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(900);
/// Shorter than servers keep a connection, so that no request is sent on one that is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// Follows no redirect and keeps no cookie. It takes the system's proxies and certificates.
#[derive(Default)]
pub struct Client {
    /// Made on first use, so that a service which only holds trails needs no certificates.
    pool: OnceLock<Result<reqwest::Client>>,
}

impl Client {
    /// Gives the reply as soon as its head has come.
    pub async fn open(&self, method: &str, url: &str, headers: HeaderMap, body: Bytes) -> Result<Reply> {
        let pool = self.pool.get_or_init(pool).as_ref().map_err(|error| Error::NotSent(error.to_string()))?;
        let method = Method::try_from(method).map_err(|error| Error::NotSent(error.to_string()))?;
        Ok(Reply(pool.request(method, url).headers(headers).body(body).send().await?))
    }
}

fn pool() -> Result<reqwest::Client> {
    let builder = reqwest::Client::builder()
        .redirect(redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(SILENCE_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT);
    Ok(builder.build()?)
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
