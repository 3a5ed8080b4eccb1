//! A connection may close after an answer that left its request's body unread. A client that is not
//! told so sends its next request there.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use hyper::body::{Frame, SizeHint};

#[derive(Clone)]
pub struct Unread(Arc<AtomicBool>);

struct Watched(Body, Unread);

impl Unread {
    pub fn watch(request: &mut Request) -> Self {
        let body = std::mem::take(request.body_mut());
        let unread = Self(Arc::new(AtomicBool::new(!body.is_end_stream())));
        *request.body_mut() = Body::new(Watched(body, unread.clone()));
        unread
    }

    pub fn announce(&self, response: &mut Response) {
        if self.0.load(Ordering::Relaxed) {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
    }
}

impl HttpBody for Watched {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = ready!(Pin::new(&mut self.0).poll_frame(context));
        let Self(body, Unread(unread)) = &*self;
        unread.store(frame.is_some() && !body.is_end_stream(), Ordering::Relaxed);
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}
