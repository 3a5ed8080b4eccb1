//! A server of the test's own, and a client that shows exactly what it answered.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;
use tungstenite::{Message, WebSocket};

use crate::support::{Background, PATIENCE, World};

pub const TOKEN: &str = "token-of-the-tests";
pub const DEV: &str = "/v1/sandboxes/dev";

/// As a client, it is the operator.
pub struct Server {
    pub process: Background,
    operator: Client,
}

pub struct Client {
    pub address: String,
    pub token: String,
}

impl std::ops::Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.operator
    }
}

/// An answer whose body has not been read yet.
pub struct Answer {
    pub status: u16,
    pub head: String,
    stream: BufReader<TcpStream>,
}

pub struct Socket(pub WebSocket<TcpStream>);

impl Server {
    pub fn start(world: &World, options: &[&str]) -> Self {
        let log: &[_] = if options.contains(&"--log") { &[] } else { &["--log", "warn"] };
        let words = [&["serve", "--listen", "127.0.0.1:0"], log, options].concat();
        let mut process = Background::start(world.command(&words).env("BELLJAR_TOKEN", TOKEN));
        let address = process.line().split_once("://").unwrap().1.to_owned();
        Self { process, operator: Client { address, token: TOKEN.into() } }
    }

    /// `ROOT` in the policy is the world's top folder.
    pub fn with_policy(world: &World, policy: &str) -> Self {
        let file = world.outside("policy.toml");
        world.write(&file, policy.replace("ROOT", world.root.to_str().unwrap()));
        Self::start(world, &["--policy", &file])
    }

    /// With the default policy and the sandbox `dev`.
    pub fn with_dev(world: &World) -> Self {
        let server = Self::start(world, &[]);
        server.create("dev", json!({}));
        server
    }

    /// With a new token, for these arguments of `belljar token create`.
    pub fn client(&self, world: &World, arguments: &[&str]) -> Client {
        let token = world.belljar(&[&["token", "create"], arguments].concat()).ok();
        Client { address: self.address.clone(), token }
    }
}

impl Client {
    #[track_caller]
    pub fn create(&self, name: &str, options: Value) -> Value {
        self.call("POST /v1/sandboxes", json!({ "name": name, "options": options })).ok()
    }

    /// `route` is a method and a path. A path without a leading slash is beneath `dev`.
    pub fn call(&self, route: &str, body: Value) -> Answer {
        self.send(route, body.to_string().as_bytes())
    }

    pub fn ask(&self, route: &str) -> Answer {
        self.send(route, b"")
    }

    pub fn send(&self, route: &str, body: &[u8]) -> Answer {
        let mut stream = self.begin(route, &format!("Content-Length: {}\r\n", body.len()));
        stream.write_all(body).unwrap();
        Answer::from(stream)
    }

    /// Sends a request's head, with these lines beside the usual ones.
    pub fn begin(&self, route: &str, lines: &str) -> TcpStream {
        let usual = format!("Host: {}\r\nAuthorization: Bearer {}\r\n", self.address, self.token);
        self.begin_with_only(route, &(usual + lines))
    }

    pub fn begin_with_only(&self, route: &str, lines: &str) -> TcpStream {
        let (method, path) = route.split_once(' ').unwrap();
        let mut stream = self.connect();
        let head = format!("{method} {} HTTP/1.1\r\n{lines}\r\n", whole_path(path));
        stream.write_all(head.as_bytes()).unwrap();
        stream
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream
    }

    /// The stdout of shell text in `dev`, which must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.call("POST exec", json!({ "command": script })).ok();
        assert_eq!(output["exit_code"], 0, "{output}");
        text(&output["stdout"]).trim_end().to_owned()
    }

    #[track_caller]
    pub fn spawn(&self, script: &str) -> String {
        let process = self.call("POST processes", json!({ "command": script, "stdin": true })).ok();
        text(&process["id"]).to_owned()
    }

    pub fn socket(&self, path: &str) -> Socket {
        let url = format!("ws://{}{}", self.address, whole_path(path));
        let mut request = url.into_client_request().unwrap();
        request
            .headers_mut()
            .insert("Authorization", format!("Bearer {}", self.token).parse().unwrap());
        Socket(tungstenite::client(request, self.connect()).unwrap().0)
    }
}

fn whole_path(path: &str) -> String {
    if path.starts_with('/') { path.to_owned() } else { format!("{DEV}/{path}") }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

impl From<TcpStream> for Answer {
    fn from(stream: TcpStream) -> Self {
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(stream.read_line(&mut head).unwrap(), 0, "no answer: {head}");
        }
        Self { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), stream }
    }
}

impl Answer {
    pub fn bytes(mut self) -> Vec<u8> {
        if self.head.contains("transfer-encoding: chunked") {
            return std::iter::from_fn(|| self.chunk()).flatten().collect();
        }
        let length = self.head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut bytes = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        self.stream.read_exact(&mut bytes).unwrap();
        bytes
    }

    pub fn text(self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    /// Its JSON, if it succeeded; null if it has none.
    #[track_caller]
    pub fn ok(self) -> Value {
        let (status, body) = (self.status, self.text());
        assert!((200..300).contains(&status), "{status}: {body}");
        if body.is_empty() { Value::Null } else { serde_json::from_str(&body).unwrap() }
    }

    /// The message of its error.
    #[track_caller]
    pub fn error(self, status: u16, code: &str) -> String {
        let (found, body) = (self.status, self.text());
        let error = serde_json::from_str::<Value>(&body).unwrap_or_default()["error"].take();
        assert_eq!((found, error["code"].as_str()), (status, Some(code)), "{body}");
        text(&error["message"]).to_owned()
    }

    #[track_caller]
    pub fn denied(self) -> String {
        self.error(403, "PERMISSION_DENIED")
    }

    /// The next JSON line of a stream. Each comes as a chunk of its own.
    pub fn line(&mut self) -> Option<Value> {
        assert_eq!(self.status, 200);
        let line = std::iter::from_fn(|| self.chunk()).find(|chunk| chunk != b"\n")?;
        Some(serde_json::from_slice(&line).unwrap())
    }

    pub fn lines(mut self) -> Vec<Value> {
        std::iter::from_fn(|| self.line()).collect()
    }

    pub fn chunk(&mut self) -> Option<Vec<u8>> {
        let mut size = String::new();
        self.stream.read_line(&mut size).unwrap();
        let mut chunk = vec![0; usize::from_str_radix(size.trim(), 16).unwrap() + 2];
        self.stream.read_exact(&mut chunk).unwrap();
        chunk.truncate(chunk.len() - 2);
        Some(chunk).filter(|chunk| !chunk.is_empty())
    }
}

/// What the lines of a stream hold of stdout or of stderr.
pub fn printed(lines: &[Value], stream: &str) -> String {
    lines.iter().filter(|line| line["stream"] == stream).map(|line| text(&line["data"])).collect()
}

impl Socket {
    pub fn say(&mut self, message: Value) {
        self.0.send(Message::text(message.to_string())).unwrap();
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.0.send(Message::binary(bytes.to_vec())).unwrap();
    }

    /// The next text message, which must have this type, and the stdout and stderr before it.
    #[track_caller]
    pub fn until(&mut self, kind: &str) -> (Value, [Vec<u8>; 2]) {
        let mut output = [Vec::new(), Vec::new()];
        loop {
            match self.0.read().unwrap() {
                Message::Binary(bytes) => output[usize::from(bytes[0]) - 1].extend(&bytes[1..]),
                Message::Text(text) => {
                    let event: Value = serde_json::from_str(&text).unwrap();
                    assert_eq!(event["type"], kind, "{event}");
                    return (event, output);
                }
                _ => {}
            }
        }
    }

    #[track_caller]
    pub fn expect(&mut self, kind: &str) -> Value {
        self.until(kind).0
    }

    #[track_caller]
    pub fn wait_for_output(&mut self, wanted: &str) {
        let mut seen = String::new();
        while !seen.contains(wanted) {
            match self.0.read().unwrap() {
                Message::Binary(bytes) => seen += &String::from_utf8_lossy(&bytes[1..]),
                Message::Text(text) => panic!("{text} came after only {seen:?}"),
                _ => {}
            }
        }
    }
}
