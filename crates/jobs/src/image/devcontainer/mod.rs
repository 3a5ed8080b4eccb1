//! Makes a sandbox as its project's `devcontainer.json` says. A workload or a stranger may have
//! written that file, so it reaches nothing that the sandbox itself could not.

mod file;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar_base::progress::Line;
use belljar_base::with;
use belljar_image::PullOptions;
use belljar_sandbox::{Command, Furnished, Host, Sandbox};
use belljar_spec::{Pair, SandboxSpec};
use belljar_storage::images::Pinned;
use belljar_wire::{Error, ErrorCode, Result};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use self::file::File;
use super::build::{BuildSpec, Withheld, build, hidden_by};
use crate::session::{Observer, Progress, run_observed};

/// What `${...}` can stand for.
struct Known<'a> {
    workspace: &'a Path,
    /// The sandbox's own variables, which stand in for the host's.
    given: &'a [Pair],
    container: BTreeMap<String, String>,
}

pub fn furnish<'a>(host: &'a Host, spec: &'a SandboxSpec) -> BoxFuture<'a, Result<Furnished>> {
    read_and_build(host, spec).boxed()
}

async fn read_and_build(host: &Host, spec: &SandboxSpec) -> Result<Furnished> {
    let (Some(workspace), Some(named), None) = (&spec.workspace, &spec.devcontainer, &spec.image)
    else {
        return Err(Error::invalid("--devcontainer needs a workspace on the host, and no --image"));
    };
    let withheld = withheld(workspace, spec)?;
    let path = reachable(&file::find(&reachable(&workspace.join(named), &withheld)?)?, &withheld)?;
    let file = File::read(&path)?;
    let mut known = Known { workspace, given: &spec.env, container: BTreeMap::new() };
    let image = image(host, spec, &file, &path, &known, withheld).await?;

    let images = image.image.config.env.iter().filter_map(|variable| variable.split_once('='));
    known.container.extend(images.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let mut own = SandboxSpec::new().image(&image.image.id);
    for variables in [&file.container_env, &file.remote_env] {
        let set = variables.iter().filter(|(name, _)| !spec.secrets().any(|it| it.name == **name));
        let set = set.filter_map(|(name, value)| Some((name.clone(), known.fill(value.as_ref()?))));
        let set: Vec<_> = set.collect();
        own = set.iter().fold(own, |own, (name, value)| own.env(name, value));
        known.container.extend(set);
    }
    let user = file.remote_user.as_ref().or(file.container_user.as_ref());
    own = with(own, user.map(|user| known.fill(user)), SandboxSpec::user);

    let mut commands = file.commands();
    commands.iter_mut().flat_map(|(_, words)| words).for_each(|word| *word = known.fill(word));
    let left_out = Some(file.left_out()).filter(|keys| !keys.is_empty());
    let note = |keys: Vec<_>| format!("left out of {}: {}", path.display(), keys.join(", "));
    let host = host.clone();
    Ok(Furnished {
        spec: own.overlaid_with(spec)?,
        warnings: left_out.map(note).into_iter().collect(),
        set_up: Box::new(move |name| set_up(host, name, commands).boxed()),
        image,
    })
}

async fn image(
    host: &Host,
    spec: &SandboxSpec,
    file: &File,
    path: &Path,
    known: &Known<'_>,
    withheld: Withheld,
) -> Result<Pinned> {
    let Some(dockerfile) = &file.build.dockerfile else {
        let neither = || format!("{} names neither an image nor a Dockerfile", path.display());
        let name = known.fill(file.image.as_ref().ok_or_else(|| Error::invalid(neither()))?);
        let options = spec.ca_file.iter().fold(PullOptions::new(), PullOptions::ca_file);
        return belljar_image::obtain(&host.store, &host.binary(spec)?, &name, &options).await;
    };
    let beside = |name: &str| reachable(&path.with_file_name("").join(known.fill(name)), &withheld);
    let mut plan = BuildSpec::new(beside(file.build.context.as_deref().unwrap_or("."))?);
    plan = plan.file(beside(dockerfile)?).sandbox(spec.clone()).on_progress(ticker());
    plan =
        file.build.args.iter().fold(plan, |plan, (name, value)| plan.arg(name, known.fill(value)));
    build(host, &with(plan, file.build.target.as_ref(), BuildSpec::target), withheld).await
}

async fn set_up(host: Host, name: String, commands: Vec<(&str, Vec<String>)>) -> Result<()> {
    // Its maker holds its lock.
    let sandbox = Sandbox::open(&host, &name)?.without_starting();
    let observer = Observer::new(ticker());
    for (key, words) in commands {
        observer.step(format!("running {key}"));
        let command = Command::new(&words[0]).args(&words[1..]);
        let ran = run_observed(&sandbox, key, command, &observer).await;
        ran.map_err(super::build::as_set_up_failure)?;
    }
    Ok(())
}

/// All that the sandbox would not see in its workspace.
fn withheld(workspace: &Path, spec: &SandboxSpec) -> Result<Withheld> {
    let (hidden, workspace) = (hidden_by(spec, workspace)?, workspace.to_owned());
    Ok(Arc::new(move |path, is_folder| !path.starts_with(&workspace) || hidden(path, is_folder)))
}

fn reachable(path: &Path, withheld: &Withheld) -> Result<PathBuf> {
    let real = path.canonicalize().map_err(|cause| Error::io("find", path, cause))?;
    if withheld(&real, real.is_dir()) || !(real.is_dir() || real.is_file()) {
        let message =
            format!("--devcontainer: {} is not in the workspace, or is hidden", real.display());
        return Err(Error::new(ErrorCode::PermissionDenied, message));
    }
    Ok(real)
}

impl Known<'_> {
    /// What it does not know stays, since it may be for a shell.
    fn fill(&self, mut text: &str) -> String {
        let mut filled = String::new();
        while let Some((before, rest)) = text.split_once("${")
            && let Some((name, rest)) = rest.split_once('}')
        {
            filled += before;
            filled += &self.value(name).unwrap_or_else(|| format!("${{{name}}}"));
            text = rest;
        }
        filled + text
    }

    fn value(&self, name: &str) -> Option<String> {
        let mut parts = name.splitn(3, ':');
        let (kind, variable, default) = (parts.next()?, parts.next(), parts.next());
        let value = match (kind, variable) {
            ("localWorkspaceFolder" | "containerWorkspaceFolder", None) => self.workspace.to_str(),
            ("localWorkspaceFolderBasename" | "containerWorkspaceFolderBasename", None) => {
                self.workspace.file_name()?.to_str()
            }
            ("localEnv" | "env", Some(name)) => {
                self.given.iter().find(|it| it.name == name).and_then(|it| it.value.as_deref())
            }
            ("containerEnv", Some(name)) => self.container.get(name).map(String::as_str),
            _ => return None,
        };
        Some(value.or(default).unwrap_or_default().to_owned())
    }
}

/// Shows the latest line of a slow step, until it is dropped.
fn ticker() -> impl Fn(Progress<'_>) + Send + Sync {
    let shown = Line;
    move |event| {
        let text = match event {
            Progress::Step(text) => text.into(),
            Progress::Output(bytes) => String::from_utf8_lossy(bytes),
        };
        if let Some(line) = text.split(['\r', '\n']).rfind(|line| !line.trim().is_empty()) {
            shown.show(&line.chars().take(70).collect::<String>());
        }
    }
}
