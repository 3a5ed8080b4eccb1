//! Which GitHub a repository is on, found as `gh` finds it.

use std::process::Stdio;

use tokio::process::Command;

use crate::session::remote::{Access, Repository};

const PUBLIC_HOST: &str = "github.com";
const TENANTS: &str = ".ghe.com";

/// The repository's address after the user's `insteadOf` rules.
pub async fn rewritten(access: &Access) -> Repository {
    let own = &access.repository;
    let ask = access.users_git().args(["ls-remote", "--get-url", "--", own.as_str()]);
    let url = ask.text().await.and_then(|url| Repository::parse(&url));
    url.ok().filter(|it| it.url().is_some()).unwrap_or_else(|| own.clone())
}

/// The origin of its web pages.
pub async fn site(repository: &Repository) -> Option<String> {
    let (scheme, host) = (repository.url()?.scheme(), repository.host()?);
    if scheme.starts_with("http") && canonical(&host) == host {
        return repository.web_origin();
    }
    let is_alias = scheme == "ssh" && !is_hosted(&host);
    let real = if is_alias { behind_alias(&host).await } else { None };
    Some(format!("https://{}", canonical(&real.unwrap_or(host))))
}

pub fn api(site: &str) -> String {
    match site.strip_prefix("https://").filter(|host| is_hosted(host)) {
        Some(host) => format!("https://api.{host}"),
        None => format!("{site}/api/v3"),
    }
}

fn is_hosted(host: &str) -> bool {
    canonical(host) == PUBLIC_HOST || host.ends_with(TENANTS)
}

/// Without a prefix such as `ssh.` or `www.`, on the sites that GitHub runs.
fn canonical(host: &str) -> &str {
    let labels = if host.ends_with(TENANTS) { 3 } else { 2 };
    let site = host.rmatch_indices('.').nth(labels - 1).map_or(host, |(dot, _)| &host[dot + 1..]);
    if site == PUBLIC_HOST || site.ends_with(TENANTS) { site } else { host }
}

/// The `HostName` in the user's SSH configuration. Nothing is contacted.
async fn behind_alias(alias: &str) -> Option<String> {
    let mut ssh = Command::new("ssh");
    let output = ssh.args(["-G", "--", alias]).stdin(Stdio::null()).output().await.ok()?;
    let settings = String::from_utf8_lossy(&output.stdout);
    settings.lines().find_map(|line| line.strip_prefix("hostname ")).map(str::to_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_github_has_its_api() {
        for (host, expected) in [
            ("github.com", "https://api.github.com"),
            ("ssh.github.com", "https://api.github.com"),
            ("acme.ghe.com", "https://api.acme.ghe.com"),
            ("ssh.acme.ghe.com", "https://api.acme.ghe.com"),
            ("git.example.com", "https://git.example.com/api/v3"),
            ("github.com.example.com", "https://github.com.example.com/api/v3"),
        ] {
            assert_eq!(api(&format!("https://{}", canonical(host))), expected);
        }
    }
}
