//! A host that sends a secret back.

use super::on_internet;
use super::secrets::{CURL, PLACEHOLDER, VALUE, create};
use crate::support::{Run, World};

fn fetch(world: &World, options: &str, path: &str) -> Run {
    world.sh(&format!("{CURL} {options} https://api.test/{path}"))
}

#[test]
fn an_echo_holds_the_placeholder_wherever_and_however_it_is_written() {
    on_internet(World::new(), |world, internet| {
        create(world, internet, &[]);
        let length = "-w ' %header{content-length}'";
        assert_eq!(fetch(world, length, "echo/plain").ok(), format!("{PLACEHOLDER} 32"));
        internet.assert_saw(&format!("https://api.test/echo/plain {VALUE}"));
        let escaped = fetch(world, "", "echo/escaped").ok();
        assert_eq!(escaped, format!("{PLACEHOLDER} \"{PLACEHOLDER}\" {PLACEHOLDER}"));
        let large = fetch(world, "", "echo/large").ok();
        assert!(large == (".".repeat(9999) + PLACEHOLDER).repeat(200));

        let head = fetch(world, "-D - -H 'TE: trailers'", "echo/head").ok().to_lowercase();
        for place in ["200", "x-seen:", "x-last:"] {
            assert!(head.contains(&format!("{place} {PLACEHOLDER}").to_lowercase()), "{head}");
        }
        world.write(internet.folder.join("site/file"), "12345");
        assert!(fetch(world, "-I", "file").ok().contains("Content-Length: 5"));
        let basic = fetch(world, "-u me:$TOKEN", "echo/plain | cut -c7- | base64 -d");
        assert_eq!(basic.ok(), format!("me:{PLACEHOLDER}"));
        internet.assert_saw(&format!("https://api.test/echo/plain me:{VALUE}"));
    });
}

#[test]
fn a_compressed_echo_is_unpacked_and_streams() {
    on_internet(World::new(), |world, internet| {
        create(world, internet, &[]);
        assert_eq!(fetch(world, "--compressed", "echo/gzip").ok(), PLACEHOLDER);
        internet.assert_saw("accepts gzip");
        assert_eq!(fetch(world, "", "echo/deflate").ok(), PLACEHOLDER);
        internet.assert_saw("accepts identity");
        assert_ne!(fetch(world, "", "echo/cut").status, 0);

        let listen = format!("{CURL} -N --compressed https://api.test/echo/events");
        let mut events = world.background(&["exec", "dev", "--", "sh", "-c", &listen]);
        assert_eq!(events.line(), "1");
        fetch(world, "", "next").ok();
        assert_eq!(events.finish().ok(), PLACEHOLDER);
    });
}

#[test]
fn a_reply_that_cannot_be_searched_is_refused_with_its_cause() {
    on_internet(World::new(), |world, internet| {
        create(world, internet, &[]);
        for (options, path, cause) in [
            ("", "echo/br", "encoded as br"),
            ("-H 'Connection: Upgrade' -H 'Upgrade: h2c'", "socket", "another protocol"),
            ("-H 'X-Part: bytes=0-3'", "kept", "not the range"),
        ] {
            let answer = fetch(world, &format!("-w %{{http_code}} {options}"), path).ok();
            assert!(answer.contains(cause) && answer.ends_with("502"), "{answer}");
        }
    });
}

#[test]
fn ranges_work_but_give_no_piece_of_a_value_that_the_host_has_kept() {
    on_internet(World::new(), |world, internet| {
        create(world, internet, &[]);
        fetch(world, "", "echo/plain").ok();
        let part = |range: &str| {
            let shown = "-w ' %{http_code} %header{content-range}'";
            world.sh(&format!("curl -sS {shown} -r {range} https://api.test/kept")).ok()
        };
        assert_eq!(part("0-2"), "012 206 bytes 0-2/2013");
        assert_eq!(part("503-505"), "345 206 bytes 503-505/2013");
        assert_eq!(part("2010-"), "hij 206 bytes 2010-2012/2013");
        assert_eq!(part("-2"), "ij 206 bytes 2011-2012/2013");
        assert_eq!(part("2013-").trim(), "416 bytes */2013");
        for range in ["1000-1003", "1012-", "-1005"] {
            assert!(part(range).contains("touches a secret"), "{range}");
        }
        assert!(part("1000-1003,1004-1020").contains(&format!("9{PLACEHOLDER}a")));
    });
}
