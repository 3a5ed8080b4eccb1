//! The pipes or the terminal that a command gets. It never gets the caller's own.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;

use belljar_jail::watch;
use belljar_wire::{CommandSpec, Input, Stream, TerminalSize};
use rustix::fs::{Mode, OFlags};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, SpecialCodeIndex, Winsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::pump::{Outputs, Source};

pub struct Stdio {
    /// The program's ends.
    pub theirs: [OwnedFd; 3],
    pub stdin: Option<Stdin>,
    pub outputs: Outputs,
    pub terminal: Option<Rc<AsyncFd<OwnedFd>>>,
}

pub struct Stdin {
    writer: Rc<AsyncFd<OwnedFd>>,
    is_terminal: bool,
    is_mid_line: bool,
}

impl Stdio {
    pub fn new(command: &CommandSpec) -> io::Result<Self> {
        match command.terminal {
            Some(size) => Self::terminal(size, &command.input),
            None => Self::pipes(&command.input, command.merges_output),
        }
    }

    fn pipes(input: &Input, merges_output: bool) -> io::Result<Self> {
        let (their_stdin, stdin) = match input {
            Input::Pipe => {
                let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
                (reader, Some(Stdin::new(Rc::new(watch(writer, Interest::WRITABLE)?), false)))
            }
            // The helper opens a file, with the workload's rights.
            Input::Closed | Input::File(_) => {
                let flags = OFlags::RDONLY | OFlags::CLOEXEC;
                (rustix::fs::open("/dev/null", flags, Mode::empty())?, None)
            }
        };
        let output = |stream| -> io::Result<_> {
            let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
            Ok((Source::pipe(watch(reader, Interest::READABLE)?, stream), writer))
        };
        let (stdout, their_stdout) = output(Stream::Stdout)?;
        let (stderr, their_stderr) = match merges_output {
            true => (None, their_stdout.try_clone()?),
            false => output(Stream::Stderr).map(|(ours, theirs)| (Some(ours), theirs))?,
        };
        let outputs = Outputs::new(stdout, stderr);
        Ok(Self {
            theirs: [their_stdin, their_stdout, their_stderr],
            stdin,
            outputs,
            terminal: None,
        })
    }

    fn terminal(size: TerminalSize, input: &Input) -> io::Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let ours = pty::openpt(flags)?;
        pty::unlockpt(&ours)?;
        resize(&ours, size)?;
        // Some kernels, gVisor's for one, can open the other end only by name.
        let theirs = pty::ioctl_tiocgptpeer(&ours, flags).or_else(|_| {
            let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
            rustix::fs::open(pty::ptsname(&ours, [])?, flags, Mode::empty())
        })?;
        let ours = Rc::new(watch(ours, Interest::READABLE | Interest::WRITABLE)?);
        let stdin = Stdin::new(ours.clone(), true);
        if *input != Input::Pipe {
            rustix::io::write(&ours, &stdin.end_of_file())?;
        }
        Ok(Self {
            theirs: [theirs.try_clone()?, theirs.try_clone()?, theirs],
            stdin: (*input == Input::Pipe).then_some(stdin),
            outputs: Outputs::new(Source::terminal(ours.clone()), None),
            terminal: Some(ours),
        })
    }
}

impl Stdin {
    fn new(writer: Rc<AsyncFd<OwnedFd>>, is_terminal: bool) -> Self {
        Self { writer, is_terminal, is_mid_line: false }
    }

    pub async fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        self.is_mid_line = bytes.last().map_or(self.is_mid_line, |last| !b"\r\n".contains(last));
        while !bytes.is_empty() {
            let mut ready = self.writer.writable().await?;
            let is_closed = ready.ready().is_write_closed();
            match ready.try_io(|writer| Ok(rustix::io::write(writer, bytes)?)) {
                Ok(written) => bytes = &bytes[written?..],
                // A closed terminal stays ready for ever without taking anything.
                Err(_) if is_closed => return Err(io::ErrorKind::BrokenPipe.into()),
                Err(_) => {}
            }
        }
        Ok(())
    }

    pub async fn close(mut self) {
        if self.is_terminal {
            let _ = self.write(&self.end_of_file()).await;
        }
    }

    /// What a user would type. In the middle of a line, the first one only ends the line.
    fn end_of_file(&self) -> Vec<u8> {
        let settings = termios::tcgetattr(&self.writer);
        let key = settings.map_or(4, |settings| settings.special_codes[SpecialCodeIndex::VEOF]);
        vec![key; if self.is_mid_line { 2 } else { 1 }]
    }
}

pub fn resize(terminal: impl AsFd, size: TerminalSize) -> io::Result<()> {
    let size = Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 };
    Ok(termios::tcsetwinsize(terminal, size)?)
}
