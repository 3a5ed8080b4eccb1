//! Decides on options by their names. One that has no rule here is refused.

use std::net::SocketAddr;
use std::path::Path;

use belljar::image::full_name;
use belljar::network::{AllowRule, Secret};
use belljar::options::{Access, Rule, with_provider_defaults};
use belljar::session::GitPlace;
use belljar::state::real_path;
use belljar::text::printable;
use belljar::{Error, ErrorCode, Guard, Options, Result, SandboxSpec};
use serde_json::{Value, json};

use super::limits::amount;
use super::{Policy, Rules, existing, items};

/// Marks a sandbox whose variables are for clients to see. Those of any other may be the operator's.
pub const SERVED_LABEL: &str = "belljar.served";
const LONGEST_QUOTE: usize = 200;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Some options as a client wrote them, before anything that they name is read.
    Request,
    /// All of a sandbox's options, as the library has resolved them.
    Whole,
}

/// Of a sandbox's option, or of a field of a session, a deploy or a port.
pub(super) fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "folder" => Rule::Path(Access::ReadByHost),
        "setup_allow_host" | "install_allow_host" => Rule::Hosts,
        "repo" | "github_api" | "allow_submodule" => Rule::GitServer,
        "token_env" => Rule::GitToken,
        "listen" => Rule::Listen,
        _ => SandboxSpec::declared(name)?.rule,
    })
}

impl Policy {
    pub fn judge_request(&self, options: &Options) -> Result<()> {
        self.rules.as_ref().map_or(Ok(()), |rules| rules.judge(options, Stage::Request))
    }

    /// For one field of a request.
    pub fn judge(&self, name: &str, value: impl serde::Serialize) -> Result<()> {
        let Some(rules) = &self.rules else { return Ok(()) };
        rules.judge(&Options::from_iter([(name.to_owned(), json!(value))]), Stage::Request)
    }

    /// For any spelling of an image's name.
    pub fn judge_image(&self, name: &str) -> Result<()> {
        self.judge("image", full_name(name)?)
    }

    pub fn judge_whole(&self, options: &Options) -> Result<()> {
        let Some(rules) = &self.rules else { return Ok(()) };
        rules.judge(options, Stage::Whole)?;
        rules.highest.require_all(options)
    }

    /// For a sandbox that anyone may have made.
    pub fn judge_sandbox(&self, rights: &Options) -> Result<()> {
        self.judge_whole(rights)?;
        self.require_served_variables(rights)
    }

    /// Files are no larger for the limits that their sandbox had.
    pub fn judge_checkpoint(&self, rights: Option<Options>) -> Result<()> {
        let Some(rules) = &self.rules else { return Ok(()) };
        let mut rights =
            rights.ok_or_else(|| denied("it does not record its sandbox's options"))?;
        rights.retain(|name, _| rule(name) != Some(Rule::Limit));
        rules.judge(&rights, Stage::Whole)?;
        self.require_served_variables(&rights)
    }

    /// Whether a change only lowers the limits that a sandbox has.
    pub fn only_lowers(rights: &Options, changes: &Options) -> bool {
        changes.keys().all(|name| rule(name) == Some(Rule::Limit))
            && Self::raised(rights, changes).is_none()
    }

    /// The first limit that a change raises.
    pub fn raised<'a>(rights: &Options, changes: &'a Options) -> Option<&'a str> {
        let raised = changes.iter().find(|(name, value)| {
            let present = rights.get(*name).and_then(amount).unwrap_or(f64::INFINITY);
            rule(name) == Some(Rule::Limit) && amount(value).is_none_or(|new| new > present)
        });
        raised.map(|(name, _)| name.as_str())
    }

    /// For a limit on what the server itself holds in memory.
    pub fn judge_buffer(&self, name: &str, bytes: u64) -> Result<u64> {
        let most = self.caps.json_body;
        match self.is_unrestricted() || bytes <= most.0 {
            true => Ok(bytes),
            false => Err(denied(format!("the server's policy needs {name} to be at most {most}"))),
        }
    }

    fn require_served_variables(&self, rights: &Options) -> Result<()> {
        let is_served = rights.get("label").is_some_and(|labels| labels[SERVED_LABEL] == "true");
        if self.is_unrestricted() || is_served || !rights.contains_key("env") {
            return Ok(());
        }
        Err(denied("it has variables that were not given through the server")
            .with_hint(format!("its operator can give it the label {SERVED_LABEL}=true")))
    }
}

impl Guard for Policy {
    fn admit(&self, options: &Options) -> Result<()> {
        self.judge_whole(options)
    }

    fn admit_checkpoint(&self, rights: Option<Options>) -> Result<()> {
        self.judge_checkpoint(rights)
    }
}

impl Rules {
    fn judge(&self, options: &Options, stage: Stage) -> Result<()> {
        for (name, value) in options.iter().filter(|(_, value)| !value.is_null()) {
            match rule(name) {
                None | Some(Rule::Never) => return Err(refusal(name, None)),
                Some(Rule::Limit) => self.highest.judge(name, value)?,
                Some(Rule::Variables) => self.judge_variables(value)?,
                Some(rule) => {
                    for item in items(value) {
                        if !self.permits(rule, name, item, options, stage)? {
                            return Err(refusal(name, Some(item)));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Only a variable without a value takes anything from the server.
    fn judge_variables(&self, table: &Value) -> Result<()> {
        let mut passed = table.as_object().into_iter().flatten().filter(|(_, it)| it.is_null());
        match passed.find(|(name, _)| !self.variables.contains(name)) {
            Some((name, _)) => Err(refusal("its own variable", Some(&json!(name)))),
            None => Ok(()),
        }
    }

    fn permits(
        &self,
        rule: Rule,
        name: &str,
        item: &Value,
        all: &Options,
        stage: Stage,
    ) -> Result<bool> {
        let text = item.as_str().or(item["host"].as_str()).unwrap_or_default();
        let is_in =
            |table: &Options, item| table.get(name).is_some_and(|it| items(it).contains(item));
        let wrong = |error: Error| error.context(name);
        Ok(match rule {
            Rule::Free => true,
            Rule::Workspace => {
                let is_set = |option| all.get(option) == Some(&Value::Bool(true));
                // A request may be an update of a sandbox that has one of these already.
                let only_reads =
                    stage == Stage::Request || is_set("overlay") || is_set("read_only");
                let access = if only_reads { Access::Read } else { Access::Write };
                self.folders.permits(Path::new(text), access)
            }
            Rule::Path(access) => {
                is_in(&self.defaults, item) || self.folders.permits(Path::new(text), access)
            }
            Rule::Hosts => {
                let rules = AllowRule::parse_all(&[text]).map_err(wrong)?;
                rules.iter().all(|rule| self.hosts.permits(&rule.host))
            }
            Rule::Secret => {
                let secret = Secret::parse(text).map_err(wrong)?;
                let is_readable = |file: &Path| {
                    stage == Stage::Whole && self.folders.is_given_secret(file)
                        || self.folders.permits(file, Access::ReadByHost)
                };
                self.hosts.lends(&secret)
                    || self.hosts.permits(&secret.rule)
                        && secret.file.as_deref().is_some_and(is_readable)
            }
            Rule::Choice | Rule::FileChoice => {
                let real = real_path(Path::new(text)).filter(|_| rule == Rule::FileChoice);
                let item =
                    &real.and_then(|real| real.to_str().map(Value::from)).unwrap_or(item.clone());
                is_in(&self.choices, item)
                    || is_in(&self.defaults, item)
                    || self.is_usual(name, item, all, stage)
                    || name == "image" && self.has_image(text)
            }
            Rule::GitServer => self.has_git_server(&GitPlace::of(text).map_err(wrong)?, text),
            Rule::GitToken => self.git_tokens.iter().any(|listed| listed == text),
            Rule::Listen => text.parse().is_ok_and(|wanted: SocketAddr| {
                let has_port = |port: Option<u16>| port.is_none_or(|port| port == wanted.port());
                self.listen.iter().any(|(address, port)| *address == wanted.ip() && has_port(*port))
            }),
            Rule::Never | Rule::Limit | Rule::Variables => false,
        })
    }

    /// Whether a sandbox would have this value had nobody named one.
    fn is_usual(&self, name: &str, item: &Value, all: &Options, stage: Stage) -> bool {
        match name {
            "network" => item == "off",
            "provider" => {
                let is_chosen = self.choices.contains_key(name) || self.defaults.contains_key(name);
                item == "native" && !is_chosen
            }
            _ if stage == Stage::Request => false,
            _ => {
                let mut others = all.clone();
                let is_context =
                    |other: &str| ["provider", "kubeconfig", "context"].contains(&other);
                others.retain(|other, _| other != name && is_context(other));
                let usual = SandboxSpec::from_options(others)
                    .and_then(|spec| with_provider_defaults(spec)?.options());
                usual.is_ok_and(|usual| usual.get(name).is_some_and(|it| items(it).contains(item)))
            }
        }
    }

    fn has_image(&self, full: &str) -> bool {
        let tables = [&self.choices, &self.defaults].into_iter();
        let listed = tables.filter_map(|table| table.get("image")).flat_map(items);
        listed.filter_map(|name| full_name(name.as_str()?).ok()).any(|name| name == full)
    }

    /// A local repository brings its neighbours along, as submodules.
    fn has_git_server(&self, wanted: &GitPlace, text: &str) -> bool {
        self.git_servers.iter().any(|listed| match (listed, wanted) {
            (GitPlace::Local(folder), GitPlace::Local(repository)) => {
                // As a submodule's, a bare word is a host.
                text.contains('/') && repository.parent().is_some_and(|it| it.starts_with(folder))
            }
            _ => listed == wanted,
        })
    }
}

/// Spells each choice as the library does.
pub(super) fn read_choices(written: Options, folder: &Path) -> Result<Options> {
    let mut choices = Options::new();
    for (key, values) in written {
        let name = key.replace('-', "_");
        let spell = |value: &Value| match (rule(&name), value.as_str()) {
            (Some(Rule::FileChoice), Some(path)) => {
                Ok(json!(existing(Path::new(path), folder)?.to_string_lossy()))
            }
            (Some(Rule::Choice | Rule::FileChoice), _) => {
                let spec =
                    SandboxSpec::from_options(Options::from_iter([(key.clone(), value.clone())]));
                Ok(spec?.options()?.shift_remove(&name).unwrap_or_default())
            }
            _ => Err(Error::invalid(format!("{key:?} is not an option that has choices"))),
        };
        let spelt = items(&values).iter().map(spell).collect::<Result<_>>()?;
        choices.insert(name, Value::Array(spelt));
    }
    Ok(choices)
}

fn refusal(name: &str, item: Option<&Value>) -> Error {
    let item = item.map(|item| item.get("host").unwrap_or(item).to_string()).unwrap_or_default();
    let quoted: String = printable(&item).chars().take(LONGEST_QUOTE).collect();
    denied(format!("the server's policy does not allow {name} {quoted}").trim_end())
        .with_hint("its operator chooses what is allowed, with --policy")
}

fn denied(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::PermissionDenied, message)
}
