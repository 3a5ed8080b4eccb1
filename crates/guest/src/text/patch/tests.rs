use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn patched(file: &str, patch: &str) -> Result<String> {
    let bytes = hunks::apply(file.as_bytes(), &parse(patch)?[0].hunks)?;
    Ok(String::from_utf8(bytes).unwrap())
}

fn updated(file: &str, hunks: &str) -> Result<String> {
    patched(file, &format!("*** Begin Patch\n*** Update File: f\n{hunks}\n*** End Patch"))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 2000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_diff_turns_its_old_text_into_its_new(
        old in "((a|b|é|-- x|\\+\\+ y|)\n){0,12}[ab]?", new in "((a|b|é|-- x|\\+\\+ y|)\n){0,12}[ab]?",
        radius in 0..4usize,
    ) {
        prop_assume!(old != new);
        let diff = similar::TextDiff::from_lines(&old, &new);
        let patch = diff.unified_diff().context_radius(radius).header("a/f", "b/f").to_string();
        prop_assert_eq!(patched(&old, &patch).map_err(|error| error.to_string()), Ok(new), "{}", patch);
    }

    #[test]
    fn no_patch_panics(
        file in "[ab\r\n]{0,12}",
        patch in "((--- a/f|\\+\\+\\+ b/f|diff --git é|@@|@@ a|@@ -[0-9]{1,20},[012] \\+1 @@|[-+ \\\\][abé]?|\\*\\*\\* (Update File: f|End Patch|End of File)|)\n){0,12}",
        opening in "(--- a/f\n\\+\\+\\+ b/f\n|\\*\\*\\* Update File: f\n)?",
    ) {
        if let Err(error) = patched(&file, &format!("{opening}{patch}")) {
            prop_assert!(!error.to_string().contains('\n'));
        }
    }
}

#[test]
fn wrong_numbers_do_not_matter_if_the_lines_are_there() {
    let patch = "```diff\n--- f\n+++ f\n@@ -40,9 +40,1 @@\n a\n\n-b\n+B\n+C\n```\nThat is all.";
    assert_eq!(patched("x\na\n\nb\n", patch).unwrap(), "x\na\n\nB\nC\n");
}

#[test]
fn a_line_without_its_prefix_is_refused_rather_than_ending_the_hunk() {
    let error =
        patched("a\nb\nc\n", "--- f\n+++ f\n@@ -1,3 +1,3 @@\n-a\n+A\nb\n-c\n+C\n").unwrap_err();
    assert!(error.message().starts_with("line 6 of the patch"), "{error}");
}

#[test]
fn an_anchor_or_the_end_chooses_between_equal_lines() {
    let file = "def f():\n  go\ndef g():\n  go\ndef h():\n  go\n";
    let error = updated(file, "@@\n-  go\n+  stop").unwrap_err();
    assert!(error.message().ends_with("it matches at lines 2, 4, 6"), "{error}");
    let second = updated(file, "@@ def g():\n-  go\n+  stop").unwrap();
    assert_eq!(second, "def f():\n  go\ndef g():\n  stop\ndef h():\n  go\n");
    let last = updated(file, "@@\n-  go\n+  stop\n*** End of File").unwrap();
    assert_eq!(last, "def f():\n  go\ndef g():\n  go\ndef h():\n  stop\n");
}

#[test]
fn lines_that_stay_keep_their_bytes() {
    assert_eq!(
        updated("\u{feff}a  \r\nb\r\nc", " a\n-b\n+B\n c\n+d").unwrap(),
        "\u{feff}a  \r\nB\r\nc\r\nd"
    );
}

#[test]
fn a_patch_that_was_cut_short_is_refused() {
    assert!(patched("a\n", "*** Begin Patch\n*** Update File: f\n-a\n").is_err());
}
