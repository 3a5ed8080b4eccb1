//! `execute_typescript` and `search_tools`.

use belljar_sandbox::Sandbox;
use belljar_wire::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::declarations::{Detail, declare};
use super::functions::functions;
use super::listing::listing;
use super::search::search;
use super::{CodeMode, CodeOptions, Engine, ProgramEvent, Report, RunOptions};
use crate::tools::process::seconds;
use crate::tools::shown::LONGEST_DESCRIPTION;
use crate::tools::{CallContext, Hints, Policy, Tool, ToolOutput, Tools};

const MOST_FOUND: usize = 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Execute {
    /// The body of an async function.
    code: String,
    /// Seconds after which it is ended.
    timeout: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// Names of functions, or words for what they do.
    query: String,
}

impl Tools {
    /// Adds `execute_typescript` and `search_tools`, and then does as
    /// [`with_policy`](Self::with_policy): their text names only the tools that the policy allows.
    /// They are not listed if the sandbox cannot run programs.
    pub fn with_code_mode(
        self,
        sandbox: impl AsRef<Sandbox>,
        options: CodeOptions,
        policy: Policy,
    ) -> Result<Self> {
        let sandbox = sandbox.as_ref();
        options.check()?;
        let code_mode = CodeMode::of(sandbox).map(|it| it.with_options(options.clone()));
        let with_own_tools = |description| {
            let mut tools = self.clone();
            for tool in [execute_tool(code_mode.clone(), description), search_tool()] {
                tools.add(tool.for_models_only().available_if(code_mode.clone().map(drop)))?;
            }
            tools.with_policy(policy.clone())
        };
        let allowed = with_own_tools(String::new())?;
        let introduction = introduction(&options) + "\n\n";
        let room = LONGEST_DESCRIPTION - introduction.len();
        with_own_tools(introduction + &listing(&functions(&allowed), room))
    }
}

fn execute_tool(code_mode: Result<CodeMode>, description: String) -> Tool {
    let run = move |Execute { code, timeout }, context: CallContext| {
        let code_mode = code_mode.clone();
        async move {
            let listener = context.clone();
            let options = RunOptions::new().calls(context.nested_options()).observe(move |event| {
                if let ProgramEvent::Log { text } = event {
                    listener.progress(&format!("{text}\n"));
                }
            });
            let code_mode = code_mode?;
            let limits = code_mode.options.clone().within(seconds(timeout)?)?;
            let is_capped = code_mode.options.has_timeout();
            let mut report =
                code_mode.with_options(limits).run(&code, context.tools(), options).await?;
            if let Some(error) =
                report.error.as_mut().filter(|it| it.name == "TimeoutError" && !is_capped)
            {
                error.message += "; give execute_typescript a longer timeout";
            }
            Ok(ToolOutput::new(text_for_model(&report), json!(report)).failed(!report.success))
        }
    };
    Tool::typed("execute_typescript", description, run).with_output_schema(json!({
        "type": "object",
        "properties": {
            "success": { "type": "boolean" },
            "result": { "description": "What the program returned." },
            "logs": { "type": "array", "items": { "type": "string" } },
            "error": { "description": "Null, or the name, message and line of the failure." },
        },
        "required": ["success", "result", "logs", "error"],
    }))
}

fn text_for_model(report: &Report) -> String {
    let ending = report.error.as_ref().map_or_else(|| report.result_text(), ToString::to_string);
    if report.logs.is_empty() {
        return ending;
    }
    let heading = if report.success { "Result" } else { "Error" };
    format!("Logs:\n{}\n\n{heading}:\n{ending}", report.logs.join("\n"))
}

fn search_tool() -> Tool {
    let description = "Get the TypeScript signatures and descriptions of the functions that \
        execute_typescript programs can call.";
    let find = |Search { query }, context: CallContext| async move {
        let all = functions(context.tools());
        let found = search(&all, &query);
        let (shown, rest) = found.split_at(found.len().min(MOST_FOUND));
        let declared: Vec<_> = shown.iter().map(|it| declare(it, Detail::Full)).collect();
        let text = match (shown, rest) {
            ([], _) => "No function matches. Try other words, or a name.".to_owned(),
            (_, []) => declared.join("\n"),
            _ => format!("{}\n// {} more match less well.", declared.join("\n"), rest.len()),
        };
        let names: Vec<_> = shown.iter().map(|it| &it.name).collect();
        let structured =
            json!({ "functions": names, "declarations": declared.join("\n"), "more": rest.len() });
        Ok(ToolOutput::new(text, structured))
    };
    Tool::typed("search_tools", description, find).with_hints(Hints::READ_ONLY)
}

fn introduction(options: &CodeOptions) -> String {
    let reach = match options.engine {
        Engine::QuickJs => "It has no imports, files, network or processes, only these functions",
        Engine::Node => "It runs in the sandbox's Node, with require() and these functions",
    };
    let bound = if options.has_timeout() { "at most" } else { "unless you give a timeout" };
    format!(
        "Run a TypeScript program that calls many tools, and get back only what it returns or \
        logs. Use it to loop, filter or combine without reading every result. The code is the body \
        of an async function: use await, Promise.all and return. Values must be JSON. A failed \
        call throws. It runs for {} {bound}. {reach}; search_tools describes them in full.",
        humantime::format_duration(options.time_allowed())
    )
}
