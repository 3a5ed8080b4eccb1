use super::{check_out, typed, world};

/// Every file outside `.git` with a digest, but for the caches that hold times.
const FILES: &str = "git status --porcelain; git log --format='%an %s %T'; git lfs ls-files
    find . \\( -name .git -o -name incremental -o -name .vite -o -name __pycache__ \\) -prune -o \\
      -type l -printf '%p %l\\n' -o -type f -printf '%p\\n' | sort
    cat built/* | sha256sum";

/// Does the same work on the host and in a sandbox with no options, and returns what it printed.
fn assert_same_inside(project: &str, work: &str) -> Option<String> {
    let mut world = world()?;
    let work = format!(
        "{work}; echo more >>notes.txt; git lfs track data.bin; seq 9 >data.bin; git add -A; git commit -qm Work"
    );
    let [outside, inside] = ["", "belljar run --"].map(|start| {
        check_out(&mut world, project);
        let said = typed(&world, &format!("{start} bash -ec '{work}' 2>&1")).ok();
        (said, typed(&world, FILES).ok())
    });
    assert!(!inside.0.contains("belljar: "), "{}", inside.0);
    assert!(inside.1.starts_with("Developer Work "), "{}", inside.1);
    assert!(inside.1.contains(" * data.bin\n"), "{}", inside.0);
    let differing = |ours: &str, theirs: &str| -> Vec<String> {
        let theirs: std::collections::HashSet<_> = theirs.lines().collect();
        ours.lines().filter(|line| !theirs.contains(line)).map(str::to_owned).collect()
    };
    let differences = [differing(&inside.1, &outside.1), differing(&outside.1, &inside.1)];
    assert_eq!(differences, [[""; 0]; 2], "only inside, and only outside");
    Some(inside.0)
}

#[test]
fn a_python_project_builds_tests_and_commits_and_keeps_its_environment() {
    let work = "touch .venv/kept; uv run python -m pytest -q; ls .venv/kept; pyflakes *.py; pycodestyle *.py
        uv build -q --wheel -o built";
    if let Some(said) = assert_same_inside("python", work) {
        assert!(said.contains("1 passed"), "{said}");
    }
}

#[test]
fn a_vite_project_builds_tests_and_commits_through_husky() {
    if let Some(said) = assert_same_inside("vite", "command -v node; npm run build; npm test") {
        assert!(said.contains("fnm_multishells") && said.contains("the hook ran"), "{said}");
    }
}

#[test]
fn a_rust_project_builds_tests_and_commits() {
    let work = "cargo test -q; cargo build -q; mkdir built; target/debug/sum >built/said";
    if let Some(said) = assert_same_inside("rust", work) {
        assert!(said.contains("1 passed"), "{said}");
    }
}

#[test]
fn a_java_project_builds_tests_and_commits() {
    let work = "$JAVA_HOME/bin/javac -d built Sum.java; java -ea -cp built Sum";
    if let Some(said) = assert_same_inside("java", work) {
        assert!(said.contains("/.sdkman/"), "{said}");
    }
}

#[test]
fn the_homes_keys_and_tokens_cannot_be_read() {
    let Some(mut world) = world() else { return };
    let planted = world.read(world.home.join("secrets.txt"));
    // They have one word in common. Toolchains are too large to search, and hold none.
    let search = "find ~ /run/belljar -type f -size -2 -print0 2>/dev/null | xargs -0 grep -l lived-in-secret; env | grep lived-in-secret; true";
    for project in ["python", "vite"] {
        check_out(&mut world, project);
        let outside = typed(&world, &format!("sh -c '{search}'")).ok();
        assert!(planted.lines().all(|path| outside.contains(path)), "{outside}");
        assert!(outside.contains("GITHUB_TOKEN="), "{outside}");
        assert_eq!(typed(&world, &format!("belljar run -- sh -c '{search}'")).ok(), "");
    }
}

#[test]
fn java_fits_its_heap_to_the_memory_limit() {
    let Some(home) = world().map(|world| world.home.clone()) else { return };
    // As whoever runs the tests, who has a cgroup to give.
    let world = crate::support::World::new();
    world.write("Churn.java", include_str!("Churn.java"));
    let java = home.join(".sdkman/candidates/java/current");
    let mut run = world.command(&[
        "run",
        "--memory=512M",
        "--cpus=1",
        "--",
        "sh",
        "-c",
        "$JAVA_HOME/bin/java Churn.java",
    ]);
    let said = crate::support::Run::of(run.env("JAVA_HOME", java)).ok();
    let (heap, processors) = said.split_once(' ').unwrap();
    assert!((100..=128).contains(&heap.parse().unwrap()) && processors == "1", "{said}");
}

#[test]
fn pg_virtualenv_serves_a_query() {
    let Some(world) = world() else { return };
    let said = typed(&world, "belljar run -- pg_virtualenv psql -Atc 'select 6 * 7'").ok();
    assert!(said.contains("\n42\n"), "{said}");
}
