//! Removes the types, and remembers where each piece of the JavaScript came from.

use std::path::Path;

use oxc_allocator::Allocator;
use oxc_ast::ast::Statement;
use oxc_codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc_parser::{ParseOptions, Parser};
use oxc_semantic::SemanticBuilder;
use oxc_span::{GetSpan, SourceType};
use oxc_transformer::{TransformOptions, Transformer};

use crate::fence::unfenced;
use crate::unawaited::last_call;

const FILE_NAME: &str = "program.ts";
const NO_MODULES: &str = "a program is a function's body and cannot import or export: its tools \
    are global functions, and it returns its result (the Node engine has require() and import())";

pub struct Program {
    /// An expression whose value is an async function.
    pub(crate) javascript: String,
    /// In order: a line and column of the JavaScript, and the source's line from there on.
    pub(crate) origins: Vec<[u32; 3]>,
    /// What to log if it returns nothing.
    pub(crate) advice: Option<String>,
}

#[derive(Debug)]
pub struct SyntaxError {
    pub message: String,
    pub line: Option<u32>,
}

impl Program {
    /// `source` is the body of an async function.
    pub fn compile(source: &str) -> Result<Self, SyntaxError> {
        let source = unfenced(source);
        let error = |message: &str, offset: Option<usize>| {
            let lines = |offset| source.bytes().take(offset).filter(|byte| *byte == b'\n').count();
            let line = offset.map(|offset| lines(offset.min(source.trim_end().len())) as u32 + 1);
            SyntaxError { message: message.to_owned(), line }
        };
        macro_rules! check {
            ($step:expr) => {
                if let Some(first) = $step.diagnostics.errors().next() {
                    let offset = first.labels.iter().map(|label| label.offset() as usize).max();
                    return Err(error(&first.message, offset));
                }
            };
        }

        let allocator = Allocator::default();
        let options = ParseOptions { allow_return_outside_function: true, ..Default::default() };
        let module = SourceType::ts().with_module(true);
        let parsed = Parser::new(&allocator, &source, module).with_options(options).parse();
        check!(parsed);
        let mut program = parsed.program;
        let analysis = SemanticBuilder::new().with_check_syntax_error(true).with_enum_eval(true);
        let analysed = analysis.build(&program);
        check!(analysed);
        let scoping = analysed.semantic.into_scoping();
        let transformer =
            Transformer::new(&allocator, Path::new(FILE_NAME), &TransformOptions::default());
        let transformed = transformer.build_with_scoping(scoping, &mut program);
        check!(transformed);

        program.hashbang = None;
        // Where only types were imported or exported, the transformer leaves `export {}`.
        program.body.retain(|it| !(it.is_module_declaration() && it.span().is_empty()));
        if let Some(found) = program.body.iter().find(|it| Statement::is_module_declaration(it)) {
            return Err(error(NO_MODULES, Some(found.span().start as usize)));
        }
        Ok(generate(&program))
    }
}

fn generate(program: &oxc_ast::ast::Program<'_>) -> Program {
    let options = CodegenOptions {
        comments: CommentOptions::disabled(),
        source_map_path: Some(FILE_NAME.into()),
        // Indentation would grow with the square of the nesting.
        indent_width: 0,
        ..CodegenOptions::default()
    };
    let generated = Codegen::new().with_options(options).build(program);
    let tokens = generated.map.iter().flat_map(|map| map.get_tokens());
    // The map counts from 0, stack traces count from 1, and the function's head takes a line.
    let mut origins: Vec<_> = tokens
        .map(|token| [token.get_dst_line() + 2, token.get_dst_col() + 1, token.get_src_line() + 1])
        .collect();
    origins.dedup_by_key(|[line, _, origin]| (*line, *origin));
    let body = mark_declarations(&generated.code, &mut origins);
    let advice = last_call(&program.body).map(|call| {
        format!("[{call} was not awaited, so its result is lost: end with `return await {call}`]")
    });
    Program {
        javascript: format!("(async function () {{ \"use strict\";\n{body}}})"),
        origins,
        advice,
    }
}

/// QuickJS notes no position for a declaration, so it would blame a failed destructuring on the
/// statement before. This puts an empty expression, whose position it does note, in front of each.
fn mark_declarations(code: &str, mut origins: &mut [[u32; 3]]) -> String {
    const MARK: &str = "0;";
    let mut marked = String::with_capacity(code.len());
    for (number, line) in (2..).zip(code.split_inclusive('\n')) {
        let count = origins.partition_point(|[line, ..]| *line <= number);
        let own = origins.split_off_mut(..count).unwrap_or_default();
        let rest = line.strip_prefix("const ").or(line.strip_prefix("let "));
        // A line of a template has no token at its start, and a class can have a field `let`.
        if let [[_, 1, _], later @ ..] = own
            && rest.is_some_and(|rest| !rest.starts_with('='))
        {
            marked.push_str(MARK);
            later.iter_mut().for_each(|[_, column, _]| *column += MARK.len() as u32);
        }
        marked.push_str(line);
    }
    marked
}
