//! An HTTP server that gives an engine's documented replies.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex};

use serde_json::Value;

pub use crate::session::server::Request;

pub struct Mock {
    /// A port's `HOST:PORT`, or a socket's path.
    pub address: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

pub trait Answer: FnMut(&Request) -> (u16, Value) + Send + 'static {}
impl<F: FnMut(&Request) -> (u16, Value) + Send + 'static> Answer for F {}

impl Mock {
    pub fn on_port(answer: impl Answer) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        Self::serve(address, move || listener.accept().unwrap().0, answer)
    }

    pub fn on_socket(path: String, answer: impl Answer) -> Self {
        let listener = UnixListener::bind(&path).unwrap();
        Self::serve(path, move || listener.accept().unwrap().0, answer)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    fn serve<S: Read + Write>(
        address: String,
        accept: impl Fn() -> S + Send + 'static,
        mut answer: impl Answer,
    ) -> Self {
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let kept = Arc::downgrade(&requests);
        std::thread::spawn(move || {
            loop {
                let mut stream = accept();
                let Some(kept) = kept.upgrade() else { return };
                let Ok(request) = Request::read(&mut stream) else { continue };
                let (status, body) = answer(&request);
                kept.lock().unwrap().push(request);
                let body = body.to_string();
                let head = format!("HTTP/1.1 {status} -\r\nContent-Length: {}", body.len());
                let _ = write!(stream, "{head}\r\nConnection: close\r\n\r\n{body}");
            }
        });
        Self { address, requests }
    }
}
