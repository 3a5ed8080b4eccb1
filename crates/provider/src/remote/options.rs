//! The options of the remote providers, and what each provider can do.

use std::path::{Path, PathBuf};

use belljar_spec::{Caller, Declaration, Mapping, PRIVATE_WORKSPACE, Provider, SandboxSpec};
use belljar_wire::{Capability, Error, ErrorCode, Result};

pub(crate) fn check(spec: &SandboxSpec, caller: &Caller) -> Result<()> {
    let (provider, given) = (spec.chosen_provider(), spec.options()?);
    let flag = |name: &str| format!("--{}", name.replace('_', "-"));
    for (name, value) in given
        .iter()
        .filter(|(name, _)| SandboxSpec::declared(name).is_some_and(Declaration::is_of_provider))
    {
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
    crate::native::hide::matcher(Path::new("/"), &spec.hide)?;
    spec.copy.iter().try_for_each(|copy| copy_destination(spec, caller, copy).map(drop))?;
    super::engine::check(spec)
}

pub(crate) fn copy_destination(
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

/// Notes where the environment points now, so that the sandbox is found again from any other.
pub fn with_defaults(spec: SandboxSpec) -> Result<SandboxSpec> {
    let mut spec = super::engine::with_defaults(spec)?;
    if spec.is_remote() && !spec.can_mount() && spec.workspace.is_some() && !spec.is_read_only() {
        spec.overlay.get_or_insert(true);
    }
    Ok(spec)
}
