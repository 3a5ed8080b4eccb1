//! Builds an image from a Dockerfile. Each `RUN` is a sandbox, and the other steps run nothing.

mod additions;
mod copy;
mod dockerfile;
mod here_documents;
mod hidden;
mod layers;
mod patterns;
mod spec;
mod stage;
mod tree;
mod variables;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar_base::text::printable;
use belljar_image::{ARCHITECTURE, Importer, LARGEST_IMAGE, PullOptions};
use belljar_sandbox::Host;
use belljar_spec::Caller;
use belljar_storage::images::{Config, Pinned};
use belljar_wire::{Error, ErrorCode, Result};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use self::dockerfile::{Action, Dockerfile, Step, unsupported};
pub use self::hidden::{hidden_by, hidden_in_context};
use self::layers::Workshop;
pub use self::layers::as_set_up_failure;
use self::patterns::Ignored;
pub use self::spec::BuildSpec;
use self::stage::{Arguments, Built, Origin, Values};
use self::tree::Context;
pub use self::tree::Withheld;
use self::variables::Variables;

const USUAL_FILES: [&str; 2] = ["Dockerfile", "Containerfile"];
const IGNORE_FILE: &str = ".dockerignore";
/// Each stage that waits for another costs stack.
const MOST_STAGES: usize = 100;

struct Builder<'a> {
    file: &'a Dockerfile,
    context: Context,
    arguments: Arguments,
    shop: Workshop<'a>,
    /// A stage is built once another needs it.
    built: Vec<Option<Built>>,
}

/// The image has no name yet.
pub async fn build(host: &Host, spec: &BuildSpec, withheld: Withheld) -> Result<Pinned> {
    let folder = spec.context.canonicalize().map_err(|it| Error::io("find", &spec.context, it))?;
    let usual = USUAL_FILES.map(|name| spec.context.join(name));
    let path = spec.file.as_ref().or(usual.iter().find(|it| it.exists())).unwrap_or(&usual[0]);
    let file = Dockerfile::read(path)?;
    if file.stages.len() > MOST_STAGES {
        let message = format!("{} has more than {MOST_STAGES} stages", file.name);
        return Err(Error::new(ErrorCode::LimitExceeded, message));
    }
    let target = match &spec.target {
        None => file.stages.len() - 1,
        Some(name) => stage_named(&file, name, file.stages.len()).ok_or_else(|| {
            Error::invalid(format!("{} has no stage named {}", file.name, printable(name)))
        })?,
    };
    // What the user gives every sandbox must not find its way into an image.
    let host = &Host { takes_user_defaults: false, ..host.clone() };
    let state = host.store.root().to_owned();
    let withheld: Withheld =
        Arc::new(move |path, is_folder| path.starts_with(&state) || withheld(path, is_folder));
    let ignored = Arc::new(ignored(path, &folder, &withheld)?);
    let arguments = arguments(&file, spec)?;
    let run_options = spec.run_options()?.resolve(&Caller::current())?;

    let importer = Importer::new(&host.store, &host.binary(&run_options)?, LARGEST_IMAGE).await?;
    let mut builder = Builder {
        file: &file,
        context: Context { folder, ignored, withheld },
        arguments,
        shop: Workshop { host, importer: &importer, spec, run_options },
        built: vec![None; file.stages.len()],
    };
    let built = async {
        let Built { files, config, .. } = builder.stage(target).await?;
        builder.shop.stack(config, files.image.layers.clone()).await
    };
    let built = built.await;
    importer.finish(built).await
}

impl Builder<'_> {
    fn stage(&mut self, index: usize) -> BoxFuture<'_, Result<Built>> {
        async move {
            if let Some(built) = &self.built[index] {
                return Ok(built.clone());
            }
            let (file, stage) = (self.file, &self.file.stages[index]);
            let mut built = self.base(index).await.map_err(|error| self.at(stage.line, error))?;
            for step in &stage.steps {
                let from = self.source(index, step, &built).await;
                let from = from.map_err(|error| self.at(step.line, error))?;
                let origin = from.as_ref().map_or(Origin::Context(&self.context), Origin::Image);
                self.shop.spec.observer.step(format!("{}: {}", file.place(step.line), step.title));
                let taken = built.take(&step.action, &self.arguments, origin, &self.shop).await;
                taken.map_err(|error| self.at(step.line, error))?;
            }
            Ok(self.built[index].insert(built).clone())
        }
        .boxed()
    }

    async fn base(&mut self, index: usize) -> Result<Built> {
        let (stage, escape) = (&self.file.stages[index], self.file.escape);
        let variables = Variables { values: self.arguments.global.clone(), escape };
        let platform = variables.word(stage.platform.as_deref().unwrap_or_default())?;
        if !platform.is_empty() && !platform.split('/').any(|part| part == ARCHITECTURE) {
            return Err(unsupported(&format!(
                "FROM --platform={platform} on linux/{ARCHITECTURE}"
            )));
        }
        let name = variables.word(&stage.base)?;
        match stage_named(self.file, &name, index) {
            Some(earlier) => Ok(self.stage(earlier).await?.next_stage()),
            None => Built::on_image(self.image(&name).await?, escape),
        }
    }

    /// What a step's `--from` names.
    async fn source(&mut self, index: usize, step: &Step, built: &Built) -> Result<Option<Pinned>> {
        let Action::Copy(dockerfile::Copy { from: Some(from), .. }) = &step.action else {
            return Ok(None);
        };
        let name = built.variables().word(from)?;
        Ok(Some(
            match stage_named(self.file, &name, self.file.stages.len()).or(name.parse().ok()) {
                Some(earlier) if earlier < index => self.stage(earlier).await?.files,
                Some(_) => return Err(Error::invalid("--from can name only an earlier stage")),
                None => self.image(&name).await?,
            },
        ))
    }

    async fn image(&self, name: &str) -> Result<Pinned> {
        let Workshop { host, run_options, .. } = &self.shop;
        if name == "scratch" {
            return self.shop.stack(Config::default(), Vec::new()).await;
        }
        let options = run_options.ca_file.iter().fold(PullOptions::new(), PullOptions::ca_file);
        belljar_image::obtain(&host.store, &host.binary(run_options)?, name, &options).await
    }

    /// An error from another stage has its own line.
    fn at(&self, line: usize, error: Error) -> Error {
        let has_line = error.message().starts_with(&format!("{}:", self.file.name));
        if has_line { error } else { error.context(self.file.place(line)) }
    }
}

/// Among the first `count`.
fn stage_named(file: &Dockerfile, name: &str, count: usize) -> Option<usize> {
    let name = Some(name.to_lowercase());
    file.stages[..count].iter().position(|stage| stage.name == name)
}

fn arguments(file: &Dockerfile, spec: &BuildSpec) -> Result<Arguments> {
    let given = spec.build_arg.iter().map(|it| Ok((it.name.clone(), it.variable_value()?)));
    let given: Values = given.collect::<Result<_>>()?;
    let mut global = Variables { values: Values::new(), escape: file.escape };
    let platform = format!("linux/{ARCHITECTURE}");
    for (part, value) in [("PLATFORM", &*platform), ("OS", "linux"), ("ARCH", ARCHITECTURE)] {
        global.values.extend(["BUILD", "TARGET"].map(|side| ([side, part].concat(), value.into())));
    }
    for step in &file.arguments {
        let Action::Arg(text) = &step.action else { continue };
        let pairs = global.pairs(text).map_err(|error| error.context(file.place(step.line)))?;
        for (name, default) in pairs {
            global.values.extend(given.get(&name).cloned().or(default).map(|value| (name, value)));
        }
    }
    Ok(Arguments { given, global: global.values })
}

/// A Dockerfile's own list counts instead of the context's.
fn ignored(dockerfile: &Path, context: &Path, withheld: &Withheld) -> Result<Ignored> {
    let mut own = dockerfile.as_os_str().to_owned();
    own.push(IGNORE_FILE);
    let lists = [PathBuf::from(own), context.join(IGNORE_FILE)];
    let Some(list) = lists.iter().find(|list| list.is_file()) else {
        return Ok(Ignored::default());
    };
    if list.canonicalize().is_ok_and(|real| withheld(&real, false)) {
        return Err(Error::invalid(format!("{} is out of the build's reach", list.display())));
    }
    Ignored::read(list)
}
