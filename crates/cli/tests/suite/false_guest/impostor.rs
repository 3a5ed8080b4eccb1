//! Takes the place of the socket of the running sandbox `dev`.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::support::{Run, World};

pub const MESSAGE: u8 = 0;
pub const ERROR: u8 = 1;
pub const DATA: u8 = 2;
pub const END: u8 = 4;
/// A command that needs more memory than this is ended by the kernel.
const MOST_MEMORY: &str = "--data=600000000";
/// More than that memory holds.
const LONGEST_FLOOD: usize = 1 << 30;

type Answer = Arc<dyn Fn(&mut Line) -> io::Result<()> + Send + Sync>;

pub struct Impostor<'a> {
    world: &'a World,
    socket: PathBuf,
    /// Nothing, once it is to stop listening.
    answer: Arc<Mutex<Option<Answer>>>,
}

/// One call.
pub struct Line {
    pub call: Value,
    caller: UnixStream,
    request: Vec<u8>,
    real_guest: PathBuf,
}

pub fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
    [&[kind][..], &(payload.len() as u32).to_le_bytes(), payload].concat()
}

pub fn message(value: Value) -> Vec<u8> {
    frame(MESSAGE, value.to_string().as_bytes())
}

fn read_frame(mut stream: &UnixStream) -> io::Result<(u8, Vec<u8>)> {
    let mut header = [0; 5];
    stream.read_exact(&mut header)?;
    let [kind, length @ ..] = header;
    let mut payload = vec![0; u32::from_le_bytes(length) as usize];
    stream.read_exact(&mut payload).map(|()| (kind, payload))
}

impl<'a> Impostor<'a> {
    pub fn of(world: &'a World) -> Self {
        let socket = world.state.join("sandboxes/dev/guest.sock");
        let real_guest = socket.with_file_name("real.sock");
        std::fs::rename(&socket, &real_guest).unwrap();
        let listener = UnixListener::bind(&socket).unwrap();
        let honest: Answer = Arc::new(Line::relay_honestly);
        let answer = Arc::new(Mutex::new(Some(honest)));
        let current = answer.clone();
        std::thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let Some(answer) = current.lock().unwrap().clone() else { return };
                let real_guest = real_guest.clone();
                std::thread::spawn(move || {
                    let (_, request) = read_frame(&caller)?;
                    let call = serde_json::from_slice::<Value>(&request)?["call"].take();
                    let mut line = Line { call, caller, request, real_guest };
                    answer(&mut line).and(line.caller.shutdown(Shutdown::Both))
                });
            }
        });
        Self { world, socket, answer }
    }

    pub fn answer(&self, answer: impl Fn(&mut Line) -> io::Result<()> + Send + Sync + 'static) {
        *self.answer.lock().unwrap() = Some(Arc::new(answer));
    }

    /// Runs a command line without quotes. It must neither crash nor write an escape sequence.
    #[track_caller]
    pub fn call(&self, line: &str) -> Run {
        let mut command = self.world.host_command("prlimit");
        let run = Run::of(command.arg(MOST_MEMORY).arg(&self.world.binary).args(line.split(' ')));
        let has_crashed =
            ["panicked", "memory allocation"].iter().any(|it| run.stderr.contains(it));
        let has_escape = run.stdout.contains('\x1b') || run.stderr.contains('\x1b');
        let shown = format!("{:.600} {:.600}", run.stdout, run.stderr);
        assert!(!has_crashed && !has_escape && run.status != 128 + 9, "{line}: {shown:?}");
        run
    }
}

impl Drop for Impostor<'_> {
    fn drop(&mut self) {
        *self.answer.lock().unwrap() = None;
        let _ = UnixStream::connect(&self.socket);
    }
}

impl Line {
    pub fn is(&self, kind: &str) -> bool {
        self.call == kind || self.call.get(kind).is_some()
    }

    pub fn send(&mut self, frames: &[Vec<u8>]) -> io::Result<()> {
        self.caller.write_all(&frames.concat())
    }

    /// Repeats `frames` until the caller hangs up, or has taken far too much.
    pub fn flood(&mut self, frames: &[Vec<u8>]) -> io::Result<()> {
        let once = frames.concat();
        let batch = once.repeat((1 << 20) / once.len() + 1);
        (0..LONGEST_FLOOD / batch.len()).try_for_each(|_| self.caller.write_all(&batch))
    }

    pub fn say_nothing(&mut self) -> io::Result<()> {
        io::copy(&mut self.caller, &mut io::sink()).map(drop)
    }

    pub fn relay_honestly(&mut self) -> io::Result<()> {
        self.relay(|kind, payload| Ok(frame(kind, payload)))
    }

    /// Passes the call on. `retell` gives the bytes to send for each of the guest's frames; those
    /// of an `Err` are the last.
    pub fn relay(
        &mut self,
        retell: impl Fn(u8, &[u8]) -> Result<Vec<u8>, Vec<u8>>,
    ) -> io::Result<()> {
        let mut guest = UnixStream::connect(&self.real_guest)?;
        guest.write_all(&frame(MESSAGE, &self.request))?;
        let (mut from, mut to) = (self.caller.try_clone()?, guest.try_clone()?);
        std::thread::spawn(move || {
            let _ = io::copy(&mut from, &mut to);
            to.shutdown(Shutdown::Both)
        });
        while let Ok((kind, payload)) = read_frame(&guest) {
            match retell(kind, &payload) {
                Ok(bytes) => self.caller.write_all(&bytes)?,
                Err(last) => return self.caller.write_all(&last),
            }
        }
        Ok(())
    }
}
