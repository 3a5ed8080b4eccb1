use std::io::Write;

use belljar_spec::SandboxSpec;

use super::lane::{FILE_BYTES, FILES};
use super::*;

/// So many of [`numbered`] fill a file.
const PER_FILE: usize = FILE_BYTES as usize / 3000;

fn new_log() -> (tempfile::TempDir, EventLog) {
    let folder = tempfile::tempdir().unwrap();
    let log =
        EventLog { folder: folder.path().join("events"), owner: None, tails: Default::default() };
    (folder, log)
}

fn numbered(number: usize) -> What {
    What::ConnectionFailed { error: format!("{number:3000}") }
}

fn write(log: &EventLog, events: impl IntoIterator<Item = What>) {
    events.into_iter().for_each(|what| log.append(&what, &Redaction::default()));
}

fn all(reader: &mut Reader) -> Vec<Event> {
    std::iter::from_fn(|| reader.read().unwrap()).collect()
}

fn number_of(event: &Event) -> usize {
    let What::ConnectionFailed { error } = &event.what else { panic!("{event:?}") };
    error.trim().parse().unwrap()
}

#[test]
fn a_reader_that_resumes_sees_each_event_of_racing_writers_once_across_files() {
    let (_folder, log) = new_log();
    let (each, mut seen, mut cursor) = (PER_FILE * 3 / 4, Vec::new(), None);
    std::thread::scope(|scope| {
        let writers: Vec<_> = (0..4)
            .map(|writer| {
                let log = &log;
                scope.spawn(move || write(log, (writer * each..(writer + 1) * each).map(numbered)))
            })
            .collect();
        let mut is_done = false;
        while !is_done {
            is_done = writers.iter().all(|writer| writer.is_finished());
            for event in all(&mut log.read(cursor, false)) {
                seen.push(number_of(&event));
                cursor = Some(event.cursor.to_string().parse().unwrap());
            }
        }
    });
    seen.sort();
    assert_eq!(seen, Vec::from_iter(0..4 * each));
}

#[test]
fn a_flood_is_bounded_spares_other_events_and_shows_as_a_gap() {
    let (_folder, log) = new_log();
    log.started(StartCause::Created);
    let (before, count) = (log.end().unwrap(), PER_FILE * (FILES as usize + 2));
    write(&log, (0..count).map(numbered));
    assert_eq!(std::fs::read_dir(log.folder.join("refusals")).unwrap().count() as u64, FILES);
    let kept = all(&mut log.read(None, false));
    assert_eq!(kept[0].what, What::Started { cause: StartCause::Created });
    let numbers: Vec<_> = kept[1..].iter().map(number_of).collect();
    assert!(numbers[0] > 0 && numbers == Vec::from_iter(numbers[0]..count));
    let resumed = all(&mut log.read(Some(before), false));
    assert_eq!(resumed[0].what, What::Gap { events: None });
    assert_eq!(resumed[1..], kept[1..]);
    assert_eq!(all(&mut log.read(Some(kept[0].cursor), false)), kept[1..]);
}

#[test]
fn a_torn_line_costs_no_other_event() {
    let (_folder, log) = new_log();
    write(&log, [numbered(1)]);
    let mut file = File::options().append(true).open(log.folder.join("refusals/0.jsonl")).unwrap();
    file.write_all(b"{\"time\":\"20").unwrap();
    write(&log, [numbered(2)]);
    assert_eq!(Vec::from_iter(all(&mut log.read(None, false)).iter().map(number_of)), [1, 2]);
}

#[test]
fn secrets_are_hidden_before_a_text_is_cut() {
    let (_folder, log) = new_log();
    let spec = SandboxSpec::new().env("API_TOKEN", "variable-value").env("MODE", "release");
    let paths = [
        "variable-value release https://me:pa@ss@example.com/a@b".to_owned(),
        "x".repeat(3950) + &"Secret".repeat(20) + &"y".repeat(100),
    ];
    let redaction = Redaction::new(&spec, ["Secret".repeat(20)]);
    log.append(&What::Applied { paths: paths.into() }, &redaction);
    let What::Applied { paths } = all(&mut log.read(None, false)).remove(0).what else { panic!() };
    assert_eq!(paths[0], "<hidden> release https://<hidden>@example.com/a@b");
    assert!(paths[1].ends_with('…') && paths[1].contains("x<"), "{}", paths[1]);
}
