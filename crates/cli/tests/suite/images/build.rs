//! `image build` and `image commit`.

use serde_json::json;

use super::{BASE, NAME, count, inspect, names, shown, with_base};
use crate::support::images::{Image, Layer};
use crate::support::{Run, World};

for_each_user!(stages_arguments_and_settings_make_the_image, a_commit_saves_the_root_and_no_more);

fn build(world: &World, dockerfile: &str, options: &[&str]) -> Run {
    world.write("Dockerfile", dockerfile.replace("BASE", BASE));
    world.belljar(&[&["image", "build", "-t", NAME, "."], options].concat())
}

fn stages_arguments_and_settings_make_the_image(world: World) {
    let world = with_base(world);
    world.write("source", "text");
    let dockerfile = r#"
        ARG FROM=missing WORD=global
        FROM $FROM AS Maker
        ARG WORD GIVEN=default
        WORKDIR /made
        COPY source .
        RUN cat source >result && \
            # A comment among its lines.
            echo " $WORD $GIVEN $(pwd)" >>result
        FROM BASE AS unused
        RUN false
        FROM BASE
        ENV PATH=/opt:$PATH GREETING="two words"
        LABEL team=a
        EXPOSE 80 53/udp
        COPY --from=maker /made/result /app/
        WORKDIR /app
        USER app
        RUN ["sh", "-c", "rm /old; id -u >user"]
        CMD ["result", "user"]
        ENTRYPOINT ["cat"]
        HEALTHCHECK CMD true"#;
    let from = format!("FROM={BASE}");
    assert_eq!(
        build(&world, dockerfile, &["--build-arg", &from, "--build-arg", "GIVEN=x"]).ok(),
        NAME
    );
    assert_eq!(world.belljar(&["run", "--image", NAME]).ok(), "text global x /made\n1000");
    let script = "echo $PATH $GREETING $WORD; test ! -e /old -a ! -e /made -a ! -e /workspace";
    assert_eq!(shown(&world, NAME, script), "/opt:/bin two words");
    let config = &inspect(&world, NAME)["config"];
    assert_eq!(config["labels"], json!({ "team": "a" }));
    assert_eq!(config["exposed_ports"], json!(["53/udp", "80/tcp"]));
    build(&world, dockerfile, &["--target", "unused"]).fails_with("Dockerfile:11: RUN failed");
    assert_eq!((count(&world, "sandboxes"), count(&world, "scratch")), (0, 0));
}

#[test]
fn what_the_project_hides_stays_out_of_the_image() {
    let world = with_base(World::new());
    for path in ["app/.env", "app/keys/a", "app/token", "app/shown"] {
        world.write(path, "text");
    }
    // The second is not trusted.
    for more in ["", "allow-host = ['example.com']"] {
        world.write("belljar.toml", format!("hide = ['.env', '/app/keys']\n{more}"));
        build(&world, "FROM BASE\nCOPY app /app", &["--secret", "A@example.com=app/token"]).ok();
        world.host("rm belljar.toml").ok();
        assert_eq!(shown(&world, NAME, "ls -A /app"), "shown");
    }
}

#[test]
fn here_documents_are_scripts_inputs_and_files() {
    let world = with_base(World::new());
    let dockerfile = "FROM BASE\nARG WORD=word\nWORKDIR /out
RUN <<END
# FROM is no instruction here.
echo script >1
END
RUN cat <<-'A' >2 && cat <<B >3
\t$WORD
\tA
$WORD
B
RUN <<END
#!/bin/cat
END
COPY <<4 <<'5' ./
\"$WORD\"
4
$WORD
5
RUN echo '<<END' $((1<<2)) >6
";
    for ends in ["\n", "\r\n"] {
        let built = build(&world, &dockerfile.replace('\n', ends), &["--no-cache"]);
        assert!(built.ok() == NAME && built.stderr.contains("#!/bin/cat"), "{built:?}");
        assert_eq!(
            shown(&world, NAME, "cat /out/*"),
            "script\n$WORD\nword\n\"word\"\n$WORD\n<<END 4"
        );
    }
    build(&world, &format!("{dockerfile}WRONG"), &[]).fails_with("Dockerfile:22: unknown");
}

#[test]
fn a_step_runs_again_only_when_what_it_stands_on_has_changed() {
    let world = with_base(World::new());
    let dockerfile = "FROM BASE\nRUN echo ran''-1\nCOPY file /\nARG A\nRUN echo ran''-2";
    let ran = |options: &[&str]| {
        let built = build(&world, dockerfile, options);
        built.ok();
        built.stderr.lines().filter(|line| line.starts_with("ran-")).collect::<Vec<_>>().join(" ")
    };
    world.write("file", "one");
    assert_eq!(ran(&[]), "ran-1 ran-2");
    let id = inspect(&world, NAME)["id"].clone();
    world.host("touch -d yesterday file").ok();
    assert_eq!((ran(&[]), &inspect(&world, NAME)["id"]), (String::new(), &id));
    world.write("file", "two");
    assert_eq!(ran(&[]), "ran-2");
    world.host("chmod +x file").ok();
    assert_eq!(ran(&[]), "ran-2");
    assert_eq!(ran(&["--build-arg", "A=1"]), "ran-2");
    assert_eq!(ran(&["--no-cache"]), "ran-1 ran-2");
    world.belljar(&["image", "prune"]).ok();
    assert_eq!(count(&world, "layers"), inspect(&world, NAME)["layers"].as_array().unwrap().len());
    assert_eq!(ran(&[]), "ran-1 ran-2");
}

#[test]
fn dockerignore_is_read_as_docker_reads_it() {
    let world = with_base(World::new());
    for path in "a.log sub/a.log sub/b.tmp docs/keep.md docs/drop.md build/x sub/build/x".split(' ')
    {
        world.write(path, "");
    }
    let lines =
        "\u{feff}# A comment\r\n*.log\r\n**/*.tmp\r\n/build/\r\ndocs\r\n!docs/keep.md\r\n.*\r\nD*";
    world.write(".dockerignore", lines);
    build(&world, "FROM BASE\nCOPY . /app", &[]).ok();
    assert_eq!(
        shown(&world, NAME, "cd /app; echo $(find . | sort)"),
        ". ./docs ./docs/keep.md ./sub ./sub/a.log ./sub/build ./sub/build/x"
    );
    build(&world, "FROM BASE\nCOPY a.log /", &[]).fails_with("Dockerfile:2: a.log is not in the");
    world.write("Dockerfile.dockerignore", "");
    build(&world, "FROM BASE\nCOPY a.log /", &[]).ok();
}

#[test]
fn a_copy_follows_links_but_never_out_of_the_context_or_the_image() {
    let world = World::new();
    let outside = world.outside("outside");
    world.write(format!("{outside}/secret"), "secret");
    let links = Layer::new().folder("usr/lib").file("usr/lib/old", "").link("lib", "usr/lib");
    Image::with_shell([links.link("out", &outside)]).load(&world, BASE);
    world.write("tree/lib/new", "");
    world.host("ln -s ../outside up; ln -s tree/lib/new alias; tar -czf a.tgz tree").ok();
    for source in ["up/secret", "../outside/secret", &format!("{outside}/secret")] {
        build(&world, &format!("FROM BASE\nCOPY {source} /"), &[]).fails_with("is not in the");
    }
    build(&world, "FROM BASE\nCOPY --from=BASE /out/secret /", &[]).fails_with("is not in the");

    let dockerfile = "FROM BASE
        COPY tree /
        COPY --chmod=4750 alia? /lib
        COPY alias /out/planted
        COPY alias /tmp/
        ADD a.tgz /lib/added
        COPY a.tgz /lib/
        RUN rm -r /tmp/alias
        COPY alias /tmp/alias/again/";
    build(&world, dockerfile, &[]).ok();
    let script = "echo $(ls /usr/lib /out/ /lib/added/tree/lib) $(stat -c %a /lib/alias /tmp)";
    assert_eq!(
        shown(&world, NAME, script),
        "/lib/added/tree/lib: new /out/: planted /usr/lib: a.tgz added alias new old 750 1777"
    );
    assert!(!world.exists(format!("{outside}/planted")));
}

#[test]
fn an_image_is_built_from_scratch_and_with_more_steps_than_a_mount_has_layers() {
    let world = with_base(World::new());
    let steps: String = (0..40).map(|step| format!("COPY <<END /steps/{step}\nEND\n")).collect();
    build(&world, &format!("FROM scratch\nCOPY --from=BASE /bin /bin\n{steps}"), &[]).ok();
    assert_eq!(shown(&world, NAME, "ls /steps | wc -l"), "40");
}

#[test]
fn a_run_has_no_network_unless_it_is_given_one_and_its_cache_stays_out() {
    let world = with_base(World::new());
    let host = std::fs::read_link("/proc/self/ns/net").unwrap();
    let is_host = format!("test \"$(readlink /proc/self/ns/net)\" = '{}'", host.display());
    let run = |flag, options| build(&world, &format!("FROM BASE\nRUN {flag} {is_host}"), options);
    run("", &[]).fails_with("add --allow-host");
    run("--network=none", &["--network", "host"]).fails_with("RUN failed with exit code 1");
    run("", &["--network", "host"]).ok();
    build(&world, "FROM BASE\nRUN --mount=type=cache,target=/cache touch /cache/a /b", &[]).ok();
    shown(&world, NAME, "test -e /b -a ! -e /cache");
}

#[test]
fn what_is_not_supported_is_refused_by_name_and_line_before_anything_runs() {
    let world = with_base(World::new());
    for (line, name) in [
        ("ONBUILD RUN true", "ONBUILD"),
        ("RUN --mount=type=secret,id=a true", "RUN --mount=type=secret"),
        ("RUN --security=insecure true", "RUN --security"),
        ("RUN --network=host true", "RUN --network=host"),
        ("COPY --parents a b", "COPY --parents"),
        ("ADD https://example.com/a /", "ADD of a URL"),
    ] {
        let refused = build(&world, &format!("FROM BASE\nRUN true\n\n{line}"), &["--json"]);
        let message = refused.error("FEATURE_NOT_SUPPORTED")["message"].clone();
        assert_eq!(message, format!("./Dockerfile:4: {name} is not supported"));
        assert_eq!(refused.stderr, "");
    }
    build(&world, "", &[]).fails_with("Dockerfile:1: ");
    assert_eq!(names(&world), [BASE]);
}

fn a_commit_saves_the_root_and_no_more(world: World) {
    let world = with_base(world);
    world.create(&["--image", BASE, "--user", "app", "-e", "PRIVATE=1"]);
    world.sh("echo new >/new; rm /old; touch in-workspace").ok();
    assert_eq!(world.belljar(&["image", "commit", "dev", NAME]).ok(), NAME);
    world.sh("echo later >/new").ok();
    world.belljar(&["rm", "dev"]).ok();
    world.belljar(&["image", "rm", BASE]).ok();
    let script =
        "echo $(cat /new) $(id -u) $PRIVATE $(find / -xdev -name old -o -name in-workspace)";
    assert_eq!(shown(&world, NAME, script), "new 1000");
    world.create(&[]);
    world.belljar(&["image", "commit", "dev", NAME]).fails_with("has no root of its own");
}
