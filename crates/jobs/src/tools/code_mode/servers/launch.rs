//! How a server's program is started so that nothing which a workload wrote has a say in it.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use belljar_base::host_path::{is_under_any, normalize, trace};
use belljar_spec::env_file;
use belljar_storage::make_private;
use belljar_wire::{Error, ErrorCode, Result};
use rustix::fs::Access;

use super::entry::Program;

/// These run the code in a folder that they are given, as do their `run` and the like.
const LAUNCHERS: [&str; 19] = [
    "bun", "bunx", "cargo", "deno", "dotnet", "env", "go", "node", "npm", "npx", "pipx", "pnpm",
    "poetry", "python", "ts-node", "tsx", "uv", "uvx", "yarn",
];
const LAUNCHER_VERBS: [&str; 5] = ["dlx", "exec", "run", "tool", "x"];
const LAUNCHER_OPTIONS: [&str; 8] =
    ["--cwd", "--dir", "--directory", "--from", "--package", "--prefix", "--project", "--with"];
/// How the variables start that tell a runtime where code is.
const CODE_VARIABLES: [&str; 9] =
    ["CLASSPATH", "LD_", "NODE", "NPM_", "PERL", "PYTHON", "RUBY", "UV_", "VIRTUAL_ENV"];

/// What a sandbox can change on the host.
pub struct Reach<'a> {
    pub writable: Vec<&'a Path>,
    pub sealed: &'a [PathBuf],
    /// A folder that no sandbox sees, which need not exist yet.
    pub refuge: PathBuf,
}

pub struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    /// All of them: it inherits no others.
    pub variables: BTreeMap<OsString, OsString>,
    pub folder: PathBuf,
}

impl Launch {
    pub fn plan(program: &Program, reach: &Reach<'_>) -> Result<Self> {
        let own =
            env::current_dir().map_err(|cause| Error::os("find the current folder", cause))?;
        // Where the entry's relative paths start.
        let base = program.folder.iter().fold(own.clone(), |own, named| own.join(named));
        let folder = match program.folder {
            Some(_) if reach.steers_launchers_in(&base) => return Err(refusal("cwd", &base)),
            Some(_) => base.clone(),
            None => reach.safe_folder(&own)?,
        };
        let paths = Paths { reach, base: &base, folder: &folder };
        let variables = paths.variables(program, &own)?;
        let found = paths.program(&program.command, &variables[OsStr::new("PATH")])?;
        Ok(Self { program: found, arguments: paths.arguments(program)?, variables, folder })
    }
}

impl Reach<'_> {
    fn can_change(&self, path: &Path) -> bool {
        trace(path).is_none_or(|trace| {
            trace.links.iter().any(|link| is_under_any(link, &self.writable))
                || is_under_any(&trace.real, &self.writable) && !self.sealed.contains(&trace.real)
        })
    }

    /// A workload can fill such a folder, but cannot put a file or a link in its place.
    fn is_fixed_folder(&self, path: &Path) -> bool {
        trace(path).is_some_and(|trace| {
            let mut steps = trace.links.iter().map(PathBuf::as_path).chain(trace.real.parent());
            trace.real.is_dir() && !steps.any(|step| is_under_any(step, &self.writable))
        })
    }

    /// `npx` and Node also look in every folder above their own.
    fn steers_launchers_in(&self, folder: &Path) -> bool {
        let real = trace(folder).map(|trace| trace.real).unwrap_or_default();
        let has_packages = |above: &Path| {
            let packages = above.join("node_modules");
            self.can_change(&packages) || self.writable.iter().any(|it| it.starts_with(&packages))
        };
        self.can_change(folder) || real.ancestors().any(has_packages)
    }

    fn safe_folder(&self, own: &Path) -> Result<PathBuf> {
        // To `python -m`, a workspace in the current folder is a package.
        if !self.steers_launchers_in(own) && !self.writable.iter().any(|it| it.starts_with(own)) {
            Ok(own.to_owned())
        } else if self.steers_launchers_in(&self.refuge) {
            Ok("/".into())
        } else {
            make_private(&self.refuge).map(|()| self.refuge.clone())
        }
    }

    /// A variable's value without the entries that lead into reach, unless nothing else is left.
    fn keep_out_of(&self, value: &OsStr) -> Option<OsString> {
        let is_safe = |entry: &PathBuf| {
            let text = entry.to_string_lossy();
            let mut paths = text.split([' ', '=']).map(Path::new).chain([entry.as_path()]);
            !paths.any(|path| path.is_absolute() && self.can_change(path))
        };
        let kept: Vec<_> = env::split_paths(value).filter(is_safe).collect();
        env::join_paths(&kept).ok().filter(|_| !kept.is_empty())
    }
}

struct Paths<'a> {
    reach: &'a Reach<'a>,
    /// What a relative path is meant to start from, and what the program will start it from.
    base: &'a Path,
    folder: &'a Path,
}

impl Paths<'_> {
    fn variables(&self, program: &Program, own: &Path) -> Result<BTreeMap<OsString, OsString>> {
        let inherited =
            |(name, value): (_, OsString)| Some((name, self.reach.keep_out_of(&value)?));
        let mut all: BTreeMap<_, _> = env::vars_os().filter_map(inherited).collect();
        let mut given = BTreeMap::new();
        if let Some(file) = program.variables_file.as_ref().map(|file| own.join(file)) {
            for variable in env_file::read(&file)? {
                given.insert(variable.name.clone(), variable.variable_value()?);
            }
            if self.reach.can_change(&file) {
                return Err(refusal("envFile", &file));
            }
        }
        given.extend(program.variables.clone());
        for (name, value) in given {
            let is_code = CODE_VARIABLES.iter().any(|start| name.to_uppercase().starts_with(start));
            let value = match name.as_str() {
                "PATH" => value,
                _ if is_code => {
                    let mut words = value.split([':', ' ']).chain(value.split(':'));
                    words.try_for_each(|word| self.word(word, &name, true).map(drop))?;
                    value
                }
                _ => self.word(&value, &name, false)?,
            };
            all.insert(name.into(), value.into());
        }
        let search_path = all.remove(OsStr::new("PATH")).unwrap_or_default();
        let is_trusted = |folder: &PathBuf| folder.is_absolute() && !self.reach.can_change(folder);
        let trusted = env::join_paths(env::split_paths(&search_path).filter(is_trusted));
        // An empty `PATH` would mean the current folder.
        let trusted = trusted.ok().filter(|path| !path.is_empty());
        all.insert("PATH".into(), trusted.unwrap_or("/usr/bin:/bin".into()));
        all.insert("PWD".into(), self.folder.into());
        Ok(all)
    }

    /// What is found on `PATH` can be a link into the workspace, as `npm link` makes.
    fn program(&self, command: &str, search_path: &OsStr) -> Result<PathBuf> {
        let can_run =
            |path: &PathBuf| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok();
        let found = match command.contains('/') {
            true => Some(self.base.join(command)),
            false => env::split_paths(search_path).map(|folder| folder.join(command)).find(can_run),
        };
        let found = found.ok_or_else(|| Error::io("run", command, rustix::io::Errno::NOENT))?;
        if self.reach.can_change(&found) { Err(refusal("command", &found)) } else { Ok(found) }
    }

    fn arguments(&self, program: &Program) -> Result<Vec<String>> {
        let is_launcher = |word: &str| {
            let name = word.rsplit('/').next().unwrap_or(word);
            LAUNCHERS.contains(&name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.'))
        };
        let has_launcher = is_launcher(&program.command);
        // Until the launcher has been told what to run, the arguments are its own.
        let (mut is_launchers, mut before) = (has_launcher, "");
        let mut arguments = Vec::new();
        for word in &program.arguments {
            let names_code = |option: &str| has_launcher && LAUNCHER_OPTIONS.contains(&option);
            let option = word.split_once('=').map_or(before, |(option, _)| option);
            arguments.push(self.word(word, "argument", is_launchers || names_code(option))?);
            is_launchers &= word.starts_with('-')
                || word.contains('=')
                || is_launcher(word)
                || LAUNCHER_VERBS.contains(&word.as_str());
            before = word;
        }
        Ok(arguments)
    }

    /// The word as the program must be given it. Of what a sandbox can write, it may name only a
    /// whole folder to work on: a file could be a script, or have become a link to anywhere.
    fn word(&self, word: &str, role: &str, is_code: bool) -> Result<String> {
        let value = word.split_once('=').filter(|it| !it.0.contains('/')).map_or(word, |it| it.1);
        let value = value.strip_prefix("file:").unwrap_or(value);
        let meant = self.base.join(value);
        let is_path = matches!(value.split('/').next(), Some("." | ".."))
            || meant.is_file()
            || value.contains('/') && meant.exists();
        let path = if is_path { meant } else { self.folder.join(value) };
        if self.reach.can_change(&path) && (is_code || !self.reach.is_fixed_folder(&path)) {
            return Err(refusal(role, &path));
        }
        if !is_path || self.base == self.folder || Path::new(value).is_absolute() {
            return Ok(word.to_owned());
        }
        let real = trace(&path).map_or(path, |trace| trace.real);
        Ok(format!("{}{}", &word[..word.len() - value.len()], real.display()))
    }
}

fn refusal(role: &str, path: &Path) -> Error {
    let message = format!("the sandbox can change {}, its {role}", normalize(path).display());
    Error::new(ErrorCode::PermissionDenied, message)
        .with_hint("a server runs on the host, so keep that outside the workspace")
}
