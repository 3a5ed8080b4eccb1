use super::{check_out, typed, world};

const SERVE: &str = "npx vite --port 5173 >/dev/null & curl -so /dev/null --retry 100 --retry-delay 1 --retry-connrefused localhost:5173";

/// Runs shell text beside a dev server. It must print the page, and leave a picture.
fn assert_photographed(options: &str, script: &str) {
    let Some(mut world) = world() else { return };
    check_out(&mut world, "vite");
    let said = typed(&world, &format!("belljar run {options} -- bash -c '{SERVE}; {script}'")).ok();
    assert!(said.contains("The sum is 3"), "{said}");
    assert!(std::fs::read(world.workspace.join("page.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn chromium_starts_with_its_defaults() {
    assert_photographed(
        "",
        "chromium --headless --screenshot=page.png --dump-dom http://localhost:5173",
    );
}

#[test]
fn playwright_starts_with_its_defaults() {
    assert_photographed("", "node photograph.js");
}

#[test]
fn with_allow_nesting_chromium_keeps_its_own_sandbox() {
    let script = "test -z \"$CHROME_EXTRA_FLAGS\" && node photograph.js --with-sandbox";
    assert_photographed("--allow-nesting", script);
}
