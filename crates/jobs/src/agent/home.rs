//! Furnishes the agent's home from the user's. Nothing goes the other way.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belljar_base::text::read_settings;
use belljar_sandbox::{Files, Sandbox, WriteOptions};
use belljar_spec::Caller;
use belljar_wire::{ErrorCode, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::credentials;
use super::document::{self, Table};
use super::login::{Found, Source};
use super::preset::{HomePath, Preset, Settings};

/// What one start puts in the home, so that the next can take out what no longer belongs.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Furniture {
    /// Each with its place on the host.
    copies: BTreeMap<HomePath, PathBuf>,
    settings: BTreeMap<HomePath, Table>,
}

impl Furniture {
    pub fn gather(
        preset: &Preset,
        logins: &[Found<'_>],
        workspace: &Path,
        caller: &Caller,
    ) -> Result<Self> {
        let whole_logins = logins.iter().filter(|it| it.source == Source::File);
        let copied = preset.copy.iter().chain(whole_logins.flat_map(|it| &it.login.file));
        let mut copies: BTreeMap<_, _> =
            copied.map(|it| (it.clone(), preset.on_host(it, caller))).collect();
        copies.retain(|_, source| source.exists());

        let secrets: Vec<_> = logins.iter().filter_map(Found::secret).collect();
        let of_logins = logins
            .iter()
            .flat_map(|found| found.login.settings.iter().map(move |it| (it, Some(found))));
        let mut settings = BTreeMap::<_, Table>::new();
        for (wanted, login) in preset.settings.iter().map(|it| (it, None)).chain(of_logins) {
            let mut own = users(wanted, &preset.on_host(&wanted.file, caller))?;
            credentials::remove(&mut own, &secrets);
            let fill = |table| fill_table(table, &|text| fill(text, workspace, login));
            for layer in [fill(&wanted.defaults), own, fill(&wanted.set)] {
                document::merge(settings.entry(wanted.file.clone()).or_default(), layer);
            }
        }
        settings.retain(|_, table| !table.is_empty());
        Ok(Self { copies, settings })
    }

    /// What the agent has added to its settings stays.
    pub async fn put_in(&self, sandbox: &Sandbox, before: &Self) -> Result<()> {
        let files = Files::of(sandbox)?;
        let is_private = async |place| is_private(sandbox, &files, place).await;
        for HomePath(gone) in before.copies.keys().filter(|it| !self.copies.contains_key(it)) {
            if is_private(gone).await? {
                unless_missing(files.remove_all(gone).await)?;
            }
        }
        for (HomePath(place), source) in &self.copies {
            if is_private(place).await? {
                copy(sandbox, &files, source, place).await?;
            }
        }
        let dropped = before.settings.keys().filter(|it| !self.settings.contains_key(it));
        for place @ HomePath(file) in self.settings.keys().chain(dropped) {
            if !is_private(file).await? {
                continue;
            }
            let text = unless_missing(files.read(file).await)?;
            // The agent may have damaged it.
            let found = document::parse(file, &String::from_utf8_lossy(&text)).unwrap_or_default();
            let mut table = found.clone();
            before.settings.get(place).inspect(|old| document::unmerge(&mut table, old));
            document::merge(&mut table, self.settings.get(place).cloned().unwrap_or_default());
            if table != found {
                let text = document::print(file, &table);
                files.write_from(file, text.as_bytes(), WriteOptions::new().mode(0o600)).await?;
            }
        }
        Ok(())
    }
}

/// Not if the user has put a host folder in or around that place, whose files must stay as they are.
async fn is_private(sandbox: &Sandbox, files: &Files, place: &Path) -> Result<bool> {
    let (real, record) = (files.real_path(place).await?, sandbox.record());
    let mounts = record.spec.read.iter().chain(&record.spec.write);
    let mut shared = mounts.map(|it| record.spec.place_of(it)).chain([sandbox.workspace()]);
    Ok(!shared.any(|folder| real.starts_with(&folder) || folder.starts_with(&real)))
}

fn users(wanted: &Settings, file: &Path) -> Result<Table> {
    if !(wanted.copy && file.is_file()) {
        return Ok(Table::new());
    }
    let read = read_settings(file).and_then(|text| document::parse(file, &text));
    let Some(only) = &wanted.only else { return read };
    // A few preferences are not worth a failure, and the rest of such a file can be large.
    Ok(read.unwrap_or_default().into_iter().filter(|(key, _)| only.contains(key)).collect())
}

/// Links become what they lead to, since dotfile managers keep that where the sandbox cannot see.
async fn copy(sandbox: &Sandbox, files: &Files, source: &Path, place: &Path) -> Result<()> {
    unless_missing(files.remove_all(place).await)?;
    files.mkdir(place.parent().unwrap_or(place)).await?;
    let real = sandbox.real_host_path(source)?;
    sandbox.upload_as(&real, place, None, |_| {}).await?;
    let entries = ignore::WalkBuilder::new(&real).standard_filters(false).build().flatten();
    let links: Vec<_> = entries.filter(|it| it.path_is_symlink() && it.path().exists()).collect();
    for link in links {
        let (Ok(target), Ok(name)) =
            (sandbox.real_host_path(link.path()), link.path().strip_prefix(&real))
        else {
            continue;
        };
        if !target.starts_with(&real) {
            files.remove(place.join(name)).await?;
            sandbox.upload_as(&target, &place.join(name), None, |_| {}).await?;
        }
    }
    Ok(())
}

fn unless_missing<T: Default>(result: Result<T>) -> Result<T> {
    result.or_else(
        |error| if error.code() == ErrorCode::NotFound { Ok(T::default()) } else { Err(error) },
    )
}

/// A text that is just `{workspace}`, `{url}`, `{key}` or `{file:POINTER}` stands for that.
pub(super) fn fill(text: &str, workspace: &Path, login: Option<&Found<'_>>) -> String {
    let pointer = text.strip_prefix("{file:").and_then(|rest| rest.strip_suffix('}'));
    match (text, login, pointer) {
        ("{workspace}", ..) => workspace.to_string_lossy().into_owned(),
        ("{url}", Some(login), _) => login.url.clone(),
        ("{key}", Some(login), _) => login.key_inside.clone(),
        (_, Some(login), Some(pointer)) => {
            login.document.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned()
        }
        _ => text.to_owned(),
    }
}

fn fill_table(table: &Table, fill: &impl Fn(&str) -> String) -> Table {
    table.iter().map(|(key, value)| (fill(key), fill_value(value, fill))).collect()
}

fn fill_value(value: &Value, fill: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => fill(text).into(),
        Value::Array(items) => items.iter().map(|item| fill_value(item, fill)).collect(),
        Value::Object(table) => fill_table(table, fill).into(),
        other => other.clone(),
    }
}
