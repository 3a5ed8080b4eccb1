//! Suspending a command, and leaving and rejoining a terminal.

use rustix::termios::{self, LocalModes, Winsize};

use super::terminal::Person;
use crate::support::{World, eventually};

for_each_provider!(
    ctrl_z_gives_the_shell_back_and_fg_resumes,
    a_terminal_outlasts_the_detach_key_and_a_closed_window_and_is_redrawn,
);

/// Like an editor, it reads keys raw and suspends itself.
const EDITOR: &str = r#"stty raw -echo; echo "ed""iting"; head -c1 >/dev/null
    stty sane; echo "lea""ving"; kill -TSTP 0; echo "ba""ck"; read line; echo "got $line""#;

fn at_a_shell(world: &World) -> Person {
    let mut shell = world.host_command("env");
    shell.arg(format!("B={}", world.binary.display())).arg(format!("EDITOR={EDITOR}"));
    let mut person = Person::running(world, shell.args(["PS1=host> ", "bash", "--norc", "-i"]));
    person.sees("host> ");
    person
}

fn suspend_and_resume(person: &mut Person) {
    person.types("\x1a");
    person.sees("Stopped");
    person.types("echo on-ho''st; fg\r");
    person.sees("on-host");
}

fn ctrl_z_gives_the_shell_back_and_fg_resumes(world: World) {
    world.create(&[]);
    let mut person = at_a_shell(&world);
    for options in ["", "--no-tty"] {
        let script = r#"trap "echo go\"\"es-on; exit 7" CONT; echo re""ady; while :; do sleep 300 & wait; done"#;
        person.types(&format!("$B exec dev {options} -- sh -c '{script}'\r"));
        person.sees("ready");
        suspend_and_resume(&mut person);
        person.sees("goes-on");
        person.sees("host> ");
        person.types("echo status=$?\r");
        person.sees("status=7");
    }
    for start in
        ["$B exec dev --", "attached() { $B attach dev $($B spawn dev -t -- \"$@\"); }; attached"]
    {
        person.types(&format!("{start} sh -c \"$EDITOR\"\r"));
        person.sees("editing");
        suspend_and_resume(&mut person);
        person.sees("back");
        person.types("more\r");
        person.sees("got more");
        person.sees("host> ");
    }
}

fn a_terminal_outlasts_the_detach_key_and_a_closed_window_and_is_redrawn(world: World) {
    world.create(&[]);
    world.belljar(&["attach", "dev", "--json"]).error("NOT_FOUND");
    let script = r#"printf '\033[?1049h\033[6nwiped\033[2J\033[Hshown\n'
        while read line; do echo "$line at $(stty size)"; [ "$line" != bye ] || exit 6; done"#;
    let id = world.spawn(&["--tty"], script);
    world.belljar(&["wait", "dev", &id, "--for-text", "shown"]).ok();

    let mut first = Person::at(&world, &["attach", "dev"]);
    first.sees("\x1b[?1049h");
    first.types("one\r");
    first.sees("one at 24 80");
    first.types("\x1c");
    first.sees("\x1b[?1049l");
    first.sees(&format!("belljar attach dev {id}"));
    assert!(first.client.wait().unwrap().success());
    assert!(termios::tcgetattr(&first.terminal).unwrap().local_modes.contains(LocalModes::ICANON));

    let mut second = Person::at(&world, &["attach", "dev", &id]);
    second.sees("one at 24 80");
    let window = std::fs::File::open("/dev/null").unwrap();
    drop(std::mem::replace(&mut second.terminal, window));
    eventually("the closed window's client ends", || second.client.try_wait().unwrap().is_some());

    let mut sized = world.host_command("sh");
    sized.args(["-c", "stty rows 31 cols 101; exec $0 attach dev"]).arg(&world.binary);
    let mut third = Person::running(&world, &sized);
    let drawn = third.sees("one at 24 80");
    assert!(
        drawn.contains("shown") && !drawn.contains("wiped") && !drawn.contains("[6n"),
        "{drawn:?}"
    );
    third.types("two\r");
    third.sees("two at 31 101");
    let size = Winsize { ws_row: 20, ws_col: 70, ws_xpixel: 0, ws_ypixel: 0 };
    termios::tcsetwinsize(&third.terminal, size).unwrap();
    eventually("it follows the window", || {
        third.types("size\r");
        third.sees("size at ");
        third.sees("\n").starts_with("20 70")
    });
    third.types("bye\r");
    assert_eq!(third.client.wait().unwrap().code(), Some(6));

    let piped = world.spawn(&[], &world.unique_sleep());
    world.belljar(&["attach", "dev", &piped]).fails_with("has no terminal");
}
