//! The `docker` provider: one container for each sandbox, and an exec for each link.

mod config;
mod context;
mod exec;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use belljar_base::blocking;
use belljar_base::progress::Line;
use belljar_spec::{PRIVATE_WORKSPACE, SandboxSpec};
use belljar_wire::{Error, ErrorCode, Result};
use bollard::errors::Error as DockerError;
use bollard::models::{ContainerState, ImageInspect, SystemInfo, SystemInfoCgroupVersionEnum};
use bollard::query_parameters::{
    CreateContainerOptions, CreateImageOptions, ListContainersOptions, RemoveContainerOptions,
    UploadToContainerOptions,
};
use bollard::{Docker, body_full};
use futures_util::StreamExt;

pub(super) use self::context::daemon;
use super::pipe::Pipe;
use super::{Engine, LABELS, Life, Need};
use crate::remote::bundle::{self, Bundle};
use crate::remote::protocol::{CONTAINER_BUNDLE, CONTAINER_HOME, CONTAINER_STATE};
use crate::remote::unavailable;

pub(super) struct Container<'a> {
    docker: Docker,
    engine: &'a Engine,
}

pub(super) fn check(spec: &SandboxSpec) -> Result<()> {
    let host = spec.host.as_deref().unwrap_or_default();
    if !["unix:///", "tcp://"].iter().any(|scheme| host.starts_with(scheme)) {
        return Err(Error::invalid(format!("the docker provider cannot reach {host}")).with_hint(
            "use unix:///PATH or tcp://HOST:PORT in --host, DOCKER_HOST or the context",
        ));
    }
    let image = spec.image.as_deref().unwrap_or_default();
    let is_plain = |symbol: char| symbol.is_ascii_alphanumeric() || "._-/:@[]".contains(symbol);
    match image.chars().all(is_plain)
        && !image.split('/').any(|part| matches!(part, "" | "." | ".."))
    {
        true => Ok(()),
        false => Err(Error::invalid(format!("--image {image:?} is not the name of an image"))),
    }
}

fn has_status(error: &DockerError, statuses: &[u16]) -> bool {
    matches!(error, DockerError::DockerResponseServerError { status_code, .. } if statuses.contains(status_code))
}

/// Takes an answer with one of these statuses for nothing.
fn unless<T>(statuses: &[u16], result: Result<T, DockerError>) -> Result<Option<T>, DockerError> {
    match result {
        Err(error) if has_status(&error, statuses) => Ok(None),
        result => result.map(Some),
    }
}

fn failed(operation: &str) -> impl Fn(DockerError) -> Error {
    move |error| {
        let cause = match &error {
            DockerError::DockerResponseServerError { message, .. } => message.clone(),
            other => super::root_cause(other),
        };
        unavailable(format!("cannot {operation}: {cause}"))
    }
}

impl<'a> Container<'a> {
    pub async fn of(engine: &'a Engine) -> Result<Self> {
        let host = engine.spec.host.as_deref().unwrap_or_default();
        let reach = async { Docker::connect_with_host(host)?.negotiate_version().await };
        let docker = reach.await.map_err(|error| {
            failed(&format!("reach the docker daemon at {host}"))(error)
                .with_hint("start it, or name its socket in DOCKER_HOST or --host")
        })?;
        Ok(Self { docker, engine })
    }

    /// Pulls the image if the daemon lacks it.
    pub async fn fetch_image(&self) -> Result<ImageInspect> {
        let image = self.engine.spec.image.as_deref().unwrap_or_default();
        let inspect = async || {
            unless(&[404], self.docker.inspect_image(image).await).map_err(failed("find the image"))
        };
        if let Some(found) = inspect().await? {
            return Ok(found);
        }
        self.pull(image).await.map_err(|error| {
            failed(&format!("pull {image}"))(error)
                .with_hint("if it is private, run `docker pull` first")
        })?;
        inspect()
            .await?
            .ok_or_else(|| Error::new(ErrorCode::NotFound, format!("there is no image {image}")))
    }

    pub async fn open(&self, need: Need) -> Result<Option<Pipe>> {
        let state = self.state().await?;
        if state.as_ref().and_then(|state| state.running) != Some(true) {
            if need == Need::IfUp {
                return Ok(None);
            }
            self.start(self.engine.bundle()?, state.is_none()).await?;
        }
        self.exec().await.map(Some)
    }

    pub async fn life(&self) -> Result<Life> {
        let cause = match self.state().await? {
            None => "its container was removed".to_owned(),
            Some(ContainerState { running: Some(true), .. }) => return Ok(Life::Running),
            Some(ContainerState { exit_code: Some(code @ 1..), oom_killed, .. }) => {
                let why = if oom_killed == Some(true) { ", short of memory" } else { "" };
                format!("its container ended with status {code}{why}")
            }
            Some(_) => return Ok(Life::Ended(None)),
        };
        Ok(Life::Ended(Some(cause)))
    }

    pub async fn labelled(&self, installation: &str) -> Result<BTreeSet<String>> {
        let [sandbox, owner] = LABELS;
        let filters = Some([("label".to_owned(), vec![format!("{owner}={installation}")])].into());
        let options = ListContainersOptions { all: true, filters, ..Default::default() };
        let listed = self.docker.list_containers(Some(options)).await;
        let listed = listed.map_err(failed("list the containers"))?;
        Ok(listed.into_iter().filter_map(|container| container.labels?.remove(sandbox)).collect())
    }

    /// Nothing, if there is no container.
    async fn state(&self) -> Result<Option<ContainerState>> {
        let found = unless(&[404], self.docker.inspect_container(&self.engine.id, None).await);
        // Podman has a state of its own for a container that it has yet to tidy up.
        if let Err(DockerError::JsonDataError { message, .. }) = &found
            && message.contains("`stopped`")
        {
            return Ok(Some(ContainerState::default()));
        }
        Ok(found.map_err(failed("find the container"))?.map(|it| it.state.unwrap_or_default()))
    }

    pub async fn halt(&self) -> Result<()> {
        let id = &self.engine.id;
        let killed = unless(&[404, 409], self.docker.kill_container(id, None).await);
        // Some versions of Podman answer 500 for a container that has stopped.
        if killed.is_err() && self.life().await.is_ok_and(|life| life != Life::Running) {
            return Ok(());
        }
        if killed.map_err(failed("stop the container"))?.is_some() {
            // The error is that of any status but 0.
            let _ = self.docker.wait_container(id, None).next().await;
        }
        Ok(())
    }

    pub async fn remove(&self) -> Result<()> {
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        let removed = self.docker.remove_container(&self.engine.id, Some(options)).await;
        unless(&[404], removed).map(drop).map_err(failed("remove the container"))
    }

    async fn pull(&self, image: &str) -> Result<(), DockerError> {
        // Without a tag, the daemon would pull every one.
        let has_tag = image.rsplit('/').next().is_some_and(|name| name.contains([':', '@']));
        let name = if has_tag { image.to_owned() } else { format!("{image}:latest") };
        let options = CreateImageOptions { from_image: Some(name), ..Default::default() };
        let (mut steps, mut layers) =
            (self.docker.create_image(Some(options), None, None), BTreeMap::new());
        let line = Line;
        while let Some(step) = steps.next().await.transpose()? {
            let counted = step.progress_detail.and_then(|detail| detail.current.zip(detail.total));
            if let Some((id, counts)) =
                step.id.zip(counted).filter(|_| step.status.as_deref() == Some("Downloading"))
            {
                layers.insert(id, counts);
            }
            let (done, all) =
                layers.values().fold((0, 0), |(done, all), (more, of)| (done + more, all + of));
            line.show(&format!("pulling {image}: {} of {} MiB", done >> 20, all >> 20));
        }
        Ok(())
    }

    async fn describe_daemon(&self) -> Result<SystemInfo, DockerError> {
        let mut daemon = self.docker.info().await?;
        // Podman looks for this among the files of cgroup v1 alone. On v2 its runtime refuses to
        // start a container whose limit it cannot set.
        if self.engine.spec.cpus.is_some()
            && daemon.cgroup_version == Some(SystemInfoCgroupVersionEnum::_2)
        {
            let parts = self.docker.version().await?.components.unwrap_or_default();
            if parts.iter().any(|part| part.name == "Podman Engine") {
                daemon.cpu_cfs_quota = None;
            }
        }
        Ok(daemon)
    }

    async fn start(&self, bundle: Bundle, is_new: bool) -> Result<()> {
        let id = &self.engine.id;
        let mounts = config::mounts(self.engine)?;
        let daemon = self.describe_daemon().await.map_err(failed("ask the docker daemon"))?;
        let user = config::user(&self.engine.spec, &daemon);
        if is_new {
            config::check_limits(&self.engine.spec, &daemon)?;
            config::check_owners(&mounts, &daemon)?;
            let architecture = self.fetch_image().await?.architecture.unwrap_or_default();
            bundle.check_runs_on(&architecture, "the image")?;
            let options = CreateContainerOptions { name: Some(id.clone()), ..Default::default() };
            let labels = self.engine.labels().await?;
            let body = config::container(self.engine, &daemon, labels, mounts)?;
            let made = self.docker.create_container(Some(options), body).await;
            unless(&[409], made).map_err(failed("create the container"))?;
        }
        // At every start, so that the guest is of this version.
        let is_mounted = self.engine.spec.mounted_workspace().is_some();
        let files = blocking(move || pack(&bundle, user, is_mounted)).await?;
        let options = UploadToContainerOptions { path: "/".to_owned(), ..Default::default() };
        let sent =
            self.docker.upload_to_container(id, Some(options), body_full(files.into())).await;
        sent.map_err(failed("put Belljar in the container"))?;
        unless(&[304], self.docker.start_container(id, None).await)
            .map(drop)
            .map_err(failed("start the container"))
    }
}

/// Belljar, and the folders that the sandbox's user could not make.
fn pack(bundle: &Bundle, user: (u32, u32), is_mounted: bool) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    let state = format!("{CONTAINER_STATE}/state");
    let own =
        [(state.as_str(), 0o700, user), (CONTAINER_HOME, 0o700, user), ("/tmp", 0o1777, (0, 0))];
    let workspace = (!is_mounted).then_some((PRIVATE_WORKSPACE, 0o755, user));
    let failed = |cause| Error::os("pack Belljar", cause);
    for (folder, mode, owner) in own.into_iter().chain(workspace) {
        let mut header = bundle::header(tar::EntryType::Directory, mode, owner);
        archive.append_data(&mut header, &folder[1..], std::io::empty()).map_err(failed)?;
    }
    bundle.pack(&mut archive, Path::new(&CONTAINER_BUNDLE[1..]))?;
    archive.into_inner().map_err(failed)
}
