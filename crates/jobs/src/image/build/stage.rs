//! What each instruction does to a stage.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belljar_base::blocking;
use belljar_base::host_path::normalize;
use belljar_storage::images::{Config, Pinned};
use belljar_wire::{Error, Result};

use super::additions::Additions;
use super::copy;
use super::dockerfile::{Action, Copy, Program, Run, unsupported};
use super::layers::{Job, SCRIPT, Workshop};
use super::tree::{Context, Tree};
use super::variables::Variables;

const USUAL_SHELL: [&str; 2] = ["/bin/sh", "-c"];
/// For `ENV PATH=/more:$PATH` in an image that sets none.
const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub type Values = BTreeMap<String, String>;

/// A stage, as far as it has been built.
#[derive(Clone)]
pub struct Built {
    /// Only its layers count.
    pub files: Pinned,
    pub config: Config,
    arguments: Values,
    escape: char,
    /// An `ENTRYPOINT` drops the base's `CMD`, but not the stage's own.
    has_own_cmd: bool,
}

/// Where an `ARG` without a value of its own looks for one.
pub struct Arguments {
    /// They win over the Dockerfile's.
    pub given: Values,
    pub global: Values,
}

pub enum Origin<'a> {
    Context(&'a Context),
    Image(&'a Pinned),
}

impl Built {
    pub fn on_image(files: Pinned, escape: char) -> Result<Self> {
        let config = files.image.config.clone();
        if !config.on_build.is_empty() {
            return Err(unsupported("a base image with ONBUILD"));
        }
        Ok(Self { files, config, arguments: Values::new(), escape, has_own_cmd: false })
    }

    pub fn next_stage(&self) -> Self {
        Self { has_own_cmd: false, ..self.clone() }
    }

    pub fn variables(&self) -> Variables {
        let set = self.config.env.iter().filter_map(|variable| variable.split_once('='));
        let mut values = Values::from([("PATH".to_owned(), USUAL_PATH.to_owned())]);
        values.extend(self.arguments.clone());
        values.extend(set.map(|(name, value)| (name.to_owned(), value.to_owned())));
        Variables { values, escape: self.escape }
    }

    /// `origin` is what a copy reads.
    pub async fn take(
        &mut self,
        action: &Action,
        known: &Arguments,
        origin: Origin<'_>,
        shop: &Workshop<'_>,
    ) -> Result<()> {
        let variables = self.variables();
        match action {
            Action::Arg(text) => {
                for (name, default) in variables.pairs(text)? {
                    let value = known.given.get(&name).or(default.as_ref());
                    let value = value.or(known.global.get(&name)).cloned();
                    self.arguments.extend(value.map(|value| (name, value)));
                }
            }
            Action::Env(text) => {
                for (name, value) in variables.settings(text)? {
                    self.config.env.retain(|old| old.split('=').next() != Some(&name));
                    self.config.env.push(format!("{name}={value}"));
                }
            }
            Action::Label(text) => self.config.labels.extend(variables.settings(text)?),
            Action::User(text) => self.config.user = variables.word(text)?,
            Action::Workdir(text) => {
                let folder = self.absolute(&variables.word(text)?);
                self.config.working_dir = folder.to_string_lossy().into_owned();
                self.make_folder(&folder, shop).await?;
            }
            Action::Volume(folders) => {
                for folder in folders {
                    self.make_folder(Path::new(&variables.word(folder)?), shop).await?;
                }
            }
            Action::Expose(ports) => {
                for port in variables.word(&ports.join(" "))?.split_whitespace() {
                    let protocol = if port.contains('/') { "" } else { "/tcp" };
                    self.config.exposed_ports.insert(format!("{port}{protocol}"));
                }
            }
            Action::Shell(words) => self.config.shell = words.clone(),
            Action::Cmd(program) => {
                (self.config.cmd, self.has_own_cmd) = (self.words(program), true)
            }
            Action::Entrypoint(program) => {
                self.config.entrypoint = self.words(program);
                self.config.cmd.retain(|_| self.has_own_cmd);
            }
            Action::Run(run) => {
                self.files = shop.run(&self.files, self.job(run, variables)?).await?
            }
            Action::NoEffect => shop.spec.observer.step("it has no effect in a sandbox"),
            Action::Copy(copy) => self.copy(copy, origin, shop).await?,
        }
        Ok(())
    }

    async fn copy(&mut self, copy: &Copy, origin: Origin<'_>, shop: &Workshop<'_>) -> Result<()> {
        let variables = self.variables();
        let (mut source, origin) = match origin {
            Origin::Context(context) => {
                (Tree::of_context(context.clone())?, "the context, or .dockerignore leaves it out")
            }
            Origin::Image(image) => (tree(image, shop)?, "the image that it copies from"),
        };
        let found = copy::find(copy, &variables, &mut source, origin, shop.importer).await?;
        let mut additions = Additions::to(tree(&self.files, shop)?);
        additions.sources.push(source);
        if let Some(mode) = &copy.mode {
            let mode = u32::from_str_radix(&variables.word(mode)?, 8);
            additions.mode = Some(mode.map_err(|_| unsupported("a --chmod that is not octal"))?);
        }
        let written = variables.word(&copy.destination)?;
        let to_folder = matches!(written.rsplit('/').next(), Some("" | "." | ".."));
        let to = self.absolute(&written);
        let add = move || copy::add(&mut additions, found, &to, to_folder).map(|()| additions);
        self.files = shop.add(&self.files, blocking(add).await?).await?;
        Ok(())
    }

    async fn make_folder(&mut self, folder: &Path, shop: &Workshop<'_>) -> Result<()> {
        let mut additions = Additions::to(tree(&self.files, shop)?);
        if let (real, false) = additions.locate(folder)? {
            additions.folder(&real).map_err(|cause| Error::io("make the folder", folder, cause))?;
        }
        self.files = shop.add(&self.files, additions).await?;
        Ok(())
    }

    fn job(&self, run: &Run, variables: Variables) -> Result<Job> {
        let caches = run.caches.iter().map(|folder| Ok(self.absolute(&variables.word(folder)?)));
        Ok(Job {
            words: self.words(&run.program),
            script: if let Program::File(text) = &run.program { Some(text.clone()) } else { None },
            caches: caches.collect::<Result<_>>()?,
            variables: variables.values.into_iter().collect(),
            user: self.config.user.clone(),
            folder: self.absolute(""),
            is_offline: run.is_offline,
        })
    }

    fn words(&self, program: &Program) -> Vec<String> {
        let usual = || USUAL_SHELL.map(str::to_owned).into();
        let shell =
            Some(self.config.shell.clone()).filter(|it| !it.is_empty()).unwrap_or_else(usual);
        match program {
            Program::Words(words) => words.clone(),
            Program::Shell(text) => shell.into_iter().chain([text.clone()]).collect(),
            Program::File(_) => vec![SCRIPT.to_owned()],
        }
    }

    fn absolute(&self, path: &str) -> PathBuf {
        normalize(&Path::new("/").join(&self.config.working_dir).join(path))
    }
}

fn tree(files: &Pinned, shop: &Workshop<'_>) -> Result<Tree> {
    Tree::of_layers(&files.image.folders(shop.host.store.root()))
}
