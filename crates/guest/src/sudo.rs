//! `sudo` in an image. Nothing there is set-id, so this program stands in for it. It gives no
//! rights that its caller lacks.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use belljar_jail::process::own_libraries;
use belljar_jail::{Access, Entry, Mount, Plan, Source};
use belljar_wire::{Account, Error, Result};
use rustix::process::{getgid, getuid};

use crate::users;

/// The first argument that makes the binary `sudo`.
pub const ARGUMENT: &str = "__sudo";
/// Before the image's own on any usual `PATH`.
const PLACE: &str = "/usr/local/bin/sudo";
/// The binary and its libraries, which the image need not have.
const FILES: &str = "/dev/.belljar";

pub struct Request {
    /// `USER:GROUP`
    pub account: String,
    pub shell: Option<Shell>,
    pub keeps_home: bool,
    pub words: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shell {
    Plain,
    Login,
}

/// Gives a plan that has a system its `sudo`, unless this binary has been deleted meanwhile.
pub(crate) fn install(plan: &mut Plan) {
    let Some(system) = &mut plan.system else { return };
    let libraries = own_libraries();
    let loader =
        libraries.loader.as_ref().map(|_| format!("{FILES}/loader --library-path {FILES}"));
    let own = [("belljar", Some("/proc/self/exe".into())), ("loader", libraries.loader)];
    let own = own.into_iter().filter_map(|(name, path)| Some((name.into(), path?)));
    let others =
        libraries.others.iter().filter_map(|it| Some((it.file_name()?.into(), it.clone())));
    let mount = |(name, path): (PathBuf, PathBuf)| {
        let source = Source::Host { path: path.canonicalize()?, access: Access::System };
        Ok(Mount::new(Path::new(FILES).join(name), source))
    };
    let Ok(mounts) = own.chain(others).map(mount).collect::<io::Result<Vec<_>>>() else { return };
    let loader = loader.unwrap_or_default();
    let text = format!("#!/bin/sh\nexec {loader} {FILES}/belljar {ARGUMENT} \"$@\"\n");
    system.defaults.push((PLACE.into(), Entry::File { text, mode: 0o755 }));
    plan.mounts.extend(mounts);
}

/// Becomes the command. It returns if there is none.
pub fn run(request: Request) -> Result<()> {
    let caller = users::find(&format!("{}:{}", getuid().as_raw(), getgid().as_raw()))?;
    let account = users::find(&request.account)?;
    let variables: Vec<_> = request.words.iter().map_while(|word| assignment(word)).collect();
    let Some(mut command) = command(&request, &account, &request.words[variables.len()..]) else {
        return Ok(());
    };
    command.env("SUDO_USER", &caller.name).env("USER", &account.name).env("LOGNAME", &account.name);
    command.env("SUDO_UID", caller.user.to_string()).env("SUDO_GID", caller.group.to_string());
    command.envs((!request.keeps_home).then_some(("HOME", &account.home))).envs(variables);
    users::change_to(&account)?;
    let cause = command.exec();
    Err(Error::io("run", command.get_program(), cause))
}

fn assignment(word: &OsStr) -> Option<(&OsStr, &OsStr)> {
    let (name, value) = word.as_bytes().split_at(memchr::memchr(b'=', word.as_bytes())?);
    let is_name = !name.is_empty() && !name.contains(&b'/');
    is_name.then(|| (OsStr::from_bytes(name), OsStr::from_bytes(&value[1..])))
}

fn command(request: &Request, account: &Account, words: &[OsString]) -> Option<Command> {
    let Some(shell) = request.shell else {
        let mut command = Command::new(words.first()?);
        command.args(&words[1..]);
        return Some(command);
    };
    let mut command = Command::new(&account.shell);
    if shell == Shell::Login {
        command.arg("-l").current_dir(if account.home.is_dir() {
            &account.home
        } else {
            Path::new("/")
        });
    }
    if !words.is_empty() {
        command.args(["-c", r#""$0" "$@""#]).args(words);
    }
    Some(command)
}
