//! Adds allowed hosts to a project's `belljar.toml`, and leaves the rest of the file as it was.

use std::io::Write;
use std::path::{Path, PathBuf};

use belljar_base::text::read_settings;
use belljar_sandbox::Sandbox;
use belljar_spec::project::{self, Grant};
use belljar_spec::{AllowRule, Caller, Options};
use belljar_wire::{AtomicFile, Error, ErrorCode, Result};
use serde_json::json;
use toml_edit::{Array, DocumentMut, Item, Value};

const KEYS: [&str; 2] = ["allow-host", "allow_host"];

/// Allows the hosts now and for the project's later sandboxes, and returns the file.
pub async fn allow_and_save(sandbox: &Sandbox, hosts: &[impl AsRef<str>]) -> Result<PathBuf> {
    let rules: Vec<_> = AllowRule::parse_all(hosts)?.iter().map(AllowRule::to_string).collect();
    let Some(workspace) = sandbox.record().spec.workspace.clone() else {
        let message = format!("{} has a private workspace, and so no project", sandbox.name());
        return Err(Error::invalid(message).with_hint("allow the host without saving it"));
    };
    let (file, store) = (workspace.join("belljar.toml"), &sandbox.host().store);
    sandbox.allow_hosts(&rules).await?;

    // Another `allow --save` would otherwise lose this one's hosts.
    let _turn = belljar_storage::Lock::exclusive(&store.root().join("save.lock")).await?;
    let unsaved = |error: Error| error.context("it is allowed for now, but was not saved");
    let before = grant_of(&file).map_err(unsaved)?;
    let trusted = store.trusted(&file)?;
    let is_trusted = |it: &Grant| it.fingerprints.iter().all(|print| trusted.contains(print));
    // A workload may have written the file, and saving one host must not accept the rest.
    if before.as_ref().is_some_and(|it| !it.options.is_empty() && !is_trusted(it)) {
        return Err(unsaved(untrusted(&file)));
    }
    add(&file, before.is_some(), &rules).map_err(unsaved)?;
    let expected = with_hosts(before.map(|it| it.options).unwrap_or_default(), &rules);
    let after = grant_of(&file)?.filter(|it| with_hosts(it.options.clone(), &[]) == expected);
    store.trust(&file, &after.ok_or_else(|| untrusted(&file))?.fingerprints)?;
    Ok(file)
}

fn grant_of(file: &Path) -> Result<Option<Grant>> {
    if file.is_symlink() {
        return Err(Error::invalid(format!("{} is a link", file.display())));
    }
    let grants = project::grants(file.parent().unwrap_or(file), &Caller::current())?;
    Ok(grants.into_iter().find(|grant| grant.file == file))
}

fn untrusted(file: &Path) -> Error {
    Error::new(ErrorCode::PermissionDenied, format!("{} is not trusted", file.display()))
        .with_hint("read it, then run `belljar trust`")
}

/// With its hosts in one spelling and order.
fn with_hosts(mut options: Options, more: &[String]) -> Options {
    let listed = options.get("allow_host").and_then(|it| it.as_array()).into_iter().flatten();
    let mut hosts: Vec<_> = listed.filter_map(|it| it.as_str()).flat_map(spelled).collect();
    hosts.extend_from_slice(more);
    hosts.sort();
    hosts.dedup();
    options.insert("allow_host".to_owned(), json!(hosts));
    options
}

fn spelled(text: &str) -> impl Iterator<Item = String> + use<> {
    AllowRule::parse_all(&[text]).into_iter().flatten().map(|rule| rule.to_string())
}

fn add(file: &Path, exists: bool, rules: &[String]) -> Result<()> {
    let old = if exists { read_settings(file)? } else { String::new() };
    let mut document: DocumentMut =
        old.parse().map_err(|cause| Error::invalid(format!("{}: {cause}", file.display())))?;
    let key = KEYS.into_iter().find(|key| document.contains_key(key)).unwrap_or(KEYS[0]);
    let item = document.entry(key).or_insert(Item::Value(Array::new().into()));
    if let Some(single @ Value::String(_)) = item.as_value_mut() {
        let decor = std::mem::take(single.decor_mut());
        *single = Array::from_iter([single.clone()]).into();
        *single.decor_mut() = decor;
    }
    let list = item.as_array_mut().ok_or_else(|| Error::invalid(format!("{key} is no list")))?;
    for rule in rules {
        if !list.iter().filter_map(Value::as_str).flat_map(spelled).any(|known| known == *rule) {
            push_in_its_style(list, rule);
        }
    }
    let write = || {
        let mut staged = AtomicFile::create(file)?;
        let mut text = document.to_string();
        if exists {
            let bytes = std::fs::read(file)?;
            if bytes.contains(&b'\r') {
                text = text.replace('\n', "\r\n");
            }
            if bytes.starts_with("\u{feff}".as_bytes()) {
                text.insert(0, '\u{feff}');
            }
            staged.file().set_permissions(file.metadata()?.permissions())?;
        }
        staged.file().write_all(text.as_bytes())?;
        staged.file().sync_data()?;
        staged.commit()
    };
    write().map_err(|cause| Error::io("write", file, cause))
}

/// A list of one host a line stays so, and a comment stays with its host.
fn push_in_its_style(list: &mut Array, rule: &str) {
    let before_last = list.iter().last().and_then(|last| last.decor().prefix()?.as_str());
    let Some((_, indent)) = before_last.and_then(|text| text.rsplit_once('\n')) else {
        return list.push(rule);
    };
    let comment = list.trailing().as_str().unwrap_or_default().trim_end();
    list.push_formatted(Value::from(rule).decorated(format!("{comment}\n{indent}"), ""));
    list.set_trailing_comma(true);
    list.set_trailing("\n");
}
