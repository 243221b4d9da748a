//! Gets the response to one request.

use crate::kept::Found;
use crate::response_body::ResponseBody;
use crate::{Error, Exchange, KeptResponses, Result};
use hyper::{Request, Response, body::Incoming};
use std::future::poll_fn;
use std::net::IpAddr;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::sleep;

/// What answers requests.
pub trait Handler: Send + Sync + 'static {
    /// The future is dropped if the caller leaves before the end of the response.
    fn handle(self: Arc<Self>, exchange: Arc<Exchange>) -> impl Future<Output = ()> + Send + 'static;
}

pub struct Responder<H> {
    handler: Arc<H>,
    kept: Option<Arc<KeptResponses>>,
    /// Each running handler holds a receiver.
    running: watch::Sender<()>,
}

impl<H: Handler> Responder<H> {
    pub fn new(handler: H, kept: Option<Arc<KeptResponses>>) -> Self {
        Self { handler: Arc::new(handler), kept, running: watch::Sender::new(()) }
    }

    /// Waits until no handler has been running at either end of `span`.
    pub async fn idle_for(&self, span: Duration) {
        loop {
            self.running.closed().await;
            sleep(span).await;
            if self.running.is_closed() {
                return;
            }
        }
    }

    pub async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
        peer: IpAddr,
    ) -> Result<Response<ResponseBody>> {
        if let Some(kept) = &self.kept
            && let Some(key) = kept.key(&request)
            && let Some(found) = kept.find(key).await
        {
            return match found {
                Found::Kept(response) => Ok(response),
                Found::Vacant(vacancy) => {
                    self.ask_handler(request, peer).await.inspect(|response| kept.fill(vacancy, response))
                }
            };
        }
        self.ask_handler(request, peer).await
    }

    /// Runs the handler as far as the head of its response. What is left of it goes on as a task of its own.
    async fn ask_handler(&self, request: Request<Incoming>, peer: IpAddr) -> Result<Response<ResponseBody>> {
        let running = self.running.subscribe();
        let exchange = Arc::new(Exchange::new(request, peer));
        let mut handling = Box::pin(self.handler.clone().handle(exchange.clone()));
        let has_ended = poll_fn(|context| match handling.as_mut().poll(context) {
            Poll::Pending if !exchange.has_response() => Poll::Pending,
            progress => Poll::Ready(progress.is_ready()),
        })
        .await;
        // Responses that go out together wake their callers less often, which saves a sixth of a search.
        tokio::task::yield_now().await;
        let response = exchange.take_response();
        if has_ended {
            exchange.close();
        } else {
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    _ = handling => {}
                    _ = exchange.stream_dropped() => {}
                }
                exchange.close();
                drop(running);
            });
        }
        response.ok_or_else(|| Error::Broken("the handler gave no response".into()))
    }
}
