//! One request and its response.

use crate::response_body::ResponseBody;
use crate::{Error, Result, root_cause};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Request, Response, StatusCode};
use percent_encoding::percent_decode_str;
use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;
use tokio::sync::mpsc::{self, Sender};
use tokio::time::timeout;

/// A caller who is still sending when the connection closes gets a reset in place of the answer.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

/// A request, with the means to answer it once.
pub struct Exchange {
    head: Parts,
    peer: IpAddr,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    unread: Option<Incoming>,
    response: Option<Response<ResponseBody>>,
    stream: Option<Sender<Option<Bytes>>>,
}

impl Exchange {
    pub(crate) fn new(request: Request<Incoming>, peer: IpAddr) -> Self {
        let (head, body) = request.into_parts();
        Self { head, peer, state: Mutex::new(State { unread: Some(body), ..State::default() }) }
    }

    /// Such as `GET`.
    pub fn method(&self) -> &str {
        self.head.method.as_str()
    }

    /// With its escapes decoded.
    pub fn path(&self) -> Cow<'_, str> {
        percent_decode_str(self.head.uri.path()).decode_utf8_lossy()
    }

    /// As it came, without the `?`.
    pub fn query(&self) -> &str {
        self.head.uri.query().unwrap_or_default()
    }

    /// The request's.
    pub fn headers(&self) -> &HeaderMap {
        &self.head.headers
    }

    /// The caller's address.
    pub fn peer(&self) -> IpAddr {
        self.peer
    }

    /// The request's body, or `None` if it is larger than `limit`.
    pub async fn read(&self, limit: usize, patience: Duration) -> Result<Option<Vec<u8>>> {
        let unread = self.state().unread.take_if(|body| body.size_hint().lower() <= limit as u64);
        let Some(mut body) = unread else { return Ok(None) };
        let mut whole = Vec::new();
        let fits = async {
            while let Some(frame) = body.frame().await {
                whole.extend_from_slice(&frame?.into_data().unwrap_or_default());
                if whole.len() > limit {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        let fits = timeout(patience, fits).await.map_err(|_| Error::TimedOut)?;
        if fits.map_err(|error: hyper::Error| Error::Broken(root_cause(&error)))? {
            return Ok(Some(whole));
        }
        self.state().unread = Some(body);
        Ok(None)
    }

    /// Without a body, the response is a stream for [`Self::write`]. It goes out when the handler next waits.
    pub fn respond(&self, status: u16, headers: HeaderMap, body: Option<Bytes>) {
        let mut state = self.state();
        let body = match body {
            Some(_) => ResponseBody::Whole(body),
            None => {
                let (sender, receiver) = mpsc::channel(1);
                state.stream = Some(sender);
                ResponseBody::Stream(receiver)
            }
        };
        state.response =
            Some(body.with_head(StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY), headers));
    }

    /// Waits while the caller is slow to read. `None` ends the stream.
    pub async fn write(&self, chunk: Option<Bytes>) {
        if let Some(stream) = self.stream() {
            // If the caller has left, the handler is dropped when it next waits.
            let _ = stream.send(chunk).await;
        }
    }

    pub(crate) fn has_response(&self) -> bool {
        self.state().response.is_some()
    }

    pub(crate) fn take_response(&self) -> Option<Response<ResponseBody>> {
        self.state().response.take()
    }

    /// Never, for a response that is no stream.
    pub(crate) async fn stream_dropped(&self) {
        match self.stream() {
            Some(stream) => stream.closed().await,
            None => std::future::pending().await,
        }
    }

    /// Lets go of the connection now, since a traceback may keep the exchange alive.
    pub(crate) fn close(&self) {
        let State { unread, .. } = std::mem::take(&mut *self.state());
        if let Some(mut body) = unread.filter(|body| !body.is_end_stream()) {
            tokio::spawn(timeout(
                DISCARD_TIMEOUT,
                async move { while let Some(Ok(_)) = body.frame().await {} },
            ));
        }
    }

    fn stream(&self) -> Option<Sender<Option<Bytes>>> {
        self.state().stream.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}
