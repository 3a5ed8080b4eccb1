//! `run_cell`

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use belljar_wire::{Capability, ErrorCode, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::plain::plain;
use super::{DEFAULT_TIMEOUT, reason, seconds};
use crate::interpreter::{Cell, CellStatus, Execution, Interpreter, Language, RichResult};
use crate::tools::builtin::{Job, Kit};
use crate::tools::{Tool, ToolOutput};

const MOST_IMAGES: usize = 8;
/// In base64. It is the most that models' APIs take.
const LARGEST_IMAGE: usize = 5 << 20;

pub(super) fn tool(kit: &Kit) -> Tool {
    let description = "Run code in a Jupyter kernel, whose variables last between calls. You get \
        what it prints, the value of its last expression, and its plots as images.";
    let tool = kit.tool("run_cell", Capability::Processes, description, run_cell);
    tool.returning::<Ran>().needing_kernel(kit.sandbox_has(Interpreter::seems_installed))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    code: String,
    /// python, the default, or javascript
    language: Option<String>,
    /// Seconds after which it is interrupted; 120 by default
    timeout: Option<f64>,
    /// Drop all variables first
    restart: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Ran<'a> {
    status: CellStatus,
    stdout: &'a str,
    stderr: &'a str,
    /// The value of the last expression, as text
    value: Option<&'a str>,
    traceback: Option<&'a str>,
}

async fn run_cell(job: Job, arguments: Arguments) -> Result<ToolOutput> {
    let language: Language = arguments.language.map_or(Ok(Language::Python), |it| it.parse())?;
    let timeout = seconds(arguments.timeout)?.unwrap_or(DEFAULT_TIMEOUT);
    let interpreter = Interpreter::of(&job.sandbox)?;
    if arguments.restart == Some(true) {
        match interpreter.restart(&language.to_string()).await {
            Err(error) if error.code() == ErrorCode::NotFound => {}
            restarted => restarted?,
        }
    }
    let cell = interpreter.start(Cell::new(arguments.code).language(language).timeout(timeout));
    let hear = |text: &str| job.report_output(&mut Default::default(), text.as_bytes());
    let execution = Execution::collect(cell.await?, hear).await?;

    let Execution { stdout, stderr, results, error, end, .. } = &execution;
    let traceback = error.as_ref().map(|error| error.traceback.as_str());
    let ran = Ran { status: end.status, stdout, stderr, value: execution.text(), traceback };
    let mut output = ToolOutput::new("", json!(ran));
    let shown: Vec<_> = results.iter().map(|result| show(result, &mut output)).collect();
    let verdict = verdict(&execution, timeout.as_secs_f64());
    let parts = [stdout.as_str(), stderr].into_iter().chain(shown.iter().map(String::as_str));
    let parts = parts.chain(traceback).chain([verdict.as_str()]).filter(|it| !it.is_empty());
    let parts: Vec<_> = parts.map(|part| plain(part.trim_end().as_bytes())).collect();
    output.text = parts.join("\n");
    Ok(output)
}

/// A result's text. Its picture goes into `output`.
fn show(result: &RichResult, output: &mut ToolOutput) -> String {
    let RichResult { text, markdown, latex, html, svg, png, jpeg, .. } = result;
    // Beside Markdown or LaTeX, plain text only names a type. HTML says the same at more length.
    let text = [markdown, latex, text, html].into_iter().flatten().next();
    let text = text.map_or("", String::as_str);
    let (media_type, signature, base64): (_, &[u8], _) = match (png, jpeg) {
        (Some(png), _) => ("image/png", b"\x89PNG\r\n\x1a\n", png),
        (_, Some(jpeg)) => ("image/jpeg", b"\xff\xd8\xff", jpeg),
        _ if svg.is_some() => return format!("{text} [an SVG, not shown: draw it as a PNG]"),
        _ => return text.to_owned(),
    };
    let note = if output.images.len() == MOST_IMAGES {
        format!("an image, not shown: a call shows {MOST_IMAGES}")
    } else if base64.len() > LARGEST_IMAGE {
        "an image, too large to show".to_owned()
    } else if !BASE64_STANDARD.decode(base64).is_ok_and(|file| file.starts_with(signature)) {
        // A model's API would refuse the whole conversation.
        format!("not shown: it is not {media_type}")
    } else {
        output.images.push(crate::tools::Image {
            media_type: media_type.to_owned(),
            base64: base64.clone(),
        });
        format!("image {}", output.images.len())
    };
    format!("{text} [{note}]").trim_start().to_owned()
}

fn verdict(Execution { end, dropped_results, .. }: &Execution, timeout: f64) -> String {
    let status = match end.status {
        CellStatus::Ok => "ok".to_owned(),
        CellStatus::Error | CellStatus::Died => "failed".to_owned(),
        CellStatus::Interrupted => "interrupted".to_owned(),
        CellStatus::TimedOut => format!("timed out after {timeout} s"),
    };
    let notes = [
        Some(status),
        end.fresh.then(|| "this was the first cell of a new kernel".to_owned()),
        end.state_lost.then(|| "the kernel has ended, and its variables are gone".to_owned()),
        (*dropped_results > 0).then(|| format!("{dropped_results} more results were left out")),
        reason::denial(&end.denied_hosts),
    ];
    notes.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
