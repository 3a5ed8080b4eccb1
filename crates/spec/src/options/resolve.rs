//! Turns options as they were given into options that mean the same in any folder at any time.

use std::path::{Path, PathBuf};

use belljar_base::host_path::{is_under_any, normalize, real_path};
use belljar_wire::{Error, ErrorCode, Result};

use super::SandboxSpec;
use crate::caller::spelling;
use crate::values::WITHHOLDABLE;
use crate::{Caller, Mapping, env_file};

/// Below these, not even a shell starts.
const LEAST_MEMORY: u64 = 4 << 20;
const LEAST_CPUS: f64 = 0.01;
const LEAST_PIDS: u64 = 2;
/// The kernel's own ceiling.
const MOST_PIDS: u64 = 1 << 22;
const MOST_CPUS: f64 = 65536.0;
/// The kernel's limit for one variable.
const LONGEST_VARIABLE: usize = 128 << 10;

impl SandboxSpec {
    /// Reads the files and variables that the options name, and makes every host path real.
    pub fn resolve(mut self, caller: &Caller) -> Result<Self> {
        let config = self.config.take();
        let mapped = self.read.iter().chain(&self.write).map(|mapping| &mapping.host);
        let typed = self.workspace.iter().chain(mapped);
        self.spellings.extend(typed.filter_map(|path| spelling(&caller.expand(path))));
        self.resolve_against(None, caller)?;
        let Some(path) = config else { return Ok(self) };
        let mut from_file = Self::from_config(&path)?;
        // A pipe, as from `<(…)`, has neither a folder nor anything to seal.
        let real = path.canonicalize().ok().filter(|real| real.is_file());
        from_file
            .resolve_against(real.as_deref().and_then(Path::parent), caller)
            .map_err(|error| error.context(path.display()))?;
        from_file.sealed.extend(real);
        from_file.overlaid_with(&self)
    }

    /// Gives a new sandbox the defaults that must not change afterwards.
    pub fn with_defaults(mut self) -> Result<Self> {
        self.provider = Some(self.chosen_provider());
        if self.workspace.is_none() && self.no_workspace != Some(true) {
            self.workspace = Some(current_folder()?);
        }
        Ok(self)
    }

    /// Checks a whole, resolved spec before anything is made from it.
    pub fn check(&self, caller: &Caller) -> Result<()> {
        if let Some(workspace) = &self.workspace {
            check_workspace(workspace, caller)?;
        }
        self.check_support()?;
        self.check_ranges()?;
        self.own_user().map_or(Ok(()), |name| belljar_base::name::check("a user's name", name))?;
        self.check_network()
    }

    /// Where a mapping is inside. A relative path starts from the workspace.
    pub fn place_of(&self, mapping: &Mapping) -> PathBuf {
        let workspace = self.workspace.clone().unwrap_or_else(|| self.private_workspace());
        normalize(&workspace.join(&mapping.inside))
    }

    pub(super) fn resolve_against(&mut self, folder: Option<&Path>, caller: &Caller) -> Result<()> {
        self.resolve_paths(folder, caller)?;
        self.resolve_variables()
    }

    pub(super) fn resolve_paths(&mut self, folder: Option<&Path>, caller: &Caller) -> Result<()> {
        if self.workspace.is_some() && self.no_workspace == Some(true) {
            return Err(Error::invalid("workspace and no-workspace contradict each other"));
        }
        let absolute = |path: &Path| -> Result<PathBuf> {
            match (caller.expand(path), folder) {
                (path, _) if path.as_os_str().is_empty() => Err(Error::invalid("a path is empty")),
                (path, _) if path.is_absolute() => Ok(path),
                (path, Some(folder)) => Ok(folder.join(path)),
                (path, None) => Ok(current_folder()?.join(path)),
            }
        };
        let real = |path: &Path, option: &str| {
            let found = absolute(path).map_err(|error| error.context(option))?.canonicalize();
            found.map_err(|cause| Error::io("find", path, cause).context(option))
        };
        self.workspace =
            self.workspace.as_deref().map(|path| real(path, "--workspace")).transpose()?;
        let lists =
            [(&mut self.read, "--read"), (&mut self.write, "--write"), (&mut self.copy, "--copy")];
        for (mappings, option) in lists {
            for mapping in mappings {
                let host = match real(&mapping.host, option) {
                    Err(error) if option == "--write" && error.code() == ErrorCode::NotFound => {
                        new_folder(&absolute(&mapping.host)?, error)?
                    }
                    found => found?,
                };
                mapping.inside = match mapping.inside.as_os_str().is_empty() {
                    true => same_place(&absolute(&mapping.host)?, &host, caller),
                    false => caller.expand(&mapping.inside),
                };
                mapping.host = host;
            }
        }
        for (path, option) in self.remote_files() {
            *path = real(path, option)?;
        }
        self.resolve_network(absolute)?;
        self.sealed = self.sealed.iter().filter_map(|path| real(path, "").ok()).collect();
        self.env_file = self.env_file.iter().map(|file| absolute(file)).collect::<Result<_>>()?;
        Ok(())
    }

    pub(super) fn resolve_variables(&mut self) -> Result<()> {
        let mut variables = Vec::new();
        for file in std::mem::take(&mut self.env_file) {
            variables.extend(env_file::read(&file)?);
        }
        variables.append(&mut self.env);
        for variable in &mut variables {
            variable.value = Some(variable.variable_value()?);
        }
        self.env = variables;
        Ok(())
    }

    fn check_ranges(&self) -> Result<()> {
        let has_image = self.image.is_some() || self.devcontainer.is_some();
        let is_zero = |time: &belljar_base::units::Time| time.0.is_zero();
        let problems = [
            (self.memory.is_some_and(|size| size.0 < LEAST_MEMORY), "--memory must be at least 4M"),
            (
                self.cpus.is_some_and(|cpus| !(LEAST_CPUS..=MOST_CPUS).contains(&cpus)),
                "--cpus must be from 0.01 to 65536",
            ),
            (
                self.pids.is_some_and(|pids| !(LEAST_PIDS..=MOST_PIDS).contains(&pids)),
                "--pids must be from 2 to 4194304",
            ),
            (self.disk.is_some_and(|size| size.0 < 4 << 20), "--disk must be at least 4M"),
            (
                self.own_user().is_some() && self.workspace.is_some(),
                "--user needs --image or --no-workspace",
            ),
            (
                matches!(self.own_user(), Some("root" | "nobody")),
                "without --image, --user names a new user",
            ),
            (self.workdir.is_some() && !has_image, "--workdir needs --image"),
            (self.workdir.iter().any(|it| it.is_relative()), "--workdir must be an absolute path"),
            (self.idle_timeout.iter().any(is_zero), "--idle-timeout must be more than 0"),
            (self.start_timeout.iter().any(is_zero), "--start-timeout must be more than 0"),
            (self.ttl.iter().any(is_zero), "--ttl must be more than 0"),
            (self.log_size.is_some_and(|size| size.0 < 1 << 10), "--log-size must be at least 1K"),
            (
                self.total_log_size.is_some_and(|size| size.0 < 1 << 20),
                "--total-log-size must be at least 1M",
            ),
            (self.finished_processes == Some(0), "--finished-processes must be more than 0"),
            (self.label.iter().any(|label| label.value.is_none()), "--label must be KEY=VALUE"),
            (
                self.without.iter().any(|capability| !WITHHOLDABLE.contains(capability)),
                "--without takes exec, processes, pty, ports or checkpoints",
            ),
            (
                self.workspace.is_none() && !self.hide.is_empty(),
                "--hide needs a host workspace to hide paths in",
            ),
            (
                self.workspace.is_none() && self.is_read_only(),
                "--read-only needs a host workspace to protect",
            ),
            (
                self.workspace.is_none() && self.is_overlay(),
                "--overlay needs a host workspace to hold changes to",
            ),
            (
                self.is_overlay() && self.is_read_only(),
                "--overlay and --read-only contradict each other",
            ),
        ];
        if let Some((_, problem)) = problems.into_iter().find(|(is_wrong, _)| *is_wrong) {
            return Err(Error::invalid(problem));
        }
        let length =
            |pair: &crate::Pair| pair.name.len() + pair.value.as_ref().map_or(0, String::len);
        match self.env.iter().find(|variable| length(variable) + 2 > LONGEST_VARIABLE) {
            Some(long) => {
                Err(Error::invalid(format!("the variable {} is longer than 128K", long.name))
                    .with_code(ErrorCode::LimitExceeded))
            }
            None => Ok(()),
        }
    }

    /// Reads the files and variables that it names. Relative paths start from `folder`.
    pub fn resolved_in(mut self, folder: &Path) -> Result<Self> {
        self.resolve_against(Some(folder), &Caller::current()).map(|()| self)
    }
}

pub(super) fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().map_err(|cause| Error::os("find the current folder", cause))
}

/// Where a folder that is yet to be made will be. A name such as `out.json` means a file.
fn new_folder(path: &Path, missing: Error) -> Result<PathBuf> {
    let is_file =
        path.extension().is_some() && !path.as_os_str().as_encoded_bytes().ends_with(b"/");
    // An earlier workload could have left a link that leads nowhere yet, to choose the place.
    if path.ancestors().any(|step| step.is_symlink() && !step.exists()) {
        return Err(missing);
    }
    real_path(path).filter(|_| !is_file).ok_or_else(|| {
        missing.with_hint("make the file first, or end the path with / to have a folder made")
    })
}

/// A link in the home folder, as dotfile managers make, is wanted under the link's name.
fn same_place(given: &Path, real: &Path, caller: &Caller) -> PathBuf {
    let folder = given.parent().and_then(|parent| parent.canonicalize().ok());
    let entry = folder.zip(given.file_name()).map(|(folder, name)| folder.join(name));
    let is_dotfile = |entry: &PathBuf| {
        entry.strip_prefix(&caller.home).is_ok_and(|rest| rest.to_string_lossy().starts_with('.'))
    };
    [Some(normalize(given)), entry]
        .into_iter()
        .flatten()
        .find(is_dotfile)
        .unwrap_or(real.to_owned())
}

pub fn check_workspace(workspace: &Path, caller: &Caller) -> Result<()> {
    let problem = if caller.home.starts_with(workspace) {
        "holds your whole home folder"
    } else if is_under_any(workspace, &["/proc", "/sys"]) || workspace == Path::new("/dev") {
        "belongs to the kernel"
    } else if !workspace.is_dir() {
        "is not a folder"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("{} cannot be the workspace: it {problem}", workspace.display()))
        .with_hint("go to a project's folder, or use --workspace DIR or --no-workspace"))
}
