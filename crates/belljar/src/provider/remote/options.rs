//! The options of the remote providers, and what each provider can do.

use std::env;
use std::path::{Path, PathBuf};

use belljar_wire::network::Settings;
use belljar_wire::{Capability, Error, ErrorCode, Result};

use super::protocol::Start;
use crate::provider::Caller;
use crate::spec::{Mapping, PRIVATE_WORKSPACE};
use crate::store::Record;
use crate::units::Size;
use crate::{Provider, SandboxSpec};

const DOCKER_SOCKET: &str = "unix:///var/run/docker.sock";
const USUAL_VOLUME_BYTES: u64 = 10 << 30;
/// The options that only some providers take, with those providers.
const OWN_OPTIONS: [(&str, &[Provider]); 12] = {
    use Provider::{Command, Docker, Kubernetes, Ssh};
    [
        ("image", &[Docker, Kubernetes]),
        ("runtime", &[Docker, Kubernetes]),
        ("host", &[Docker, Ssh]),
        ("via", &[Command]),
        ("guest_binary", &[Docker, Ssh]),
        ("guest_image", &[Kubernetes]),
        ("kubeconfig", &[Kubernetes]),
        ("context", &[Kubernetes]),
        ("namespace", &[Kubernetes]),
        ("volume_size", &[Kubernetes]),
        ("pod_template", &[Kubernetes]),
        ("trust_network_policy", &[Kubernetes]),
    ]
};
/// What decides where a remote sandbox's files are.
const FIXED: [&str; 6] =
    ["workspace", "no_workspace", "overlay", "context", "namespace", "volume_size"];
/// What a Docker container is made with.
const FIXED_IN_DOCKER: [&str; 10] =
    ["host", "image", "runtime", "read", "write", "read_only", "network", "memory", "cpus", "pids"];

pub(in crate::provider) fn has(provider: Provider, capability: Capability) -> bool {
    use Capability::*;
    match capability {
        Exec | Processes | Pty | Files | Ports | Hide | Overlay | Checkpoints => true,
        CpuTime | AddressSpace | FileSize | OpenFiles => true,
        Isolation | NetworkOff | AllowHosts | Secrets | Memory | Cpus => {
            provider != Provider::Command
        }
        Pids => matches!(provider, Provider::Docker | Provider::Ssh),
        Mounts => provider == Provider::Docker,
        _ => false,
    }
}

pub(in crate::provider) fn check(spec: &SandboxSpec, caller: &Caller) -> Result<()> {
    let (provider, given) = (spec.chosen_provider(), spec.options()?);
    let flag = |name: &str| format!("--{}", name.replace('_', "-"));
    for (name, takers) in OWN_OPTIONS {
        let Some(value) = given.get(name) else { continue };
        if !takers.contains(&provider) {
            let message = format!("{} means nothing to the {provider} provider", flag(name));
            return Err(
                Error::invalid(message).with_hint(format!("it goes with --provider {}", takers[0]))
            );
        }
        let is_bad =
            |text: &str| text.trim().is_empty() || name != "via" && text.contains(char::is_control);
        if value.as_str().is_some_and(is_bad) {
            return Err(Error::invalid(format!("{} cannot be {value}", flag(name))));
        }
    }
    let required: &[&str] = match provider {
        Provider::Docker => &["image"],
        Provider::Kubernetes => &["image", "guest_image"],
        Provider::Ssh => &["host"],
        Provider::Command => &["via"],
        _ => return Ok(()),
    };
    if let Some(missing) = required.iter().find(|name| !given.contains_key(**name)) {
        return Err(Error::invalid(format!("the {provider} provider needs {}", flag(missing))));
    }
    let refuse = |capability, message: &str, hint: &str| {
        let error = Error::new(ErrorCode::FeatureNotSupported, message).with_hint(hint);
        Err(error.with_provider(provider.to_string()).with_capability(capability))
    };
    if provider == Provider::Kubernetes
        && !spec.shares_network()
        && spec.trust_network_policy != Some(true)
    {
        return refuse(
            Capability::NetworkOff,
            "only the cluster's network plugin can cut a kubernetes sandbox off from the network",
            "if it enforces NetworkPolicy, say --trust-network-policy; else --network host",
        );
    }
    let mounts = !spec.read.is_empty() || !spec.write.is_empty() || spec.is_read_only();
    if mounts && !spec.can_mount() {
        let message = "a docker daemon that is reached over TCP cannot mount this host's paths";
        return refuse(Capability::Mounts, message, "use --copy");
    }
    let is_container = matches!(provider, Provider::Docker | Provider::Kubernetes);
    if let Some(address) = spec.foreign_addresses().first().filter(|_| is_container) {
        let message = format!("a {provider} sandbox can be allowed names, but not {address}");
        return refuse(
            Capability::AllowHosts,
            &message,
            "give it a name, in /etc/hosts if need be",
        );
    }
    if spec.mounted_workspace().is_some() && !spec.hide.is_empty() {
        let message = "--hide cannot cover paths in a workspace that docker mounts";
        return refuse(Capability::Hide, message, "add --overlay");
    }
    if spec.workspace.is_some() && !spec.can_mount() && !spec.is_overlay() {
        let message =
            format!("the {provider} provider cannot work directly in a folder of this host");
        return refuse(Capability::Mounts, &message, "leave out --overlay=false");
    }
    crate::provider::native::hide::matcher(Path::new("/"), &spec.hide)?;
    spec.copy.iter().try_for_each(|copy| copy_destination(spec, caller, copy).map(drop))?;
    super::engine::check(spec)
}

pub(in crate::provider) fn copy_destination(
    spec: &SandboxSpec,
    caller: &Caller,
    copy: &Mapping,
) -> Result<PathBuf> {
    let place = spec.place_of(copy);
    let is_in_workspace = spec.workspace.as_ref().is_some_and(|it| place.starts_with(it));
    match (place.strip_prefix(PRIVATE_WORKSPACE), place.strip_prefix(&caller.home)) {
        (Ok(rest), _) if spec.workspace.is_none() => Ok(Path::new(".").join(rest)),
        (_, Ok(rest)) if !is_in_workspace => Ok(Path::new("~").join(rest)),
        _ => Err(Error::invalid(format!(
            "a remote sandbox has no room for a copy at {}",
            place.display()
        ))
        .with_hint("name a place in the home folder, as PATH:~/NAME")),
    }
}

impl SandboxSpec {
    /// The image of a `docker` or `kubernetes` sandbox.
    pub fn image(self, image: impl Into<String>) -> Self {
        Self { image: Some(image.into()), ..self }
    }

    /// The Docker runtime or the Kubernetes RuntimeClass, such as gVisor's.
    pub fn runtime(self, runtime: impl Into<String>) -> Self {
        Self { runtime: Some(runtime.into()), ..self }
    }

    /// The destination for `ssh`, or the address of the Docker daemon.
    pub fn host(self, host: impl Into<String>) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    /// Shell text, run on this host, whose stdin and stdout reach `belljar guest`.
    pub fn via(self, command: impl Into<String>) -> Self {
        Self { via: Some(command.into()), ..self }
    }

    /// The build of Belljar to send to an `ssh` host or a `docker` container.
    pub fn guest_binary(self, binary: impl Into<PathBuf>) -> Self {
        Self { guest_binary: Some(binary.into()), ..self }
    }

    /// The image from which a pod gets Belljar.
    pub fn guest_image(self, image: impl Into<String>) -> Self {
        Self { guest_image: Some(image.into()), ..self }
    }

    /// One more kubeconfig file, in place of those that `KUBECONFIG` names.
    pub fn kubeconfig(mut self, file: impl Into<PathBuf>) -> Self {
        self.kubeconfig.push(file.into());
        self
    }

    /// The kubeconfig context.
    pub fn context(self, context: impl Into<String>) -> Self {
        Self { context: Some(context.into()), ..self }
    }

    /// The Kubernetes namespace.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// The size of a pod's volume claim. With 0 it has none, and its files end with each stop.
    pub fn volume_size(self, bytes: u64) -> Self {
        Self { volume_size: Some(Size(bytes)), ..self }
    }

    /// A pod in YAML or JSON, to which Belljar adds its own settings.
    pub fn pod_template(self, file: impl Into<PathBuf>) -> Self {
        Self { pod_template: Some(file.into()), ..self }
    }

    /// Whether the cluster's network plugin is known to enforce NetworkPolicy.
    pub fn trust_network_policy(self, is_trusted: bool) -> Self {
        Self { trust_network_policy: Some(is_trusted), ..self }
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.chosen_provider().is_remote()
    }

    /// Whether an option says where sandboxes run, rather than what one of them is like.
    #[doc(hidden)]
    pub fn is_provider_option(name: &str) -> bool {
        name == "provider" || OWN_OPTIONS.iter().any(|(own, _)| *own == name)
    }

    /// The files that the remote options name.
    pub(crate) fn remote_files(&mut self) -> impl Iterator<Item = (&mut PathBuf, &'static str)> {
        let binary = self.guest_binary.iter_mut().map(|path| (path, "--guest-binary"));
        let template = self.pod_template.iter_mut().map(|path| (path, "--pod-template"));
        binary.chain(template).chain(self.kubeconfig.iter_mut().map(|path| (path, "--kubeconfig")))
    }

    /// Notes where the environment points now, so that the sandbox is found again from any other.
    pub(crate) fn with_remote_defaults(mut self) -> Result<Self> {
        if self.chosen_provider() == Provider::Docker && self.host.is_none() {
            let named = env::var("DOCKER_HOST").ok().filter(|host| !host.is_empty());
            self.host = Some(named.unwrap_or_else(|| DOCKER_SOCKET.to_owned()));
        }
        if self.is_remote() && !self.can_mount() && self.workspace.is_some() && !self.is_read_only()
        {
            self.overlay.get_or_insert(true);
        }
        super::engine::with_defaults(self)
    }

    /// Refuses an update that the far end could not follow.
    pub(crate) fn check_remote_update(&self, updated: &Self) -> Result<()> {
        let in_docker =
            FIXED_IN_DOCKER.iter().filter(|_| self.chosen_provider() == Provider::Docker);
        let mut fixed = FIXED.iter().chain(in_docker).filter(|_| self.is_remote());
        let (before, after) = (self.options()?, updated.options()?);
        fixed.find(|name| before.get(**name) != after.get(**name)).map_or(Ok(()), |name| {
            let (flag, provider) = (name.replace('_', "-"), self.chosen_provider());
            Err(Error::invalid(format!("--{flag} of a {provider} sandbox cannot be changed"))
                .with_hint("create another sandbox"))
        })
    }

    pub(super) fn mounted_workspace(&self) -> Option<&PathBuf> {
        self.workspace.as_ref().filter(|_| !self.is_overlay())
    }

    /// The size of a pod's claim.
    pub(super) fn volume_bytes(&self, is_temporary: bool) -> u64 {
        self.volume_size.map_or(if is_temporary { 0 } else { USUAL_VOLUME_BYTES }, |size| size.0)
    }

    pub(super) fn can_mount(&self) -> bool {
        self.chosen_provider() == Provider::Docker
            && self.host.as_ref().is_some_and(|host| host.starts_with("unix://"))
    }
}

impl Start {
    pub(super) fn of(name: &str, record: &Record, network: Settings) -> Self {
        let Record { spec, caller, .. } = record;
        let is_portable = |name: &str| {
            ["TERM", "LANG", "LANGUAGE", "TZ"].contains(&name) || name.starts_with("LC_")
        };
        let mut variables = caller.variables.clone();
        variables.retain(|name, _| is_portable(name));
        let spec = SandboxSpec {
            env: spec.env.clone(),
            network: spec.network,
            allow_host: network.hosts.iter().map(ToString::to_string).collect(),
            memory: spec.memory,
            cpus: spec.cpus,
            pids: spec.pids,
            idle_timeout: spec.idle_timeout,
            ttl: spec.ttl,
            log_size: spec.log_size,
            total_log_size: spec.total_log_size,
            finished_processes: spec.finished_processes,
            ..SandboxSpec::new()
        };
        let (name, git) = (name.to_owned(), caller.git.clone());
        Self { name, spec, variables, git, network, is_detached: !record.is_temporary }
    }
}
