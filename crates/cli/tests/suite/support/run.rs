use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc;

use rustix::process::Signal;
use serde_json::Value;

/// A finished command.
#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    /// Stdout as it was, but left out of failure messages.
    pub bytes: Bytes,
}

pub struct Bytes(pub Vec<u8>);

impl std::fmt::Debug for Bytes {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} bytes", self.0.len())
    }
}

/// A command that runs beside the test, and is killed if it outlasts this or the test's patience.
pub struct Background {
    pub child: Child,
    pub stdout: BufReader<ChildStdout>,
    _watchdog: mpsc::Sender<()>,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        Background::start(command.stdin(Stdio::null())).finish()
    }

    pub fn with_input(command: &mut Command, input: &[u8]) -> Self {
        let mut running = Background::start(command.stdin(Stdio::piped()));
        let mut stdin = running.child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            running.finish()
        })
    }

    /// Its stdout without the last newline, if it succeeded.
    #[track_caller]
    pub fn ok(&self) -> String {
        assert_eq!(self.status, 0, "{self:#?}");
        self.stdout.strip_suffix('\n').unwrap_or(&self.stdout).to_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(cause) => panic!("{cause}: {self:#?}"),
        }
    }

    /// The error that `--json` printed, which must have this code.
    #[track_caller]
    pub fn error(&self, code: &str) -> Value {
        let error = self.json()["error"].take();
        assert_eq!((self.status, error["code"].as_str()), (125, Some(code)), "{self:#?}");
        error
    }

    /// It must have failed, and said `text` on stderr.
    #[track_caller]
    pub fn fails_with(&self, text: &str) {
        assert!(self.status != 0 && self.stderr.contains(text), "expected {text:?}: {self:#?}");
    }
}

impl Background {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (watchdog, dropped) = mpsc::channel::<()>();
        let pid = child.id() as i32;
        std::thread::spawn(move || {
            if dropped.recv_timeout(super::PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
                super::signal(pid, Signal::KILL);
            }
        });
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child, _watchdog: watchdog }
    }

    /// The next line of stdout, without its end.
    #[track_caller]
    pub fn line(&mut self) -> String {
        let mut line = String::new();
        if self.stdout.read_line(&mut line).unwrap() == 0 {
            panic!("stdout ended: {:#?}", self.wait());
        }
        line.trim_end_matches(['\r', '\n']).to_owned()
    }

    pub fn signal(&self, signal: Signal) {
        super::signal(self.child.id() as i32, signal);
    }

    pub fn finish(mut self) -> Run {
        self.wait()
    }

    fn wait(&mut self) -> Run {
        let (mut bytes, mut errors) = (Vec::new(), Vec::new());
        let mut stderr = self.child.stderr.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| stderr.read_to_end(&mut errors));
            self.stdout.read_to_end(&mut bytes).unwrap();
        });
        let status = self.child.wait().unwrap();
        Run {
            status: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            stdout: String::from_utf8_lossy(&bytes).into_owned(),
            stderr: String::from_utf8_lossy(&errors).into_owned(),
            bytes: Bytes(bytes),
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
