//! `image` and its subcommands.

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use belljar::image::{BuildSpec, ImageInfo, Images, LoadOptions, PullOptions};
use belljar::{Error, Result};
use serde_json::json;

use super::{Context, lifecycle, session};
use crate::report;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Commands {
    /// Pull, build and remove the images that --image runs
    #[command(subcommand)]
    Image(Image),
}

#[derive(clap::Subcommand)]
pub enum Image {
    /// Fetch an image from its registry
    Pull {
        /// [REGISTRY/]NAME[:TAG], or NAME@sha256:DIGEST
        image: String,
        #[command(flatten)]
        options: PullOptions,
    },
    /// Store the images in a `docker save` or OCI archive
    Load {
        /// The archive, or a folder with its contents [default: stdin]
        file: Option<PathBuf>,
        #[command(flatten)]
        options: LoadOptions,
    },
    /// Build an image from a Dockerfile
    Build {
        /// A name for the image
        #[arg(short, long, value_name = "NAME")]
        tag: String,
        #[command(flatten)]
        spec: Box<BuildSpec>,
    },
    /// Save a sandbox's root folder as an image
    Commit {
        /// The sandbox
        name: String,
        /// A name for the image
        image: String,
    },
    /// List the images
    #[command(alias = "list")]
    Ls,
    /// Describe an image
    Inspect {
        /// Its name or id
        image: String,
    },
    /// Remove images; the sandboxes and checkpoints made from them keep working
    Rm {
        /// Their names or ids
        #[arg(value_name = "IMAGE", required = true)]
        names: Vec<String>,
    },
    /// Remove the cache of builds, and what interrupted pulls have left
    Prune {
        /// Also remove the images that no sandbox or checkpoint uses
        #[arg(short, long)]
        all: bool,
    },
}

impl Commands {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let (Self::Image(command), images, format) =
            (self, context.belljar.images(), context.format);
        let named = |info: ImageInfo| format.print(&info, || info.name.clone());
        match command {
            Image::Pull { image, options } => named(images.pull(&image, &options).await?),
            Image::Load { file, options } => {
                let all = load(&images, file, &options).await?;
                format.print(&all, || all.iter().map(|it| &*it.name).collect::<Vec<_>>().join("\n"))
            }
            Image::Build { tag, spec } => {
                named(images.build(&tag, &spec.on_progress(session::show)).await?)
            }
            Image::Commit { name, image } => named(images.commit(&name, &image).await?),
            Image::Ls => {
                let listed = images.list()?.into_iter();
                let all: Vec<_> =
                    listed.filter_map(|info| info.map_err(report::note).ok()).collect();
                let heading = ["NAME", "ID", "STORED", "SIZE"];
                format.print(&all, || report::table(heading, all.iter().map(row)))
            }
            Image::Inspect { image } => {
                let info = images.inspect(&image)?;
                format.print(&info, || format!("{:#}", json!(info)))
            }
            Image::Rm { names } => {
                let mut failures = Vec::new();
                for name in &names {
                    failures.extend(images.remove(name).await.err());
                }
                lifecycle::report_removal(context, &names, failures)
            }
            Image::Prune { all } => {
                let removed = match all {
                    true => images.prune_all().await?,
                    false => images.prune().await.map(|()| Vec::new())?,
                };
                format.print(&json!({ "removed": removed }), || removed.join("\n"))
            }
        }
    }
}

async fn load(
    images: &Images,
    file: Option<PathBuf>,
    options: &LoadOptions,
) -> Result<Vec<ImageInfo>> {
    if let Some(file) = file.filter(|file| file.as_os_str() != "-") {
        return images.load(file, options).await;
    }
    if rustix::termios::isatty(io::stdin()) {
        return Err(Error::invalid("name an archive, or pipe one in"));
    }
    let stdin = io::stdin().as_fd().try_clone_to_owned();
    let stdin = stdin.map_err(|cause| Error::os("read stdin", cause))?;
    images
        .load_from(stdin.into(), options)
        .await
        .map_err(|error| error.context("cannot load stdin"))
}

fn row(info: &ImageInfo) -> [String; 4] {
    let stored = UNIX_EPOCH + Duration::from_millis(info.created_at_ms);
    [
        info.name.clone(),
        info.id.trim_start_matches("sha256:").chars().take(12).collect(),
        humantime::format_rfc3339_seconds(stored).to_string(),
        indicatif::BinaryBytes(info.bytes).to_string(),
    ]
}
