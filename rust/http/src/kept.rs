//! Public responses that are given again without their handler.

use crate::response_body::ResponseBody;
use bytes::Bytes;
use hyper::header::{CACHE_CONTROL, HOST, HeaderName};
use hyper::{HeaderMap, Method, Request, Response, StatusCode};
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

const MOST_BYTES: usize = 64 << 20;
const ENTRY_BYTES: usize = 600;

/// Keeps responses marked `cache-control: public` for as long as a revision stays the same.
///
/// None is ever stale, since the revision is asked after each request has come. The requests of one
/// turn share the asking.
pub struct KeptResponses {
    path_prefix: String,
    personal_headers: Vec<HeaderName>,
    revision: Box<dyn Fn() -> Option<i64> + Send + Sync>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    revision: Option<i64>,
    askings: u64,
    responses: HashMap<Vec<u8>, (StatusCode, HeaderMap, Bytes)>,
    bytes: usize,
    repeats: HashMap<u16, u64>,
}

/// The place for a response that is not kept yet.
pub(crate) struct Vacancy {
    key: Vec<u8>,
    revision: i64,
}

pub(crate) enum Found {
    Kept(Response<ResponseBody>),
    Vacant(Vacancy),
}

impl KeptResponses {
    /// It covers GETs under `path_prefix` that have no query and none of `personal_headers`.
    /// While `revision` gives `None`, every request goes to the handler.
    pub fn new(
        path_prefix: String,
        personal_headers: Vec<HeaderName>,
        revision: impl Fn() -> Option<i64> + Send + Sync + 'static,
    ) -> Self {
        Self { path_prefix, personal_headers, revision: Box::new(revision), state: Mutex::default() }
    }

    /// How many responses of each status have been given again since this was last asked.
    pub fn take_repeats(&self) -> HashMap<u16, u64> {
        std::mem::take(&mut self.state().repeats)
    }

    pub(crate) fn key<B>(&self, request: &Request<B>) -> Option<Vec<u8>> {
        let (uri, headers) = (request.uri(), request.headers());
        let is_covered = request.method() == Method::GET
            && uri.path().starts_with(&self.path_prefix)
            && uri.query().is_none()
            && !headers.keys().any(|name| self.personal_headers.contains(name));
        let host = headers.get_all(HOST).iter().next_back().filter(|_| is_covered)?;
        Some([uri.path().as_bytes(), b" ", host.as_bytes()].concat())
    }

    pub(crate) async fn find(&self, key: Vec<u8>) -> Option<Found> {
        let askings = self.state().askings;
        tokio::task::yield_now().await;
        if askings == self.state().askings {
            self.renew();
        }
        let state = &mut *self.state();
        let revision = state.revision?;
        let Some((status, headers, body)) = state.responses.get(&key) else {
            return Some(Found::Vacant(Vacancy { key, revision }));
        };
        *state.repeats.entry(status.as_u16()).or_default() += 1;
        Some(Found::Kept(ResponseBody::Whole(Some(body.clone())).with_head(*status, headers.clone())))
    }

    pub(crate) fn fill(&self, Vacancy { key, revision }: Vacancy, response: &Response<ResponseBody>) {
        let ResponseBody::Whole(Some(body)) = response.body() else { return };
        let headers = response.headers();
        let is_public = headers.get(CACHE_CONTROL).is_some_and(|rule| rule.as_bytes().starts_with(b"public"));
        let mut state = self.state();
        if is_public && state.revision == Some(revision) && state.bytes < MOST_BYTES {
            state.bytes += key.len() + body.len() + ENTRY_BYTES;
            state.responses.insert(key, (response.status(), headers.clone(), body.clone()));
        }
    }

    fn renew(&self) {
        let revision = (self.revision)();
        let mut state = self.state();
        state.askings += 1;
        if revision != state.revision {
            (state.revision, state.responses, state.bytes) = (revision, HashMap::new(), 0);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}
