//! From a client's options to those that a sandbox is made or changed with.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};

use belljar::state::HeldFolder;
use belljar::{Error, ErrorCode, Options, Result, SandboxSpec};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::Value;

use super::Server;
use crate::failure::{Answer, Failure};
use crate::locked;
use crate::policy::{Policy, SERVED_LABEL};

/// Merging two lists compares each item with every other.
const LONGEST_LIST: usize = 1000;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Wanted {
    #[serde(default)]
    options: SandboxOptions,
    /// Secrets by value, under `NAME@HOST[:PORT]`. Inside, the variable NAME is a placeholder.
    #[serde(default)]
    secrets: BTreeMap<String, String>,
}

#[derive(Clone, Default, Deserialize)]
struct SandboxOptions(Options);

/// Whose the variables in the options are.
#[derive(Clone, Copy, PartialEq)]
pub enum Variables {
    OfSandbox,
    OfRelease,
}

/// The names of the sandboxes that are being made, once for each request.
#[derive(Default)]
pub struct Reserved(Mutex<Vec<String>>);

/// Keeps a sandbox's place under the cap, and its secrets, until it has been made or has failed.
pub struct Making {
    server: Arc<Server>,
    name: String,
    pub is_new: bool,
    is_reserved: bool,
    secrets: Option<HeldFolder>,
}

impl Wanted {
    /// Its options, if they only lower the limits of a sandbox with these rights.
    pub fn lowering(&self, rights: &Options) -> Option<SandboxSpec> {
        let asked = SandboxSpec::from_options(self.options.0.clone()).ok()?;
        let lowers = self.secrets.is_empty() && Policy::only_lowers(rights, &asked.options().ok()?);
        lowers.then_some(asked)
    }
}

impl SandboxOptions {
    fn check_lengths(&self) -> Result<()> {
        let is_long = |value: &Value| value.as_array().is_some_and(|it| it.len() > LONGEST_LIST);
        if !self.0.values().any(is_long) {
            return Ok(());
        }
        let message = format!("a list in options has more than {LONGEST_LIST} items");
        Err(Error::new(ErrorCode::LimitExceeded, message))
    }
}

impl JsonSchema for SandboxOptions {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "SandboxOptions".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = SandboxSpec::json_schema(generator).to_value();
        schema["description"] = "The sandbox options of `belljar create`. Host paths are the \
            server's. A variable whose value is null gets the server's."
            .into();
        schema["additionalProperties"] = false.into();
        let options = &mut schema["properties"];
        options["workspace"]["description"] =
            "A host folder to work in. Without one the workspace is private.".into();
        for option in options.as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
            option.as_object_mut().map(|option| option.shift_remove("default"));
        }
        schema.try_into().unwrap_or_default()
    }
}

impl Server {
    /// For a request that gets or creates the sandbox `name`.
    pub async fn prepare(
        self: &Arc<Self>,
        name: &str,
        wanted: Wanted,
        variables: Variables,
    ) -> Answer<(SandboxSpec, Making)> {
        match self.served(name) {
            Ok(_) => self.prepare_as(name, wanted, variables, false).await,
            Err(error) if error.code() == ErrorCode::NotFound => {
                let (spec, making) = self.prepare_as(name, wanted, variables, true).await?;
                Ok((private_by_default(spec)?, making))
            }
            Err(error) => Err(error.into()),
        }
    }

    pub async fn prepare_as(
        self: &Arc<Self>,
        name: &str,
        Wanted { options, secrets }: Wanted,
        variables: Variables,
        is_new: bool,
    ) -> Answer<(SandboxSpec, Making)> {
        options.check_lengths()?;
        let asked =
            SandboxSpec::from_options(options.0).map_err(|error| error.context("options"))?;
        self.policy.judge_request(&asked.options()?)?;
        self.keep_scope_to_its_limits(name, &asked.options()?, is_new)?;
        let mut making = Making {
            server: self.clone(),
            name: name.to_owned(),
            is_new,
            is_reserved: false,
            secrets: None,
        };
        if is_new {
            making.reserve()?;
        }
        let mut spec;
        (spec, making.secrets) = self.keep_secrets(name, &secrets, asked).await?;
        if is_new {
            spec = self.tools.seal_files(self.policy.complete(&spec)?)?;
        }
        if let Some(disk) = spec.options()?.get("disk").and_then(Value::as_u64) {
            self.rations.make_room(disk).await?;
        }
        let has_variables =
            variables == Variables::OfSandbox && spec.options()?.contains_key("env");
        if has_variables && !self.policy.is_unrestricted() {
            spec = spec.label(SERVED_LABEL, "true");
        }
        if is_new && spec.options()?.contains_key("workspace") && !self.policy.is_unrestricted() {
            spec = spec.confined();
        }
        Ok((spec, making))
    }

    /// A token for some sandboxes can raise no limit, not even by making its sandbox anew.
    fn keep_scope_to_its_limits(&self, name: &str, asked: &Options, is_new: bool) -> Result<()> {
        if self.scope.sandboxes.is_empty() {
            return Ok(());
        }
        let present = if is_new {
            let defaults = self.policy.complete(&SandboxSpec::new())?;
            self.policy.fallback_limits().overlaid_with(&defaults)?.options()?
        } else {
            self.unguarded.open(name)?.rights()?
        };
        let Some(limit) = Policy::raised(&present, asked) else { return Ok(()) };
        let message = format!("the token is only for some sandboxes, and cannot raise {limit}");
        Err(Error::new(ErrorCode::PermissionDenied, message))
    }

    /// A policy lets a checkpoint be forked only if clients may see the variables that it passes on.
    pub fn for_fork(&self, checkpoint: &str, spec: SandboxSpec) -> Result<SandboxSpec> {
        let rights = self.belljar.checkpoint_rights(checkpoint)?.unwrap_or_default();
        let is_served = rights.contains_key("env") && !self.policy.is_unrestricted();
        let is_confined = rights.contains_key("workspace") && !self.policy.is_unrestricted();
        let spec = if is_confined { spec.confined() } else { spec };
        Ok(if is_served { spec.label(SERVED_LABEL, "true") } else { spec })
    }
}

/// The library's default would be the server's current folder.
pub fn private_by_default(spec: SandboxSpec) -> Result<SandboxSpec> {
    Ok(if spec.options()?.contains_key("workspace") { spec } else { spec.no_workspace() })
}

impl Making {
    fn reserve(&mut self) -> Answer<()> {
        let cap = self.server.rations.quota.sandboxes.unwrap_or(usize::MAX);
        if self.server.policy.is_unrestricted() {
            return Ok(());
        }
        let mut reserved = locked(&self.server.reserved.0);
        let existing = self.server.belljar.names()?;
        let exists = |name: &String| existing.binary_search(name).is_ok();
        let coming: HashSet<_> = reserved.iter().filter(|name| !exists(name)).collect();
        let has_place = exists(&self.name) || coming.contains(&self.name);
        if existing.len() + coming.len() >= cap && !has_place {
            let owner = if self.server.tenant.is_some() { "tenant" } else { "server" };
            return Err(Failure::too_many(format!("the {owner} has {cap} sandboxes already")));
        }
        reserved.push(self.name.clone());
        self.is_reserved = true;
        Ok(())
    }
}

impl Drop for Making {
    fn drop(&mut self) {
        let mut reserved = locked(&self.server.reserved.0);
        let own = reserved.iter().position(|name| self.is_reserved && *name == self.name);
        own.map(|index| reserved.swap_remove(index));
        self.secrets = None;
        let (server, name, busy) =
            (self.server.clone(), self.name.clone(), self.server.life.busy());
        tokio::spawn(async move {
            server.sweep_secrets(&name).await;
            drop(busy);
        });
    }
}
