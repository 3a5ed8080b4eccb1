//! Finds the cluster.

use std::net::IpAddr;
use std::path::PathBuf;

use belljar_spec::{Caller, SandboxSpec};
use belljar_wire::{Error, Result};
use hyper_util::client::proxy::matcher::Matcher;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::remote::engine::root_cause;
use crate::remote::unavailable;

/// With no kubeconfig, Belljar is taken to run in the cluster.
pub(in crate::remote::engine) fn with_defaults(mut spec: SandboxSpec) -> Result<SandboxSpec> {
    if spec.kubeconfig.is_empty() {
        let named = std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
        let usual = || vec![Caller::current().home.join(".kube/config")];
        let files: Vec<PathBuf> =
            named.map_or_else(usual, |paths| std::env::split_paths(&paths).collect());
        spec.kubeconfig = files.iter().filter_map(|file| file.canonicalize().ok()).collect();
    }
    if let Some(kubeconfig) = read_kubeconfig(&spec)? {
        spec.context = spec.context.or(kubeconfig.current_context);
        let context =
            kubeconfig.contexts.into_iter().find(|it| Some(&it.name) == spec.context.as_ref());
        let namespace = context.and_then(|it| it.context?.namespace);
        spec.namespace.get_or_insert(namespace.unwrap_or_else(|| "default".to_owned()));
    }
    Ok(spec)
}

pub(super) fn read_kubeconfig(spec: &SandboxSpec) -> Result<Option<Kubeconfig>> {
    spec.kubeconfig.iter().try_fold(None, |earlier: Option<Kubeconfig>, file| {
        let merged = Kubeconfig::read_from(file).and_then(|mut next| {
            // `kubectl` writes an empty one, and passes over it.
            next.current_context.take_if(|name| name.is_empty());
            earlier.unwrap_or_default().merge(next)
        });
        // The parser's own message quotes the file, which holds credentials.
        let wrong = |error| {
            let cause = root_cause(&error);
            Error::invalid(format!(
                "cannot read {}: {}",
                file.display(),
                cause.lines().next().unwrap_or_default()
            ))
        };
        merged.map(Some).map_err(wrong)
    })
}

pub(super) async fn load(spec: &SandboxSpec, kubeconfig: Option<Kubeconfig>) -> Result<Config> {
    let mut config = match kubeconfig {
        Some(kubeconfig) => {
            let named_proxy = named_proxy(&kubeconfig, spec);
            let options = KubeConfigOptions { context: spec.context.clone(), ..Default::default() };
            let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
            let wrong = |error| Error::invalid(format!("cannot use the kubeconfig: {error}"));
            choose_proxy(config.map_err(wrong)?, named_proxy)?
        }
        None => Config::incluster().map_err(|_| {
            unavailable("there is no kubeconfig, and this is not a pod")
                .with_hint("set KUBECONFIG or --kubeconfig")
        })?,
    };
    if let Some(namespace) = &spec.namespace {
        config.default_namespace.clone_from(namespace);
    }
    Ok(config)
}

fn named_proxy(kubeconfig: &Kubeconfig, spec: &SandboxSpec) -> Option<String> {
    let context = kubeconfig.contexts.iter().find(|it| Some(&it.name) == spec.context.as_ref())?;
    let name = &context.context.as_ref()?.cluster;
    let cluster = kubeconfig.clusters.iter().find(|it| it.name == *name)?.cluster.as_ref()?;
    cluster.proxy_url.clone().filter(|url| !url.is_empty())
}

/// As `kubectl` does: `proxy-url` always applies, and `HTTPS_PROXY` never to this machine.
fn choose_proxy(mut config: Config, named: Option<String>) -> Result<Config> {
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|it: IpAddr| it.is_loopback());
    let inherited = config.proxy_url.take().filter(|_| !is_local).map(|url| url.to_string());
    // To `kube`, a name in `NO_PROXY` does not stand for the names under it.
    let exempt = std::env::var("NO_PROXY").or_else(|_| std::env::var("no_proxy"));
    let inherited = inherited.filter(|_| !exempt.is_ok_and(|list| is_among(&config, &list)));
    let Some(proxy) = named.or(inherited) else { return Ok(config) };
    // Its address may hold a password, so no error repeats it.
    let wrong = || Error::invalid("the cluster's proxy must be an http, https or socks5 URL");
    let proxy = match proxy.split_once("://") {
        None => format!("http://{proxy}"),
        Some(("http" | "https" | "socks5" | "socks5h", _)) => proxy,
        Some(_) => return Err(wrong()),
    };
    if proxy.starts_with("socks") && proxy.contains('@') {
        return Err(Error::invalid("the cluster's proxy cannot be a socks5 URL with a user"));
    }
    config.proxy_url = Some(proxy.parse().map_err(|_| wrong())?);
    Ok(config)
}

fn is_among(cluster: &Config, no_proxy: &str) -> bool {
    Matcher::builder().all("proxy").no(no_proxy).build().intercept(&cluster.cluster_url).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_in_no_proxy_stands_for_the_names_under_it() {
        let cluster = Config::new("https://api.corp.example:6443".parse().unwrap());
        assert!(is_among(&cluster, "other.example,corp.example"));
        assert!(!is_among(&cluster, "other.example,orp.example"));
    }
}
