use std::path::PathBuf;

use belljar_base::units::Size;
use belljar_base::with;
use belljar_spec::{Network, Pair, SandboxSpec};
use belljar_wire::Result;

use crate::session::{Observer, Progress};

/// The options of a sandbox that its build takes too.
const SHARED: [&str; 8] =
    ["network", "allow_host", "secret", "ca_file", "memory", "cpus", "pids", "disk"];

/// How an image is built.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct BuildSpec {
    /// The folder that COPY reads
    #[arg(value_name = "DIR", default_value = ".")]
    pub(super) context: PathBuf,

    /// The Dockerfile [default: DIR/Dockerfile, else DIR/Containerfile]
    #[arg(short, long)]
    pub(super) file: Option<PathBuf>,

    /// The value of an ARG; without a value, your own variable
    #[arg(long, value_name = "NAME[=VALUE]")]
    pub(super) build_arg: Vec<Pair>,

    /// The stage to build [default: the last]
    #[arg(long, value_name = "STAGE")]
    pub(super) target: Option<String>,

    /// Run every RUN again
    #[arg(long)]
    pub(super) no_cache: bool,

    /// No network for RUN, or the host's [default: off]
    #[arg(long, value_enum)]
    network: Option<Network>,

    /// A host that RUN may connect to; *.example.com matches subdomains
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<String>,

    /// Your variable NAME, or a file's text, for RUN's HTTPS requests to HOST
    #[arg(long, value_name = "NAME@HOST[:PORT][=FILE]")]
    secret: Vec<String>,

    /// One more certificate authority to trust
    #[arg(long, value_name = "FILE")]
    ca_file: Vec<PathBuf>,

    /// The most memory for each RUN
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,

    /// The most that each RUN stores
    #[arg(long, value_name = "SIZE")]
    disk: Option<Size>,

    #[arg(skip)]
    pub(super) sandbox: SandboxSpec,

    #[arg(skip)]
    pub(super) observer: Observer,
}

impl BuildSpec {
    /// `context` is the folder that `COPY` reads.
    pub fn new(context: impl Into<PathBuf>) -> Self {
        Self {
            context: context.into(),
            file: None,
            build_arg: Vec::new(),
            target: None,
            no_cache: false,
            network: None,
            allow_host: Vec::new(),
            secret: Vec::new(),
            ca_file: Vec::new(),
            memory: None,
            disk: None,
            sandbox: SandboxSpec::new(),
            observer: Observer::default(),
        }
    }

    /// The Dockerfile, in place of the context's.
    pub fn file(self, file: impl Into<PathBuf>) -> Self {
        Self { file: Some(file.into()), ..self }
    }

    /// Gives an `ARG` its value.
    pub fn arg(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.build_arg.push(Pair { name: name.into(), value: Some(value.into()) });
        self
    }

    /// The stage to build, in place of the last.
    pub fn target(self, stage: impl Into<String>) -> Self {
        Self { target: Some(stage.into()), ..self }
    }

    /// Runs every `RUN`, whatever the cache has.
    pub fn no_cache(self) -> Self {
        Self { no_cache: true, ..self }
    }

    /// Gives each `RUN` the network, the secrets and the limits of `sandbox`.
    pub fn sandbox(self, sandbox: SandboxSpec) -> Self {
        Self { sandbox, ..self }
    }

    /// Has `listener` told of each step, and of what it prints.
    pub fn on_progress(self, listener: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Observer::new(listener), ..self }
    }

    /// What the sandbox of each `RUN` starts from.
    pub(super) fn run_options(&self) -> Result<SandboxSpec> {
        let mut spec = self.sandbox.only(|option| SHARED.contains(&option.name))?;
        spec.allow_host.extend(self.allow_host.clone());
        spec.secret.extend(self.secret.clone());
        spec.ca_file.extend(self.ca_file.clone());
        (spec.memory, spec.disk) = (self.memory.or(spec.memory), self.disk.or(spec.disk));
        Ok(with(spec, self.network, SandboxSpec::network).no_workspace())
    }
}
