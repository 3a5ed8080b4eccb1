//! What a remote sandbox's options amount to.

use std::path::PathBuf;

use belljar_wire::{Error, Result};

use super::declaration::Place;
use crate::{Provider, SandboxSpec};

const USUAL_VOLUME_BYTES: u64 = 10 << 30;

/// What decides where a remote sandbox's files are.
const FIXED: [&str; 6] =
    ["workspace", "no_workspace", "overlay", "context", "namespace", "volume_size"];

/// What a Docker container is made with.
const FIXED_IN_DOCKER: [&str; 10] =
    ["host", "image", "runtime", "read", "write", "read_only", "network", "memory", "cpus", "pids"];

impl SandboxSpec {
    pub fn is_remote(&self) -> bool {
        self.chosen_provider().is_remote()
    }

    /// The files that the remote options name.
    pub fn remote_files(&mut self) -> impl Iterator<Item = (&mut PathBuf, &'static str)> {
        let binary = self.guest_binary.iter_mut().map(|path| (path, "--guest-binary"));
        let template = self.pod_template.iter_mut().map(|path| (path, "--pod-template"));
        binary.chain(template).chain(self.kubeconfig.iter_mut().map(|path| (path, "--kubeconfig")))
    }

    /// Refuses an update that the far end, or the root folder, could not follow.
    pub fn check_remote_update(&self, updated: &Self) -> Result<()> {
        let in_docker =
            FIXED_IN_DOCKER.iter().filter(|_| self.chosen_provider() == Provider::Docker);
        let fixed = FIXED.iter().chain(in_docker).filter(|_| self.is_remote());
        let mut fixed = fixed.chain(["image", "devcontainer"].iter().filter(|_| !self.is_remote()));
        let (before, after) = (self.options()?, updated.options()?);
        fixed.find(|name| before.get(**name) != after.get(**name)).map_or(Ok(()), |name| {
            let (flag, provider) = (name.replace('_', "-"), self.chosen_provider());
            Err(Error::invalid(format!("--{flag} of a {provider} sandbox cannot be changed"))
                .with_hint("create another sandbox"))
        })
    }

    pub fn mounted_workspace(&self) -> Option<&PathBuf> {
        self.workspace.as_ref().filter(|_| !self.is_overlay())
    }

    /// The host folder that a container's programs change directly.
    pub fn workspace_in_container(&self) -> Option<&PathBuf> {
        self.mounted_workspace()
            .filter(|_| self.chosen_provider() == Provider::Docker && !self.is_read_only())
    }

    /// The size of a pod's claim.
    pub fn volume_bytes(&self, is_temporary: bool) -> u64 {
        self.volume_size.map_or(if is_temporary { 0 } else { USUAL_VOLUME_BYTES }, |size| size.0)
    }

    pub fn can_mount(&self) -> bool {
        self.chosen_provider() == Provider::Docker
            && self.host.as_ref().is_some_and(|host| host.starts_with("unix://"))
    }

    /// The options that the far end carries out.
    pub fn for_far_end(&self) -> Result<Self> {
        self.only(|option| option.place == Place::Sent)
    }
}
