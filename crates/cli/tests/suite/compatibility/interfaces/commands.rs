//! The page of commands, from what each one's `--help` prints.

use super::table;
use crate::support::World;

const INTRODUCTION: &str = "# Commands

Every command takes `--help`, and `--json` for [output that a program can read](output.md).
`belljar --version` prints the version. [Configuration](configuration.md) explains how to write a
`SIZE` or a `TIME`, and how to keep options in a file.
";

/// The headings whose entries belong to one command. Any other heading is a shared group.
const OWN: [&str; 2] = ["Arguments", "Options"];

struct Help {
    name: String,
    about: String,
    usage: String,
    entries: Vec<Entry>,
}

#[derive(PartialEq)]
struct Entry {
    heading: String,
    term: String,
    meaning: String,
}

type Group<'a> = (&'a str, Vec<&'a Entry>);

pub fn page(world: &World) -> String {
    let commands = commands_beneath(world, &[]);
    let groups = shared_groups(&commands);
    let index = commands.iter().map(|it| vec![link(&it.name), it.about.clone()]);
    let index = table(&["Command", "What it does"], &index.collect::<Vec<_>>());
    let mut text = format!("{INTRODUCTION}\n{index}");
    for (heading, entries) in &groups {
        text += &format!("## {heading}\n\n{}", options(entries.iter().copied()));
    }
    text + &commands.iter().map(|command| section(command, &groups)).collect::<String>()
}

fn section(command: &Help, groups: &[Group]) -> String {
    let Help { name, about, usage, entries } = command;
    let taken = groups.iter().filter(|(_, shared)| shared.iter().all(|it| entries.contains(it)));
    let is_shared = |entry: &Entry| taken.clone().any(|(_, shared)| shared.contains(&entry));
    let own = options(entries.iter().filter(|entry| !is_shared(entry)));
    let mut text = format!("## belljar {name}\n\n{about}.\n\n```text\n{usage}\n```\n\n{own}");
    let links: Vec<_> = taken.map(|(it, _)| format!("[{it}](#{})", anchor(it))).collect();
    if !links.is_empty() {
        text += &format!("It also takes: {}.\n\n", links.join(", "));
    }
    text
}

fn options<'a>(entries: impl Iterator<Item = &'a Entry>) -> String {
    let row = |it: &Entry| vec![format!("`{}`", it.term), it.meaning.clone()];
    table(&["Argument or option", "Meaning"], &entries.map(row).collect::<Vec<_>>())
}

fn link(command: &str) -> String {
    format!("[`{command}`](#belljar-{})", anchor(command))
}

fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-")
}

/// For each shared heading, the options that most of the commands with that heading have.
fn shared_groups(commands: &[Help]) -> Vec<Group<'_>> {
    let mut groups: Vec<Group> = Vec::new();
    for entry in commands.iter().flat_map(|command| &command.entries) {
        let heading = entry.heading.as_str();
        let peers = commands.iter().filter(|it| it.entries.iter().any(|it| it.heading == heading));
        let takers = peers.clone().filter(|it| it.entries.contains(entry));
        if OWN.contains(&heading) || takers.count() * 2 <= peers.count() {
            continue;
        }
        match groups.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, entries)) if entries.contains(&entry) => {}
            Some((_, entries)) => entries.push(entry),
            None => groups.push((heading, vec![entry])),
        }
    }
    groups
}

/// The command that these words name or, if it has subcommands, those.
fn commands_beneath(world: &World, words: &[&str]) -> Vec<Help> {
    let help = parse(words.join(" "), &world.belljar(&[words, &["--help"]].concat()).ok());
    let mut found = Vec::new();
    for entry in help.entries.iter().filter(|it| it.heading == "Commands" && it.term != "help") {
        let mut beneath = commands_beneath(world, &[words, &[&entry.term]].concat());
        // Only the list of commands mentions an alias.
        if let [only] = &mut beneath[..] {
            only.about.clone_from(&entry.meaning);
        }
        found.extend(beneath);
    }
    if found.is_empty() { vec![help] } else { found }
}

fn parse(name: String, text: &str) -> Help {
    let (about, rest) = text.split_once("\n\nUsage: ").unwrap();
    let (usage, rest) = rest.split_once("\n\n").unwrap();
    let (mut heading, mut entries) = ("", Vec::<Entry>::new());
    for line in rest.lines().filter(|line| !line.trim().is_empty()) {
        let words = line.trim();
        match line.len() - line.trim_start().len() {
            0 => heading = words.trim_end_matches(':'),
            1..10 => {
                let (term, meaning) = words.split_once("  ").unwrap_or((words, ""));
                let [heading, term, meaning] = [heading, term, meaning.trim()].map(str::to_owned);
                entries.push(Entry { heading, term, meaning });
            }
            _ => continue_meaning(&mut entries.last_mut().unwrap().meaning, words),
        }
    }
    entries.retain(|entry| !["--json", "-h, --help"].contains(&entry.term.as_str()));
    Help { name, about: about.to_owned(), usage: usage.to_owned(), entries }
}

fn continue_meaning(meaning: &mut String, line: &str) {
    match line.strip_prefix("- ").and_then(|value| value.split_once(':')) {
        Some((value, words)) => *meaning += &format!("<br>`{value}`: {}", words.trim()),
        None if line == "Possible values:" => {}
        None if meaning.is_empty() => *meaning += line,
        None if meaning.contains("<br>") => *meaning += &format!("<br>{line}"),
        None => *meaning += &format!(" {line}"),
    }
}
