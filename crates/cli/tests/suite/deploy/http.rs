//! A client that never retries and never reconnects, so that no failure is hidden.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::PATIENCE;

pub struct Client(pub BufReader<TcpStream>);

impl Client {
    pub fn new(url: &str) -> Self {
        let socket = TcpStream::connect(url.strip_prefix("http://").unwrap()).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(socket))
    }

    pub fn write(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        assert!(self.0.read_line(&mut line).unwrap() > 0, "the connection was closed");
        line.trim_end().to_owned()
    }

    /// Sends a request, and returns the answer's status and the length of its body.
    pub fn begin(&mut self, method_and_path: &str, headers: &str, body: &str) -> (u16, usize) {
        let length = body.len();
        self.write(&format!("{method_and_path} HTTP/1.1\r\nHost: app\r\n{headers}Content-Length: {length}\r\n\r\n{body}"));
        let status = self.line().split(' ').nth(1).unwrap().parse().unwrap();
        let headers: Vec<_> = std::iter::repeat_with(|| self.line().to_lowercase())
            .take_while(|line| !line.is_empty())
            .collect();
        let length = headers.iter().find_map(|line| line.strip_prefix("content-length: "));
        (status, length.map_or(0, |length| length.parse().unwrap()))
    }

    pub fn text(&mut self, length: usize) -> String {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    /// The body of an answer that must be 200.
    #[track_caller]
    pub fn ok(&mut self, method_and_path: &str, body: &str) -> String {
        let (status, length) = self.begin(method_and_path, "", body);
        let text = self.text(length);
        assert_eq!(status, 200, "{text}");
        text
    }
}

#[track_caller]
pub fn get(url: &str) -> String {
    Client::new(url).ok("GET /", "")
}

pub fn status(url: &str, path: &str) -> u16 {
    Client::new(url).begin(&format!("GET {path}"), "", "").0
}

/// Runs `work` while three clients send requests that must all succeed: GETs and POSTs on one
/// connection each, and GETs on new ones. Returns the answers that each had, without repeats.
pub fn under_load(url: &str, work: impl FnOnce()) -> [Vec<String>; 3] {
    struct Finish<'a>(&'a AtomicBool);
    impl Drop for Finish<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_finished = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        let finish = Finish(is_finished);
        let kinds = [("GET /", "", true), ("POST /", "data", true), ("GET /", "", false)];
        let clients = kinds.map(|(request, body, keeps_alive)| {
            let mut client = Client::new(url);
            let mut answers = vec![client.ok(request, body)];
            scope.spawn(move || {
                loop {
                    let is_last = is_finished.load(Ordering::Relaxed);
                    if !keeps_alive {
                        client = Client::new(url);
                    }
                    answers.push(client.ok(request, body));
                    if is_last {
                        answers.dedup();
                        return answers;
                    }
                    // Leaves the processors to the other tests.
                    std::thread::sleep(std::time::Duration::from_millis(2));
                }
            })
        });
        work();
        drop(finish);
        clients.map(|client| client.join().unwrap())
    })
}
