//! Finds and starts a command's program, as a shell would.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use belljar_jail::process::{self, Program};
use belljar_wire::{
    Capability, CommandSpec, Error, ErrorCode, GuestConfig, Input, Kind, Result, Rlimits, header,
};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit};

use crate::files::{self, Scope};

const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;
const FALLBACK_SHELL: &str = "/bin/sh";

pub enum Start {
    Running(i32),
    /// The reason has been written to stderr.
    Failed {
        code: i32,
    },
}

pub fn start(
    command: &CommandSpec,
    config: &GuestConfig,
    mut stdio: [OwnedFd; 3],
    guest: impl AsFd,
) -> Result<Start> {
    let directory = enter_directory(command, config)?;
    let account = command.user.as_deref().map(crate::users::find).transpose()?;
    account.iter().try_for_each(crate::users::change_to)?;
    if let (Input::File(path), None) = (&command.input, command.terminal) {
        stdio[0] = files::open(&Scope::new(config).resolve(path, files::Access::Read)?)?.0.into();
    }
    let mut variables = BTreeMap::from([(OsStr::new("PWD"), directory.as_os_str())]);
    variables.extend(config.environment.iter().map(|(name, value)| (&**name, &**value)));
    if let Some(account) = &account {
        variables
            .extend(["USER", "LOGNAME"].map(|name| (OsStr::new(name), OsStr::new(&account.name))));
        // Root has no home on the host's system, and keeps the user's.
        let home = Some(&account.home).filter(|home| home.parent().is_some());
        variables.extend(home.map(|home| (OsStr::new("HOME"), home.as_os_str())));
    }
    variables.extend(command.environment.iter().map(|(name, value)| (&**name, &**value)));
    let folders = command.search_first.iter().map(|folder| &**folder);
    let folders: Vec<_> = folders.chain(variables.get(OsStr::new("PATH")).copied()).collect();
    let extended_path = folders.join(OsStr::new(":"));
    if !command.search_first.is_empty() {
        variables.insert(OsStr::new("PATH"), &extended_path);
    }
    let search_path = variables.get(OsStr::new("PATH")).copied().unwrap_or_default();
    let assignment = |(name, value): (&&OsStr, &&OsStr)| {
        c_text([name.as_bytes(), b"=", value.as_bytes()].concat())
    };
    let environment = variables.iter().map(assignment).collect::<Result<Vec<_>>>()?;

    let mut words: Vec<&OsStr> = command.arguments.iter().map(|word| &**word).collect();
    if command.shell {
        let shell =
            if find("bash".as_ref(), search_path).is_ok() { "bash" } else { FALLBACK_SHELL };
        words.splice(..0, [shell, "-c"].map(OsStr::new));
    }
    let name = *words.first().ok_or_else(|| Error::invalid("the command names no program"))?;
    let arguments = words.iter().map(|word| c_text(word.as_bytes())).collect::<Result<Vec<_>>>()?;

    let limits = limits(command.rlimits)?;
    let announcement = header(Kind::Data, size_of::<i32>());
    let spawn = |path: &CString, arguments: &[CString]| {
        process::spawn(&Program {
            path,
            arguments,
            environment: &environment,
            stdio: [0, 1, 2].map(|index| stdio[index].as_fd()),
            has_terminal: command.terminal.is_some(),
            is_job: command.is_job(),
            limits: &limits,
            announcement: (guest.as_fd(), &announcement),
        })
    };
    let path = match find(name, search_path) {
        Ok(path) => c_text(path.as_os_str().as_bytes())?,
        Err(cause) => return explain(name, cause.into(), false, &stdio[2]),
    };
    let spawned = match spawn(&path, &arguments) {
        // A script without a `#!` line.
        Err(cause) if Errno::from_io_error(&cause) == Some(Errno::NOEXEC) && is_text(&path) => {
            let shell = c_text(FALLBACK_SHELL)?;
            spawn(&shell, &[&[shell.clone(), path], &arguments[1..]].concat())
        }
        spawned => spawned,
    };
    spawned.map(Start::Running).or_else(|cause| explain(name, cause, true, &stdio[2]))
}

fn enter_directory(command: &CommandSpec, config: &GuestConfig) -> Result<PathBuf> {
    let directory = match &command.directory {
        Some(directory) => Scope::new(config).absolute(directory),
        None => config.workspace.clone(),
    };
    rustix::process::chdir(&directory)
        .map_err(|cause| Error::io("enter the folder", &directory, cause))?;
    Ok(directory)
}

fn find(name: &OsStr, search_path: &OsStr) -> Result<PathBuf, Errno> {
    if name.as_bytes().contains(&b'/') {
        return rustix::fs::stat(name).map(|_| name.into());
    }
    let mut failure = Errno::NOENT;
    for candidate in std::env::split_paths(search_path).map(|folder| folder.join(name)) {
        if candidate.is_file() {
            match rustix::fs::access(&candidate, rustix::fs::Access::EXEC_OK) {
                Ok(()) => return Ok(candidate),
                Err(cause) => failure = cause,
            }
        }
    }
    Err(failure)
}

fn is_text(path: &CString) -> bool {
    let mut start = [0; 128];
    let file = std::fs::File::open(OsStr::from_bytes(path.as_bytes()));
    let length = file.and_then(|mut file| io::Read::read(&mut file, &mut start));
    length.is_ok_and(|length| !start[..length].contains(&0))
}

fn explain(name: &OsStr, cause: io::Error, was_found: bool, stderr: &OwnedFd) -> Result<Start> {
    let name = name.to_string_lossy();
    let name: String = name.escape_debug().take(256).collect();
    let (code, message) = match Errno::from_io_error(&cause) {
        Some(Errno::AGAIN | Errno::NOMEM) => {
            let message = format!("cannot start {name}: the sandbox is out of processes or memory");
            return Err(Error::new(ErrorCode::LimitExceeded, message));
        }
        Some(Errno::NOENT) if was_found => {
            (NOT_EXECUTABLE, format!("{name}: its interpreter or loader was not found"))
        }
        Some(Errno::NOENT) => (NOT_FOUND, format!("{name}: command not found")),
        _ => (NOT_EXECUTABLE, Error::os(format_args!("run {name}"), cause).to_string()),
    };
    let _ = rustix::io::write(stderr, format!("belljar: {message}\n").as_bytes());
    Ok(Start::Failed { code })
}

fn limits(asked: Rlimits) -> Result<Vec<(Resource, Rlimit)>> {
    // With equal CPU limits the kernel sends SIGKILL in place of SIGXCPU, and the cause is lost.
    let each = [
        (Resource::Cpu, asked.cpu_seconds, 1, Capability::CpuTime),
        (Resource::As, asked.address_space, 0, Capability::AddressSpace),
        (Resource::Fsize, asked.file_size, 0, Capability::FileSize),
        (Resource::Nofile, asked.open_files, 0, Capability::OpenFiles),
    ];
    let mut limits = Vec::new();
    for (resource, soft, margin, capability) in each {
        let Some(soft) = soft else { continue };
        let own = rustix::process::getrlimit(resource);
        // A sandbox that is past its disk limit may write nothing.
        let soft = if own.current == Some(0) { 0 } else { soft };
        let ceiling = own.maximum.unwrap_or(u64::MAX);
        if soft > ceiling {
            let message =
                format!("the {capability} limit cannot be {soft}: the host allows {ceiling}");
            return Err(
                Error::new(ErrorCode::CapabilityUnavailable, message).with_capability(capability)
            );
        }
        let hard = soft.saturating_add(margin).min(ceiling);
        limits.push((resource, Rlimit { current: Some(soft), maximum: Some(hard) }));
    }
    Ok(limits)
}

fn c_text(bytes: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(bytes).map_err(|_| Error::invalid("an argument or a variable holds a NUL byte"))
}
