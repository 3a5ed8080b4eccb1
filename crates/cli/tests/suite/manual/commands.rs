//! Runs each page's `sh` blocks in order, as docs/testing.md describes.

use std::process::Command;

use super::{Page, pages, repository};
use crate::support::{Run, User, World};

/// Their commands work on a checkout of Belljar, not on a user's project.
const FOR_CONTRIBUTORS: [&str; 3] = ["CONTRIBUTING.md", "architecture.md", "testing.md"];

const PRELUDE: &str = r#"
set -Eeo pipefail
trap 'echo "this failed: $BASH_COMMAND" >&2' ERR
expect() {
  local said outcome=prints
  said=$(eval "$1" 2>&1) || outcome=fails
  [[ $outcome == "$2" && $said == *"$3"* ]] || { echo "$1 $outcome: $said" >&2; exit 1; }
}
"#;

/// A line as it is or, if its comment says what happens, as a check of that.
fn checked(line: &str) -> String {
    let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    for outcome in ["prints", "fails"] {
        if let Some((command, text)) = line.split_once(&format!(" # {outcome}: ")) {
            return format!("expect {} {outcome} {}\n", quote(command), quote(text));
        }
    }
    format!("{line}\n")
}

fn script(page: &Page) -> String {
    let blocks = page.blocks.iter().filter(|(language, _)| language == "sh");
    let blocks = blocks.filter(|(_, code)| !code.starts_with("# Needs "));
    blocks.flat_map(|(_, code)| code.lines()).map(checked).collect()
}

/// Runs it as an ordinary user, in a new Git repository that has one commit and the examples.
fn run(script: &str) -> Run {
    let world = World::of(User::Ordinary).unwrap();
    let (bin, examples) = (world.mkdir(world.outside("bin")), world.outside("examples"));
    std::os::unix::fs::symlink(&world.binary, bin.join("belljar")).unwrap();
    Run::of(Command::new("cp").arg("-R").arg(repository().join("examples")).arg(&examples)).ok();
    world.write("README.md", "# A project\n");
    let commit =
        "git config user.name Test; git config user.email test@example.com; git commit -qm Begin";
    world.host(&format!("cp -R ../examples .; git init -qb main; git add .; {commit}")).ok();
    let script = format!("PATH={}:$PATH{PRELUDE}{script}", bin.display());
    Run::of(world.host_command("bash").args(["-c", &script]))
}

#[test]
fn every_pages_commands_do_what_it_says() {
    let mut pages = pages();
    pages.retain(|page| !FOR_CONTRIBUTORS.iter().any(|name| page.path.ends_with(name)));
    pages.retain(|page| !script(page).is_empty());
    assert!(pages.iter().any(|page| page.path.ends_with("first-steps.md")));
    let failures: Vec<_> = std::thread::scope(|scope| {
        let runs: Vec<_> = pages.iter().map(|page| scope.spawn(|| run(&script(page)))).collect();
        let runs = pages.iter().zip(runs.into_iter().map(|run| run.join().unwrap()));
        let failed = runs.filter(|(_, run)| run.status != 0);
        failed.map(|(page, run)| format!("{}:\n{}", page.path.display(), run.stderr)).collect()
    });
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_command_that_does_not_do_what_its_page_says_is_found() {
    let passes = |block: &str| {
        let page = Page::parse(&repository(), &format!("```sh\n{block}\ntrue\n```"));
        run(&script(&page)).status == 0
    };
    assert!(passes("echo 'a b' # prints: a b\nbelljar inspect gone # fails: gone"));
    assert!(passes("# Needs a host.\nfalse"));
    for wrong in ["belljar ls --gone", "echo a # prints: b", "echo a # fails: a"] {
        assert!(!passes(wrong), "{wrong}");
    }
}
