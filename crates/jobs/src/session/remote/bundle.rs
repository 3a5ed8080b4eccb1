//! Bundles of a sandbox's work, tried in a scratch folder.

use std::fs::File;
use std::path::Path;

use belljar_git::Git;
use belljar_wire::{Error, ErrorCode, Result};

use super::Quarantine;
use crate::session::refs::{self, Refs};

/// Odd work must be saved too, so it is not held to Git's rules of form.
const LENIENT: [&str; 4] = ["-c", "transfer.fsckObjects=false", "-c", "fetch.fsckObjects=false"];
/// `fast-export` carries only what is under `refs/`.
const STAND_IN_FOR_HEAD: &str = "refs/belljar/head";

/// What comes before the pack in a bundle of these refs.
pub fn header(refs: &Refs) -> String {
    let signature = match refs::object_format(refs.values().next()) {
        "sha1" => "# v2 git bundle\n".to_owned(),
        format => format!("# v3 git bundle\n@object-format={format}\n"),
    };
    let lines: String = refs.iter().map(|(name, id)| format!("{id} {name}\n")).collect();
    format!("{signature}{lines}\n")
}

/// Clones the bundle, as whoever needs the work will. The clone must have a ref of each name.
pub async fn prove(scratch: &Quarantine, bundle: &Path, refs: &Refs) -> Result<()> {
    let clone = scratch.path("restored.git");
    let git = || Git::new(&clone).args(LENIENT);
    let restore = git().args(["clone", "--quiet", "--mirror", "--template=", "--"]);
    restore.args([bundle, &clone]).run().await?;
    let restored = refs::parse(&git().args(["show-ref", "--head"]).text().await?);
    match refs.keys().find(|name| !restored.contains_key(*name)) {
        Some(name) => Err(Error::new(ErrorCode::IoError, format!("its bundle lacks {name}"))),
        None => Ok(()),
    }
}

/// A bundle cannot say that history is cut off, so this makes the `shallow` commits of the incoming
/// one into first commits. They and all that follow get new ids.
pub async fn make_whole(scratch: &Quarantine, refs: &Refs, shallow: &str) -> Result<()> {
    let (folder, bundle, stream) =
        (scratch.path("cut.git"), scratch.incoming(), scratch.path("history"));
    let git = || Git::new(&folder).args(LENIENT);
    let failed = |cause| Error::io("write in", &folder, cause);
    let format = format!("--object-format={}", refs::object_format(refs.values().next()));
    git().args(["init", "--bare", "--template=", &format]).run().await?;
    git().args(["bundle", "unbundle"]).args([&bundle]).run().await?;
    std::fs::write(folder.join("shallow"), shallow).map_err(failed)?;
    let updates = refs.iter().map(|(name, id)| {
        format!("update {} {id}\n", if name == "HEAD" { STAND_IN_FOR_HEAD } else { name })
    });
    git().args(["update-ref", "--stdin"]).input(updates.collect()).run().await?;

    let export = git().args(["fast-export", "--all", "--no-data", "--mark-tags"]);
    let export = export.args(["--reencode=no", "--signed-tags=strip"]);
    export.output_file(File::create(&stream).map_err(failed)?).run().await?;
    let import = git().args(["fast-import", "--quiet", "--force"]);
    import.input_file(File::open(&stream).map_err(failed)?).run().await?;
    std::fs::remove_file(folder.join("shallow")).map_err(failed)?;
    if refs.contains_key("HEAD") {
        git().args(["update-ref", "--no-deref", "HEAD", STAND_IN_FOR_HEAD]).run().await?;
        git().args(["update-ref", "-d", STAND_IN_FOR_HEAD]).run().await?;
    }
    git()
        .args(["bundle", "create", "--quiet"])
        .args([&bundle])
        .args(["--all"])
        .run()
        .await
        .map(drop)
}
