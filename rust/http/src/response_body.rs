//! What follows the head of a response.

use crate::Error;
use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};
use hyper::{HeaderMap, Response, StatusCode};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tokio::sync::mpsc::Receiver;

pub enum ResponseBody {
    Whole(Option<Bytes>),
    /// Chunks, then `None`. A stream that stops without it breaks the connection, since an orderly
    /// end would pass a cut answer off as a whole one.
    Stream(Receiver<Option<Bytes>>),
    Cut,
}

impl ResponseBody {
    pub fn with_head(self, status: StatusCode, headers: HeaderMap) -> Response<Self> {
        let mut response = Response::new(self);
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        response
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let this = self.get_mut();
        let chunk = match this {
            Self::Whole(bytes) => bytes.take(),
            Self::Stream(chunks) => match ready!(chunks.poll_recv(context)) {
                Some(chunk) => chunk,
                None => {
                    // hyper drops what it has not flushed when a body fails, and flushes when one waits.
                    *this = Self::Cut;
                    context.waker().wake_by_ref();
                    return Poll::Pending;
                }
            },
            Self::Cut => return Poll::Ready(Some(Err(Error::Broken("the stream was cut".into())))),
        };
        Poll::Ready(chunk.map(|bytes| Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(None))
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.as_ref().map_or(0, Bytes::len) as u64),
            Self::Stream(_) | Self::Cut => SizeHint::default(),
        }
    }
}
