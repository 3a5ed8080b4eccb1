//! What `${…}` stands for in a file of servers.

use std::path::{Path, PathBuf};

use belljar_wire::{Error, Result};

/// The folders in which a project keeps an editor's file.
const EDITORS: [&str; 2] = [".vscode", ".cursor"];

#[derive(Default)]
pub struct Placeholders {
    project: PathBuf,
}

impl Placeholders {
    /// A file that belongs to no project is taken to be used in the current folder.
    pub fn of(file: &Path) -> Result<Self> {
        let absolute =
            |path| std::path::absolute(path).map_err(|cause| Error::io("find", path, cause));
        let (file, home) = (absolute(file)?, std::env::home_dir());
        let editor = file.parent().filter(|folder| EDITORS.iter().any(|it| folder.ends_with(it)));
        match editor.and_then(Path::parent).filter(|folder| Some(*folder) != home.as_deref()) {
            Some(project) => Ok(Self { project: project.to_owned() }),
            None => Ok(Self { project: absolute(Path::new("."))? }),
        }
    }

    pub fn expand(&self, text: &str) -> Result<String> {
        expand(text, |name| match name {
            "workspaceFolder" => Some(self.project.to_str()?.to_owned()),
            "workspaceFolderBasename" => Some(self.project.file_name()?.to_str()?.to_owned()),
            "userHome" => std::env::var("HOME").ok(),
            "pathSeparator" | "/" => Some("/".to_owned()),
            name => std::env::var(name).ok(),
        })
    }
}

/// Fills in `${NAME}`, `${env:NAME}` and `${NAME:-default}`.
fn expand(mut text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((inside, after)) = rest.split_once('}')
    {
        if inside.starts_with("input:") {
            return Err(Error::invalid(format!("nobody is there to be asked for ${{{inside}}}"))
                .with_hint("use ${env:NAME} in its place"));
        }
        let inside = inside.strip_prefix("env:").unwrap_or(inside);
        let value = match inside.split_once(":-") {
            Some((name, default)) => {
                variable(name).filter(|it| !it.is_empty()).or(Some(default.into()))
            }
            None => variable(inside),
        };
        let unset = || Error::invalid(format!("the variable {inside} is not set"));
        expanded = expanded + before + &value.ok_or_else(unset)?;
        text = after;
    }
    Ok(expanded + text)
}

#[cfg(test)]
mod tests {
    use super::expand;

    #[test]
    fn variables_are_filled_in_once() {
        let variable = |name: &str| (name == "A").then(|| "${B}".to_owned());
        let expanded = expand("${A} ${env:A} ${B:-b} $A ${", variable);
        assert_eq!(expanded.unwrap(), "${B} ${B} b $A ${");
        assert_eq!(expand("${B}", variable).unwrap_err().message(), "the variable B is not set");
    }
}
