//! Chooses a release's install command, and runs it unless it has succeeded before.

use std::ffi::OsStr;
use std::path::Path;

use belljar_sandbox::{Capture, Command, Event, Exec, Processes, Sandbox};
use belljar_wire::release::{Content, Item, Manifest};
use belljar_wire::{CommandSpec, Error, ErrorCode, OsText, Outcome, Result, State};
use serde::{Deserialize, Serialize};

use super::source::{Source, short_digest};

/// No worker can have this id.
const PROCESS_ID: &str = ".install";
/// Enough for the 4,000 characters that an error keeps of the end.
pub(super) const KEPT_OUTPUT: usize = 32 << 10;

const NPM_CI: &str = "npm ci --no-audit --no-fund --no-update-notifier";
const NPM_INSTALL: &str = "npm install --no-audit --no-fund --no-update-notifier";
const BY_LOCK_FILE: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun install --frozen-lockfile"),
    ("bun.lockb", "bun install --frozen-lockfile"),
    ("package-lock.json", NPM_CI),
    ("npm-shrinkwrap.json", NPM_CI),
];
const PIP: &str = "python3 -m venv .venv && \
    .venv/bin/pip install --disable-pip-version-check -r requirements.txt";
const MANIFESTS: &str = "package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml \
    pnpm-workspace.yaml .npmrc .yarnrc .yarnrc.yml deno.json deno.jsonc pyproject.toml setup.py \
    setup.cfg Pipfile pylock.toml environment.yml Cargo.toml go.mod go.sum Gemfile composer.json \
    pom.xml build.gradle build.gradle.kts mix.exs";
/// Lock files, and packages that are kept in the project.
const MANIFEST_ENDINGS: [&str; 5] = [".lock", ".lockb", ".lockfile", ".whl", ".tgz"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Install {
    /// Changes with the command and with the files that direct it.
    pub key: String,
    pub command: String,
    pub hosts: Vec<String>,
}

impl Install {
    pub fn choose(source: &Source, manifest: &Manifest) -> Option<Self> {
        let command = source.install.clone().unwrap_or_else(|| usual_command(manifest));
        if command.trim().is_empty() {
            return None;
        }
        let words =
            command.split(|symbol: char| symbol.is_whitespace() || ";&|'\"".contains(symbol));
        let scripts: Vec<_> = words
            .filter(|word| word.ends_with(".sh"))
            .map(|word| word.trim_start_matches("./"))
            .collect();
        let names: Vec<_> = MANIFESTS.split_whitespace().collect();
        let directs_it = |item: &&Item| {
            item.content != Content::Folder
                && (scripts.iter().any(|script| item.path == *script)
                    || is_manifest(&item.path, &names))
        };
        let inputs =
            Manifest { items: manifest.items.iter().filter(directs_it).cloned().collect() };
        let key = short_digest(&[command.as_bytes(), b"\0", &inputs.identity()].concat());
        Some(Self { key, command, hosts: source.install_hosts.clone() })
    }

    /// The install of a deployer that was killed may still be on its way out.
    pub async fn end_abandoned(sandbox: &Sandbox) -> Result<()> {
        match Processes::of(sandbox)?.kill(PROCESS_ID).await {
            Err(error) if error.code() != ErrorCode::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn run(&self, sandbox: &Sandbox, folder: &Path, program: &CommandSpec) -> Result<()> {
        let mut command = Command::shell(&self.command).current_dir(folder);
        command.spec.environment = program.environment.clone();
        command.spec.id = Some(PROCESS_ID.to_owned());
        let allowed = sandbox.grant_hosts(&self.hosts).await?;
        let (mut child, mut output) =
            (Exec::of(sandbox)?.start(command).await?, Capture::new(KEPT_OUTPUT));
        let outcome = loop {
            match child.next().await? {
                Event::Stdout(bytes) | Event::Stderr(bytes) => output.push(bytes),
                Event::Ended(outcome) => break outcome,
                _ => {}
            }
        };
        allowed.revoke().await?;
        if outcome.success() {
            return Ok(());
        }
        let message = format!("the install failed: its command {}", describe_end(&outcome));
        let output = String::from_utf8_lossy(&output.finish().0).into_owned();
        let error = Error::new(ErrorCode::InstallFailed, message).with_command(
            "install",
            outcome.exit_code,
            &output,
        );
        Err(match &outcome.denied_hosts[..] {
            [] => error,
            hosts => error.with_hint(format!(
                "it was denied a host: add --install-allow-host {}",
                hosts.join(" --install-allow-host ")
            )),
        })
    }
}

/// Where an install puts programs, to be searched before the sandbox's `PATH`.
pub(super) fn program_folders(checkout: &Path) -> Vec<OsText> {
    [".venv/bin", "node_modules/.bin"].map(|folder| OsText(checkout.join(folder).into())).into()
}

/// The rest of a sentence about a program, such as "exited with 1".
pub(super) fn describe_end(outcome: &Outcome) -> String {
    match (outcome.state, outcome.limit, outcome.exit_code, &outcome.signal) {
        (_, Some(limit), ..) => format!("reached its {limit} limit"),
        (State::Exited, _, Some(code), _) => format!("exited with {code}"),
        (State::Signaled, .., Some(signal)) => format!("was ended by {signal}"),
        (state, ..) => format!("ended as {state}"),
    }
}

fn usual_command(manifest: &Manifest) -> String {
    let has = |name: &str| manifest.items.iter().any(|item| item.path == name);
    let node = has("package.json").then(|| {
        let locked = BY_LOCK_FILE.iter().find(|(lock_file, _)| has(lock_file));
        locked.map_or(NPM_INSTALL, |(_, command)| command)
    });
    let python = has("requirements.txt").then_some(PIP);
    node.into_iter().chain(python).collect::<Vec<_>>().join(" && ")
}

fn is_manifest(path: &OsStr, names: &[&str]) -> bool {
    let path = path.to_string_lossy();
    let name = path.rsplit('/').next().unwrap_or_default();
    let lists_requirements = || path.contains("requirements") || name.starts_with("constraints");
    names.contains(&name)
        || MANIFEST_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (name.ends_with(".txt") || name.ends_with(".in")) && lists_requirements()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(install: Option<&str>, files: &[(&str, u8)]) -> Option<Install> {
        let item = |(path, version): &(&str, u8)| Item {
            path: path.into(),
            content: Content::File { digest: [*version; 32], size: 1, mode: 0o644, modified_ns: 0 },
        };
        let source = Source { install: install.map(str::to_owned), ..Source::new(".") };
        Install::choose(&source, &Manifest { items: files.iter().map(item).collect() })
    }

    #[test]
    fn the_usual_command_follows_the_lock_file() {
        let command = |files| choose(None, files).map(|install| install.command);
        assert_eq!(command(&[("main.py", 0), ("web/package.json", 0)]), None);
        assert_eq!(command(&[("package.json", 0), ("package-lock.json", 0)]).unwrap(), NPM_CI);
        let both = command(&[("package.json", 0), ("yarn.lock", 0), ("requirements.txt", 0)]);
        assert_eq!(both.unwrap(), format!("yarn install --frozen-lockfile && {PIP}"));
        assert!(choose(Some(" "), &[("package.json", 0)]).is_none());
    }

    #[test]
    fn only_the_files_that_direct_an_install_change_its_key() {
        let key = |file, version| choose(Some("sh ./set/up.sh"), &[(file, version)]).unwrap().key;
        for file in ["a/package.json", "uv.lock", "requirements/base.txt", "set/up.sh", "go.sum"] {
            assert_ne!(key(file, 1), key(file, 2), "{file}");
        }
        for file in ["server.js", "notes.txt", "other.sh"] {
            assert_eq!(key(file, 1), key(file, 2), "{file}");
        }
    }
}
