use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};

use crate::support::{PATIENCE, World};

for_each_system!(
    a_shell_at_a_terminal_has_job_control_and_follows_the_window,
    tty_is_a_real_terminal_of_the_sandboxs_own,
);

/// Belljar on a terminal, as a person has it.
pub struct Person {
    pub terminal: File,
    pub client: Child,
    seen: String,
}

impl Person {
    pub fn at(world: &World, arguments: &[&str]) -> Self {
        Self::running(world, &world.command(arguments))
    }

    pub fn running(world: &World, program: &Command) -> Self {
        let terminal =
            pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::unlockpt(&terminal).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let theirs =
            rustix::fs::open(pty::ptsname(&terminal, []).unwrap(), flags, Mode::empty()).unwrap();
        let end = || Stdio::from(theirs.try_clone().unwrap());
        let mut command = world.host_command("setsid");
        command.arg("--ctty").arg(program.get_program()).args(program.get_args());
        let client = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        Self { terminal: terminal.into(), client, seen: String::new() }
    }

    pub fn types(&mut self, keys: &str) {
        self.terminal.write_all(keys.as_bytes()).unwrap();
    }

    /// Returns what came before it.
    #[track_caller]
    pub fn sees(&mut self, text: &str) -> String {
        use rustix::event::{PollFd, PollFlags, poll};
        while !self.seen.contains(text) {
            let patience = PATIENCE.try_into().unwrap();
            let ready = poll(&mut [PollFd::new(&self.terminal, PollFlags::IN)], Some(&patience));
            let mut bytes = [0; 4096];
            let count =
                if ready == Ok(1) { self.terminal.read(&mut bytes).unwrap_or(0) } else { 0 };
            assert!(count > 0, "expected {text:?} in {:?}", self.seen);
            self.seen += &String::from_utf8_lossy(&bytes[..count]);
        }
        let seen = std::mem::take(&mut self.seen);
        let (before, after) = seen.split_once(text).unwrap();
        self.seen = after.to_owned();
        before.to_owned()
    }
}

impl Drop for Person {
    fn drop(&mut self) {
        let _ = self.client.kill();
        let _ = self.client.wait();
    }
}

fn a_shell_at_a_terminal_has_job_control_and_follows_the_window(world: World) {
    let mut person =
        Person::at(&world, &["run", "--provider", world.provider, "-e", "PS1=ready> "]);
    person.types("echo one$((1+1))\r");
    person.sees("one2");
    let size = Winsize { ws_row: 31, ws_col: 101, ws_xpixel: 0, ws_ypixel: 0 };
    termios::tcsetwinsize(&person.terminal, size).unwrap();
    person.types("until [ \"$(stty size)\" = '31 101' ]; do sleep .05; done; echo re''sized\r");
    person.sees("resized");

    // Without `exec`, Ctrl-Z could stop a child of `vfork` and leave its parent waiting.
    person.types("sh -c 'echo sle\"\"eping; exec sleep 300'\r");
    person.sees("sleeping");
    person.types("\x1a");
    person.sees("Stopped");
    person.types("kill -KILL %1; wait; exit 9\r");
    // A shell that still counts the job as stopped asks once.
    person.types("exit 9\r");
    assert_eq!(person.client.wait().unwrap().code(), Some(9));
    let modes = termios::tcgetattr(&person.terminal).unwrap().local_modes;
    assert!(modes.contains(LocalModes::ICANON | LocalModes::ECHO));
}

fn tty_is_a_real_terminal_of_the_sandboxs_own(world: World) {
    world.create(&[]);
    let script = "test -t 0 && test -t 2 && stty size </dev/tty";
    assert_eq!(world.exec(&["-it"], script).stdout, "24 80\r\n");
    assert_eq!(world.sh(script).status, 1);

    let script = "test -t 0 || test -t 1 || (: </dev/tty) 2>/dev/null || echo de\"\"tached";
    Person::at(&world, &["exec", "dev", "--no-tty", "--", "sh", "-c", script]).sees("detached");
}
