//! What decides a commit's set-up, read from the mirror.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use belljar_wire::Result;

use super::Mirror;
use crate::session::digest;
use crate::session::inputs::Inputs;

const MODULES_FILE: &str = ".gitmodules";

#[derive(Clone)]
pub struct Manifest {
    /// A digest of the set-up's input files.
    pub inputs: String,
    /// The id of `.gitmodules`.
    modules: Option<String>,
    links: Vec<(PathBuf, String)>,
}

pub struct Submodule {
    pub path: PathBuf,
    pub url: String,
    pub commit: String,
}

impl Manifest {
    pub async fn read(mirror: &Mirror, commit: &str, inputs: Option<&Inputs>) -> Result<Self> {
        let listing = mirror.git().args(["ls-tree", "-r", "-z", commit]).run().await?;
        let (mut matched, mut modules, mut links) = (Vec::new(), None, Vec::new());
        // Each entry is "MODE TYPE ID\tPATH".
        for entry in listing.split(|byte| *byte == 0) {
            let Some(tab) = entry.iter().position(|byte| *byte == b'\t') else { continue };
            let (head, path) = (&entry[..tab], OsStr::from_bytes(&entry[tab + 1..]));
            let id = || String::from_utf8_lossy(head).rsplit(' ').next().map(str::to_owned);
            if head.starts_with(b"160000") {
                links.extend(id().map(|id| (path.into(), id)));
            } else if path == MODULES_FILE {
                modules = id();
            }
            if inputs.is_some_and(|inputs| inputs.matches(path.as_ref())) {
                matched.push(entry);
            }
        }
        Ok(Self { inputs: digest(matched), modules, links })
    }

    /// A digest of which submodules there are, and at which commits.
    pub fn submodules_digest(&self) -> String {
        let links = self.links.iter().flat_map(|(path, id)| [path.as_os_str(), id.as_ref()]);
        digest(links.chain(self.modules.iter().map(OsStr::new)).map(OsStr::as_bytes))
    }

    /// Those that `.gitmodules` gives an address, and does not turn off.
    pub async fn submodules(&self, mirror: &Mirror) -> Result<Vec<Submodule>> {
        let Some(blob) = self.modules.as_ref().filter(|_| !self.links.is_empty()) else {
            return Ok(Vec::new());
        };
        let list = mirror.git().args(["config", "--no-includes", "-z", "--list", "--blob", blob]);
        let listing = list.text().await.map_err(|error| error.context(MODULES_FILE))?;
        let settings: HashMap<_, _> =
            listing.split('\0').filter_map(|entry| entry.split_once('\n')).collect();
        let sections: HashMap<_, _> = (settings.iter())
            .filter_map(|(key, path)| Some((PathBuf::from(path), key.strip_suffix(".path")?)))
            .collect();
        let describe = |(path, commit): &(PathBuf, String)| {
            let section = sections.get(path)?;
            let setting = |name| settings.get(format!("{section}.{name}").as_str()).copied();
            let url = setting("url").filter(|_| setting("update") != Some("none"))?;
            Some(Submodule { path: path.clone(), url: url.to_owned(), commit: commit.clone() })
        };
        Ok(self.links.iter().filter_map(describe).collect())
    }
}
