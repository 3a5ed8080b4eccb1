//! A Git host on loopback: `git http-backend` behind a token, and a mock of GitHub's API.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use super::github::GitHub;
use crate::support::Run;

pub const TOKEN: &str = "s3cret-t0ken-of-the-test";
/// `x-access-token:` and the token, in Base64.
pub const BASIC: &str = "eC1hY2Nlc3MtdG9rZW46czNjcmV0LXQwa2VuLW9mLXRoZS10ZXN0";

pub struct Server {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub requests: Vec<Request>,
    /// How many more packs, and answers to pushes, are cut off half way.
    pub drops: usize,
    pub github: GitHub,
    is_closed: bool,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl Server {
    pub fn start(repositories: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = server.state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if state.lock().unwrap().is_closed {
                    return;
                }
                let (state, repositories) = (state.clone(), repositories.clone());
                std::thread::spawn(move || serve(stream, &state, &repositories));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// How many requests have carried credentials.
    pub fn logins(&self) -> usize {
        let state = self.state();
        state.requests.iter().filter(|request| !request.header("authorization").is_empty()).count()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Ok(mut state) = self.state.lock() {
            state.is_closed = true;
        }
        let _ = TcpStream::connect(self.address);
    }
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn read(stream: impl Read) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let first = line(&mut reader)?;
        let (method, rest) = first.split_once(' ').ok_or(io::ErrorKind::InvalidData)?;
        let target = rest.split(' ').next().unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let mut headers = HashMap::new();
        while let Some((name, value)) = line(&mut reader)?.split_once(": ") {
            headers.insert(name.to_lowercase(), value.to_owned());
        }
        let mut body = Vec::new();
        if let Some(length) = headers.get("content-length") {
            reader.take(length.parse().unwrap()).read_to_end(&mut body)?;
        } else if headers.contains_key("transfer-encoding") {
            while let Ok(size @ 1..) = u64::from_str_radix(&line(&mut reader)?, 16) {
                reader.by_ref().take(size).read_to_end(&mut body)?;
                line(&mut reader)?;
            }
        }
        Ok(Self { method: method.into(), path: path.into(), query: query.into(), headers, body })
    }
}

/// A port on loopback that is this test's, and on which nothing listens.
pub fn dead_port() -> (u16, std::os::fd::OwnedFd) {
    use rustix::net::{AddressFamily, SocketType, bind, getsockname, socket};
    let socket = socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    bind(&socket, &SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
    (SocketAddr::try_from(getsockname(&socket).unwrap()).unwrap().port(), socket)
}

fn line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    reader.read_line(&mut line)?;
    Ok(line.trim_end().to_owned())
}

fn serve(mut stream: TcpStream, state: &Mutex<State>, repositories: &Path) -> io::Result<()> {
    let request = Request::read(&stream)?;
    state.lock().unwrap().requests.push(request.clone());
    let (status, headers, body) = if request.path.starts_with("/api/") {
        let (status, headers, reply) = state.lock().unwrap().github.reply(&request, repositories);
        (status, format!("{headers}Content-Type: application/json"), reply.to_string().into_bytes())
    } else if request.path == "/public" {
        (200, "Content-Type: text/plain".to_owned(), b"package".to_vec())
    } else if request.header("authorization") != format!("Basic {BASIC}") {
        (401, "WWW-Authenticate: Basic realm=\"git\"".to_owned(), Vec::new())
    } else if request.path.contains("/info/lfs/") {
        large_files(&request, repositories)
    } else {
        backend(&request, repositories)
    };
    let length = body.len();
    write!(stream, "HTTP/1.1 {status} -\r\n{headers}\r\nContent-Length: {length}\r\n")?;
    write!(stream, "Connection: close\r\n\r\n")?;
    let has = |sign: &[u8]| body.windows(sign.len()).any(|window| window == sign);
    let mut state = state.lock().unwrap();
    let is_cut = state.drops > 0 && (has(b"packfile") || has(b"unpack ok"));
    state.drops -= usize::from(is_cut);
    drop(state);
    stream.write_all(&body[..if is_cut { length / 2 } else { length }])
}

fn backend(request: &Request, repositories: &Path) -> (u16, String, Vec<u8>) {
    let mut command = Command::new("git");
    command.arg("http-backend").env_clear().env("GIT_PROJECT_ROOT", repositories).envs([
        ("PATH", "/usr/local/bin:/usr/bin:/bin"),
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "someone"),
        ("REQUEST_METHOD", &request.method),
        ("PATH_INFO", &request.path),
        ("QUERY_STRING", &request.query),
        ("CONTENT_TYPE", request.header("content-type")),
        ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
        ("HTTP_GIT_PROTOCOL", request.header("git-protocol")),
    ]);
    let output = Run::with_input(&mut command, &request.body).bytes.0;
    let end = output.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
    let headers = String::from_utf8_lossy(&output[..end]).into_owned();
    let status = headers.split_once("Status: ").map_or(200, |(_, rest)| rest[..3].parse().unwrap());
    (status, headers, output[end + 4..].to_vec())
}

/// Git LFS's batch API, over the store that a push to the repository's own path fills.
fn large_files(request: &Request, repositories: &Path) -> (u16, String, Vec<u8>) {
    let (repository, last) = request.path.split_once("/info/lfs/objects/").unwrap_or_default();
    let kind = "Content-Type: application/vnd.git-lfs+json".to_owned();
    if last == "batch" {
        let mut batch: serde_json::Value = serde_json::from_slice(&request.body).unwrap();
        let operation = batch["operation"].as_str().unwrap().to_owned();
        for object in batch["objects"].as_array_mut().unwrap() {
            let path = request.path.replace("batch", object["oid"].as_str().unwrap());
            object["actions"][&operation]["href"] =
                format!("http://{}{path}", request.header("host")).into();
        }
        return (200, kind, serde_json::json!({ "objects": batch["objects"] }).to_string().into());
    } else if last.is_empty() {
        return (404, kind, Vec::new());
    }
    let folder =
        repositories.join(format!(".{repository}/lfs/objects/{}/{}", &last[..2], &last[2..4]));
    if request.method == "PUT" {
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join(last), &request.body).unwrap();
    }
    (200, kind, std::fs::read(folder.join(last)).unwrap())
}
