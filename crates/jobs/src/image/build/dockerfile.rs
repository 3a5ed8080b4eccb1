//! Reads a Dockerfile into stages of steps, and refuses what cannot be built before anything runs.

use std::path::Path;

use belljar_base::text::{printable, read_settings};
use belljar_wire::{Error, ErrorCode, Result};
use parse_dockerfile::{self as parsed, Instruction, JsonOrStringArray, UnescapedString};

use super::here_documents::{self, Script};

const LONGEST_TITLE: usize = 100;

pub struct Dockerfile {
    /// As messages name it.
    pub name: String,
    pub escape: char,
    /// The `ARG`s before the first stage.
    pub arguments: Vec<Step>,
    pub stages: Vec<Stage>,
}

pub struct Stage {
    pub line: usize,
    pub name: Option<String>,
    pub base: String,
    pub platform: Option<String>,
    pub steps: Vec<Step>,
}

/// Its texts still have their quotes and variables.
pub struct Step {
    pub line: usize,
    pub title: String,
    pub action: Action,
}

pub enum Action {
    Arg(String),
    Env(String),
    Label(String),
    User(String),
    Workdir(String),
    Expose(Vec<String>),
    Volume(Vec<String>),
    Shell(Vec<String>),
    Cmd(Program),
    Entrypoint(Program),
    Run(Run),
    Copy(Copy),
    /// It is for a container engine that watches what it runs.
    NoEffect,
}

pub enum Program {
    Words(Vec<String>),
    Shell(String),
    /// It begins with `#!`.
    File(String),
}

pub struct Run {
    pub program: Program,
    pub is_offline: bool,
    /// Folders whose contents stay out of the image.
    pub caches: Vec<String>,
}

pub struct Copy {
    pub sources: Vec<Source>,
    pub destination: String,
    pub from: Option<String>,
    pub mode: Option<String>,
    /// As `ADD` does.
    pub unpacks: bool,
}

pub enum Source {
    Path(String),
    Text { name: String, text: String, expands: bool },
}

/// The part of a file that the parser is reading, after a head that stands for what came before.
struct Reader<'a> {
    text: &'a str,
    escape: char,
    /// How far lines have been counted, and the line there.
    position: usize,
    line: usize,
}

impl Dockerfile {
    pub fn read(path: &Path) -> Result<Self> {
        let mut text = read_settings(path)? + "\n";
        let name = path.display().to_string();
        let escape = escape_of(&text);
        let mut file = Self { name, escape, arguments: Vec::new(), stages: Vec::new() };
        let (mut line, mut skipped) = (1, 0);
        // The parser knows few of the places of a here-document, so it starts again after each.
        while let Some((end, end_line)) = file.read_part(&text, line, skipped)? {
            text = format!("#escape={escape}\nFROM before\n{}", &text[end..]);
            (line, skipped) = (end_line - 2, 1);
        }
        Ok(file)
    }

    pub fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.name)
    }

    /// Returns the end of a `RUN`'s here-documents and the line there, if it stopped at one.
    fn read_part(
        &mut self,
        text: &str,
        line: usize,
        skipped: usize,
    ) -> Result<Option<(usize, usize)>> {
        let mut reader = Reader { text, escape: self.escape, position: 0, line };
        let name = self.name.clone();
        let wrong = |cause: parsed::Error| {
            let message = cause.to_string();
            let message = printable(message.split(" at line ").next().unwrap_or_default());
            Error::invalid(format!("{name}:{}: {message}", cause.line().max(1) + line - 1))
        };
        for instruction in parsed::parse_iter(text).map_err(wrong)?.skip(skipped) {
            let instruction = instruction.map_err(wrong)?;
            let start = start_of(&instruction).unwrap_or(reader.position);
            let line = reader.advance(start);
            let resumes_at = self.add(&reader, instruction);
            if let Some(end) = resumes_at.map_err(|error| error.context(self.place(line)))? {
                return Ok(Some((end, reader.advance(end))));
            }
        }
        Ok(None)
    }

    fn add(&mut self, reader: &Reader<'_>, instruction: Instruction<'_>) -> Result<Option<usize>> {
        let (line, mut resumes_at) = (reader.line, None);
        let action = match instruction {
            Instruction::From(from) => {
                let [platform] = flags("FROM", &from.options, ["platform"])?;
                let name = from.as_.map(|(_, name)| name.value.to_lowercase());
                if name.is_some() && self.stages.iter().any(|stage| stage.name == name) {
                    return Err(Error::invalid("an earlier stage has this name"));
                }
                let base = owned(&from.image);
                self.stages.push(Stage { line, name, base, platform, steps: Vec::new() });
                return Ok(None);
            }
            Instruction::Arg(it) => Action::Arg(owned(&it.arguments)),
            Instruction::Env(it) => Action::Env(owned(&it.arguments)),
            Instruction::Label(it) => Action::Label(owned(&it.arguments)),
            Instruction::User(it) => Action::User(owned(&it.arguments)),
            Instruction::Workdir(it) => Action::Workdir(owned(&it.arguments)),
            Instruction::Expose(it) => Action::Expose(all_owned(&it.arguments)),
            Instruction::Shell(it) => Action::Shell(all_owned(&it.arguments)),
            Instruction::Volume(it) => Action::Volume(match it.arguments {
                JsonOrStringArray::Json(folders) => all_owned(&folders.value),
                JsonOrStringArray::String(folders) => all_owned(&folders),
            }),
            Instruction::Cmd(it) => Action::Cmd(reader.program(&it.arguments)?),
            Instruction::Entrypoint(it) => Action::Entrypoint(reader.program(&it.arguments)?),
            Instruction::Run(it) => Action::Run(reader.run(&it, &mut resumes_at)?),
            Instruction::Copy(it) => reader.copy(&it.options, &it.src, &it.dest, false)?,
            Instruction::Add(it) => reader.copy(&it.options, &it.src, &it.dest, true)?,
            Instruction::Healthcheck(_) | Instruction::Stopsignal(_) => Action::NoEffect,
            Instruction::Maintainer(_) => Action::NoEffect,
            _ => return Err(unsupported(reader.title().split(' ').next().unwrap_or_default())),
        };
        let steps = self.stages.last_mut().map_or(&mut self.arguments, |stage| &mut stage.steps);
        steps.push(Step { line, title: reader.title(), action });
        Ok(resumes_at)
    }
}

impl Reader<'_> {
    /// Returns the line of `position`.
    fn advance(&mut self, position: usize) -> usize {
        self.line += self.text[self.position..position].matches('\n').count();
        self.position = position;
        self.line
    }

    fn title(&self) -> String {
        let line = self.text[self.position..].lines().next().unwrap_or_default();
        let words: Vec<_> = line.split_whitespace().collect();
        printable(&words.join(" ").chars().take(LONGEST_TITLE).collect::<String>())
    }

    /// Joins continued lines, without the comments and blank lines among them.
    fn joined(&self, text: &str) -> String {
        let is_left_out = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
        let lines = text.lines().enumerate().filter(|(at, line)| *at == 0 || !is_left_out(line));
        lines.map(|(_, line)| line.trim_end().strip_suffix(self.escape).unwrap_or(line)).collect()
    }

    fn program(&self, command: &parsed::Command<'_>) -> Result<Program> {
        match command {
            parsed::Command::Exec(words) => Ok(Program::Words(all_owned(&words.value))),
            parsed::Command::Shell(text) => Ok(Program::Shell(self.joined(text.value))),
            _ => Err(unsupported("this form of a command")),
        }
    }

    fn run(&self, run: &parsed::RunInstruction<'_>, resumes_at: &mut Option<usize>) -> Result<Run> {
        let [network, _] = flags("RUN", &run.options, ["network", "mount"])?;
        if let Some(other) = network.as_ref().filter(|it| *it != "none" && *it != "default") {
            return Err(unsupported(&format!("RUN --network={other}")));
        }
        let mounts = run.options.iter().filter(|flag| flag.name.value == "mount");
        let caches =
            mounts.map(|flag| cache_folder(flag.value.as_ref().map_or("", |it| &it.value)));
        let mut program = self.program(&run.arguments)?;
        if let parsed::Command::Shell(text) = &run.arguments {
            let start = run.options.last().map_or(run.run.span.end, |flag| flag.span().end);
            let line = self.joined(&self.text[start..text.span.end]);
            let after = self.text[text.span.end..].split_once('\n').map_or("", |(_, rest)| rest);
            if let Some(Script { text, is_file, rest }) = here_documents::script(&line, after)? {
                program = if is_file { Program::File(text) } else { Program::Shell(text) };
                *resumes_at = Some(self.text.len() - rest.len());
            }
        }
        let is_offline = network.is_some_and(|network| network == "none");
        Ok(Run { program, is_offline, caches: caches.collect::<Result<_>>()? })
    }

    fn copy(
        &self,
        options: &[parsed::Flag<'_>],
        sources: &[parsed::Source<'_>],
        destination: &UnescapedString<'_>,
        unpacks: bool,
    ) -> Result<Action> {
        let keyword = if unpacks { "ADD" } else { "COPY" };
        // Whoever runs an image owns its files, and each layer is kept apart anyway.
        let [from, mode, ..] = flags(keyword, options, ["from", "chmod", "chown", "link"])?;
        let source = |source: &parsed::Source<'_>| match source {
            parsed::Source::Path(path) => Ok(Source::Path(owned(path))),
            parsed::Source::HereDoc(document) => Ok(Source::Text {
                name: self.text[document.span.end..].lines().next().unwrap_or_default().to_owned(),
                text: document.value.to_string(),
                expands: document.expand,
            }),
            _ => Err(unsupported("this form of a source")),
        };
        let sources: Vec<_> = sources.iter().map(source).collect::<Result<_>>()?;
        for source in &sources {
            if let Source::Path(path) = source {
                refuse_address(keyword, path)?;
            }
        }
        Ok(Action::Copy(Copy { sources, destination: owned(destination), from, mode, unpacks }))
    }
}

pub fn refuse_address(keyword: &str, source: &str) -> Result<()> {
    match source.contains("://") || source.starts_with("git@") {
        true => Err(unsupported(&format!("{keyword} of a URL")).with_hint("fetch it in a RUN")),
        false => Ok(()),
    }
}

pub fn unsupported(what: &str) -> Error {
    Error::new(ErrorCode::FeatureNotSupported, format!("{} is not supported", printable(what)))
}

/// The values of the `known` flags. Any other is refused.
fn flags<const N: usize>(
    keyword: &str,
    given: &[parsed::Flag<'_>],
    known: [&str; N],
) -> Result<[Option<String>; N]> {
    if let Some(other) = given.iter().find(|flag| !known.contains(&&*flag.name.value)) {
        return Err(unsupported(&format!("{keyword} --{}", other.name.value)));
    }
    let find = |name| given.iter().rfind(|flag| flag.name.value == name);
    Ok(known.map(|name| find(name).map(|flag| flag.value.as_ref().map(owned).unwrap_or_default())))
}

fn cache_folder(mount: &str) -> Result<String> {
    let fields = || mount.split(',').filter_map(|field| field.split_once('='));
    let field = |keys: &[&str]| fields().find(|(key, _)| keys.contains(key)).map(|it| it.1);
    match (field(&["type"]).unwrap_or("bind"), field(&["target", "dst", "destination"])) {
        _ if field(&["from"]).is_some() => Err(unsupported("RUN --mount with from=")),
        ("cache" | "tmpfs", Some(folder)) => Ok(folder.to_owned()),
        ("cache" | "tmpfs", None) => Err(Error::invalid("RUN --mount needs a target")),
        (kind, _) => Err(unsupported(&format!("RUN --mount=type={kind}"))),
    }
}

/// The parser that reads step by step does not tell it.
fn escape_of(text: &str) -> char {
    let head: String = text.split_inclusive('\n').take_while(|it| it.starts_with('#')).collect();
    let head = head + "FROM any";
    let directive = parsed::parse(&head).ok().and_then(|file| file.parser_directives.escape);
    directive.map_or('\\', |directive| directive.value.value)
}

fn start_of(instruction: &Instruction<'_>) -> Option<usize> {
    let keyword = match instruction {
        Instruction::Add(it) => &it.add,
        Instruction::Arg(it) => &it.arg,
        Instruction::Cmd(it) => &it.cmd,
        Instruction::Copy(it) => &it.copy,
        Instruction::Entrypoint(it) => &it.entrypoint,
        Instruction::Env(it) => &it.env,
        Instruction::Expose(it) => &it.expose,
        Instruction::From(it) => &it.from,
        Instruction::Healthcheck(it) => &it.healthcheck,
        Instruction::Label(it) => &it.label,
        Instruction::Maintainer(it) => &it.maintainer,
        Instruction::Onbuild(it) => &it.onbuild,
        Instruction::Run(it) => &it.run,
        Instruction::Shell(it) => &it.shell,
        Instruction::Stopsignal(it) => &it.stopsignal,
        Instruction::User(it) => &it.user,
        Instruction::Volume(it) => &it.volume,
        Instruction::Workdir(it) => &it.workdir,
        _ => return None,
    };
    Some(keyword.span.start)
}

fn owned(text: &UnescapedString<'_>) -> String {
    text.value.to_string()
}

fn all_owned(texts: &[UnescapedString<'_>]) -> Vec<String> {
    texts.iter().map(owned).collect()
}
