use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar::code_mode::{CodeOptions, ProgramEvent, Report, RunOptions, declarations};
use belljar::text::printable;
use belljar::tools::{ApprovalRequest, CallOptions, ToolOptions};
use belljar::{Error, Result, Sandbox};
use belljar_mcp::stdio::termination;
use serde_json::json;
use tokio::sync::Mutex;

use super::Context;
use super::chosen::SandboxChoice;
use crate::report::{self, Format, SUCCESS};

const PROGRAM_FAILED: u8 = 1;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Commands {
    /// Run a TypeScript program that calls a sandbox's tools
    Code(Box<Code>),
}

#[derive(clap::Args)]
pub struct Code {
    /// The body of an async function; - is stdin
    #[arg(required_unless_present = "types")]
    file: Option<PathBuf>,

    /// Print the declarations of the program's functions, and run nothing
    #[arg(long)]
    types: bool,

    #[command(flatten)]
    choice: SandboxChoice,

    #[command(flatten)]
    tools: ToolOptions,
}

impl Commands {
    pub async fn run(self, context: &Context) -> Result<u8> {
        let Self::Code(command) = self;
        let Code { file, types, choice, tools } = *command;
        let source = file.filter(|_| !types).map(|file| read(&file, &tools.code)).transpose()?;
        if source.is_some() {
            choice.spec.require(belljar::Capability::Processes, "Code Mode")?;
        }
        let chosen = choice.open(&context.belljar, &tools).await?;
        let status = match source {
            Some(source) => run(&source, &chosen.sandbox, &tools, context.format).await,
            None => print_types(&chosen.sandbox, &tools, context.format).await,
        };
        chosen.close().await.and(status)
    }
}

fn read(file: &Path, options: &CodeOptions) -> Result<String> {
    if file == "-" {
        return options.read_source("stdin", io::stdin());
    }
    let opened = File::open(file).map_err(|cause| Error::io("read", file, cause))?;
    options.read_source(&file.to_string_lossy(), opened)
}

async fn print_types(sandbox: &Sandbox, options: &ToolOptions, format: Format) -> Result<u8> {
    let (tools, servers) = options.for_programs(sandbox, |note| report::note(note)).await?;
    servers.close().await;
    let text = declarations(&tools);
    format.print(&json!({ "declarations": text }), || text.trim_end().to_owned())
}

async fn run(source: &str, sandbox: &Sandbox, tools: &ToolOptions, format: Format) -> Result<u8> {
    let code_mode = sandbox.code_mode()?.with_options(tools.code.clone());
    let (tools, servers) = tools.for_programs(sandbox, |note| report::note(note)).await?;
    let terminal = Arc::new(Mutex::new(()));
    let mut options = RunOptions::new()
        .calls(CallOptions::new().approver(move |request| ask(terminal.clone(), request)))
        .cancel_on(termination().map_err(|cause| Error::os("watch signals", cause))?);
    if format == Format::Text {
        options = options.observe(|event| {
            if let ProgramEvent::Log { text, .. } = event {
                let _ = report::write_stderr(format!("{text}\n").as_bytes());
            }
        });
    }
    let finished = code_mode.run(source, &tools, options).await;
    servers.close().await;
    print_report(&finished?, format)
}

fn print_report(finished: &Report, format: Format) -> Result<u8> {
    match format {
        Format::Json => report::print_json(finished)?,
        Format::Text if finished.result.is_null() || finished.result == "" => {}
        // As with a command, what a program has to say is passed on as it is.
        Format::Text => report::write_stdout(format!("{}\n", finished.result_text()).as_bytes())?,
    }
    if let (Some(error), Format::Text) = (&finished.error, format) {
        report::note(error);
    }
    Ok(if finished.success { SUCCESS } else { PROGRAM_FAILED })
}

/// Asks at the terminal, one question at a time. Stdin may have been the program.
async fn ask(terminal: Arc<Mutex<()>>, request: ApprovalRequest) -> Result<bool> {
    let _turn = terminal.lock().await;
    let question = printable(&format!("Allow {} {}? [y/N] ", request.tool, request.arguments));
    let answer = tokio::task::spawn_blocking(move || -> io::Result<String> {
        let mut terminal = File::options().read(true).write(true).open("/dev/tty")?;
        terminal.write_all(question.as_bytes())?;
        BufReader::new(terminal).lines().next().unwrap_or(Ok(String::new()))
    });
    let answer = answer.await.map_err(io::Error::other).flatten();
    let answer = answer.map_err(|cause| Error::os("ask at a terminal", cause))?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
