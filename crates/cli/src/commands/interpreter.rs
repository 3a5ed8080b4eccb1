use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use belljar::interpreter::{
    Cell, CellEnd, CellEvent, CellStatus, ContextOptions, Interpreter, Language, RichResult,
};
use belljar::units::Time;
use belljar::{Error, Pair, Result, with};
use serde_json::json;

use super::{Context, Named};
use crate::report::{self, Format};

/// The interpreter refuses a cell of this size.
const MOST_READ: u64 = 32 << 20;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Action {
    /// Run a cell of code, which sees the variables of earlier ones
    Run(Run),
    /// Make a context with a kernel of its own, and print its id
    Create(Create),
    /// List a sandbox's contexts
    Ls(Named),
    /// Drop a context's state
    Restart(Chosen),
    /// Interrupt the cell that a context is running
    Interrupt(Chosen),
    /// End a context, and all that its cells started
    Rm(Chosen),
}

#[derive(clap::Args)]
pub struct Run {
    /// The sandbox
    name: String,

    /// The code [default: stdin]
    code: Option<String>,

    /// python or javascript [default: the context's, or python]
    #[arg(short, long)]
    language: Option<Language>,

    /// The context to run in [default: the language's own]
    #[arg(short, long, value_name = "ID")]
    context: Option<String>,

    /// An environment variable for this cell alone; without a value, your own
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    env: Vec<Pair>,

    /// Interrupt it after this long
    #[arg(long, value_name = "TIME")]
    timeout: Option<Time>,

    /// Write the images that it displays into this folder
    #[arg(long, value_name = "DIR")]
    images: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Create {
    /// The sandbox
    name: String,

    /// The context's id [default: a random one]
    id: Option<String>,

    /// python or javascript [default: python]
    #[arg(short, long)]
    language: Option<Language>,

    /// The folder to start in, relative to the workspace
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,

    /// An environment variable; without a value, your own
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    env: Vec<Pair>,
}

#[derive(clap::Args)]
pub struct Chosen {
    /// The sandbox
    name: String,

    /// The context
    #[arg(default_value = "python")]
    id: String,
}

impl Action {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let open = |name: &str| context.belljar.open(name)?.interpreter();
        let here = async |name: &str| open(name)?.as_if_here(report::note).await;
        match self {
            Self::Run(run) => return run.run(&here(&run.name).await?, context.format).await,
            Self::Create(Create { name, id, language, cwd, env }) => {
                let mut options = with(ContextOptions::new(), id, ContextOptions::id);
                options = with(options, language, ContextOptions::language);
                options = with(options, cwd, ContextOptions::cwd);
                for variable in env {
                    options = options.env(&variable.name, text_of(&variable)?);
                }
                let made = here(&name).await?.create_context(options).await?;
                return context.format.print(&made, || made.id.clone());
            }
            Self::Ls(Named { name }) => {
                let contexts = open(&name)?.contexts().await?;
                let rows = contexts.iter().map(|it| {
                    [it.id.clone(), it.language.to_string(), it.process.clone(), it.cwd.clone()]
                });
                let heading = ["ID", "LANGUAGE", "PROCESS", "FOLDER"];
                return context.format.print(&contexts, || report::table(heading, rows));
            }
            Self::Restart(Chosen { name, id }) => open(&name)?.restart(&id).await?,
            Self::Interrupt(Chosen { name, id }) => open(&name)?.interrupt(&id).await?,
            Self::Rm(Chosen { name, id }) => open(&name)?.remove(&id).await?,
        }
        context.format.print(&json!({}), String::new)
    }
}

impl Run {
    async fn run(&self, interpreter: &Interpreter, format: Format) -> Result<u8> {
        let mut cell = Cell::new(self.code.clone().map_or_else(read_stdin, Ok)?);
        cell = with(cell, self.language, Cell::language);
        cell = with(cell, self.context.as_deref(), Cell::context);
        cell = with(cell, self.timeout, |it, time| it.timeout(time.0));
        for variable in &self.env {
            cell = cell.env(&variable.name, text_of(variable)?);
        }
        let mut images = Images { folder: self.images.as_deref(), last: 0, saved: 0, bytes: 0 };
        if format == Format::Json {
            let execution = interpreter.run(cell).await?;
            report::print_json(&execution)?;
            if self.images.is_some() {
                execution.results.iter().try_for_each(|result| images.save(result))?;
            }
            return Ok(status(&execution.end));
        }
        let mut running = interpreter.start(cell).await?;
        loop {
            match running.next().await? {
                CellEvent::Stdout { text } => report::write_stdout(text.as_bytes())?,
                CellEvent::Stderr { text } => report::write_stderr(text.as_bytes())?,
                CellEvent::Result(result) => {
                    if let Some(text) = result.text.as_ref().or(result.html.as_ref()) {
                        report::write_stdout(format!("{text}\n").as_bytes())?;
                    }
                    images.save(&result)?;
                }
                CellEvent::Exception(error) => {
                    report::write_stderr(format!("{}\n", error.traceback).as_bytes())?
                }
                CellEvent::Ended(end) => {
                    note_intervention(&end);
                    return Ok(status(&end));
                }
                _ => {}
            }
        }
    }
}

struct Images<'a> {
    folder: Option<&'a Path>,
    last: u64,
    saved: usize,
    bytes: usize,
}

impl Images<'_> {
    /// The folder is the host's, so a cell must not be able to fill it.
    const MOST: usize = 1000;
    const MOST_BYTES: usize = 256 << 20;

    /// Under the first free number: no file is replaced, and no link is followed.
    fn save(&mut self, result: &RichResult) -> Result<()> {
        let decode = |text| BASE64_STANDARD.decode(text).ok();
        let (extension, bytes) = match result {
            RichResult { png: Some(png), .. } => ("png", decode(png)),
            RichResult { jpeg: Some(jpeg), .. } => ("jpg", decode(jpeg)),
            RichResult { svg: Some(svg), .. } => ("svg", Some(svg.clone().into_bytes())),
            _ => return Ok(()),
        };
        let (Some(folder), Some(bytes)) = (self.folder, &bytes) else {
            let why = if bytes.is_some() { "keep it with --images DIR" } else { "it is damaged" };
            report::note(format!("an image was not saved ({why})"));
            return Ok(());
        };
        (self.saved, self.bytes) = (self.saved + 1, self.bytes + bytes.len());
        if self.saved > Self::MOST || self.bytes > Self::MOST_BYTES {
            report::note("an image was not saved (a cell can save 1,000, of 256 MiB in all)");
            return Ok(());
        }
        fs::create_dir_all(folder).map_err(|cause| Error::io("make", folder, cause))?;
        loop {
            self.last += 1;
            let path = folder.join(format!("image-{}.{extension}", self.last));
            match File::create_new(&path).and_then(|mut file| file.write_all(bytes)) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(Error::io("write", &path, cause)),
                Ok(()) => {
                    report::note(format!("saved {}", path.display()));
                    return Ok(());
                }
            }
        }
    }
}

fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    let read = io::stdin().take(MOST_READ + 1).read_to_end(&mut bytes);
    if read.map_err(|cause| Error::os("read stdin", cause))? as u64 > MOST_READ {
        return Err(Error::new(
            belljar::ErrorCode::LimitExceeded,
            "the cell is larger than 16 MiB",
        ));
    }
    belljar::text::decode(&bytes)
        .map_err(|line| Error::invalid(format!("line {line} of stdin is not UTF-8")))
}

fn text_of(variable: &Pair) -> Result<String> {
    std::ffi::OsString::from(variable.variable_value()?)
        .into_string()
        .map_err(|_| Error::invalid(format!("the value of {} is not UTF-8", variable.name)))
}

fn note_intervention(end: &CellEnd) {
    if end.status == CellStatus::TimedOut {
        report::note("the cell timed out");
    }
    if end.state_lost {
        report::note("the context's state is lost, and its next cell gets a new kernel");
    }
    if !end.denied_hosts.is_empty() {
        let hosts = end.denied_hosts.join(", ");
        report::note(format!("denied {hosts} (allow a host with `belljar allow`)"));
    }
}

/// As a shell would report it.
fn status(end: &CellEnd) -> u8 {
    match end.status {
        CellStatus::Ok => report::SUCCESS,
        CellStatus::TimedOut => 124,
        CellStatus::Interrupted => 130,
        _ => 1,
    }
}
