//! Ports that the server shows at origins of their own, and the signed links to them. A preview's
//! record goes with its sandbox, and a symbolic link leads to it from its label.

mod pattern;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use belljar::state::{check_name, json, list_folder, make_private};
use belljar::{Belljar, Error, ErrorCode, Result};
use ring::hmac;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::pattern::Pattern;
use crate::locked;
use crate::token::random_hex;

/// In a link's query.
pub const KEY_PARAMETER: &str = "belljar_preview";
const VERSION: u32 = 1;

pub struct Previews {
    labels: PathBuf,
    pattern: Option<Pattern>,
    changing: Mutex<()>,
}

#[derive(Serialize, Deserialize)]
pub struct Preview {
    version: u32,
    pub label: String,
    pub tenant: Option<String>,
    pub sandbox: String,
    pub port: u16,
    pub is_public: bool,
    /// Its links are signed with this.
    secret: String,
}

/// The way to a preview.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Preview")]
pub struct Link {
    /// To open or to frame. A browser needs its query only on the first visit.
    url: String,
    /// It stays the same until the preview or its sandbox is removed.
    origin: String,
    /// For a program to send as the header `Belljar-Preview-Key`, in place of the query.
    key: String,
    public: bool,
    /// When the link and the key stop working.
    expires_at_ms: u64,
}

impl Previews {
    pub fn new(state: &Path, pattern: Option<Pattern>) -> Self {
        Self { labels: state.join("previews"), pattern, changing: Mutex::default() }
    }

    pub fn pattern(&self) -> Result<&Pattern> {
        self.pattern.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::FeatureNotSupported, "this server has no address for previews")
                .with_hint("set preview-url in its policy, or have it listen on loopback")
        })
    }

    pub fn label_in(&self, host: &str) -> Option<String> {
        self.pattern.as_ref()?.label_in(host)
    }

    /// Finds or makes the preview of a port.
    pub fn open(
        &self,
        belljar: &Belljar,
        tenant: Option<&str>,
        sandbox: &str,
        port: u16,
        is_public: Option<bool>,
    ) -> Result<Preview> {
        self.pattern()?;
        let (file, _changing) = (record_file(belljar, sandbox, port)?, locked(&self.changing));
        let failed = |cause| Error::os("make a preview", cause);
        let old = load(&file).unwrap_or_default();
        let was = old.as_ref().map(|old| old.is_public);
        let mut preview = match old {
            Some(old) => old,
            None => Preview {
                version: VERSION,
                label: format!("{port}-{}", random_hex::<12>().map_err(failed)?),
                tenant: tenant.map(str::to_owned),
                sandbox: sandbox.to_owned(),
                port,
                is_public: false,
                secret: random_hex::<32>().map_err(failed)?,
            },
        };
        preview.is_public = is_public.unwrap_or(preview.is_public);
        if was != Some(preview.is_public) {
            json::save(&file, &preview)?;
        }
        let link = self.labels.join(&preview.label);
        if !link.is_symlink() {
            make_private(&self.labels)?;
            let from_state = self.labels.parent().and_then(|it| file.strip_prefix(it).ok());
            let target = Path::new("..").join(from_state.unwrap_or(&file));
            let flush = |()| std::fs::File::open(&self.labels)?.sync_all();
            std::os::unix::fs::symlink(target, link).and_then(flush).map_err(failed)?;
        }
        Ok(preview)
    }

    pub fn close(&self, belljar: &Belljar, sandbox: &str, port: u16) -> Result<()> {
        let (file, _changing) = (record_file(belljar, sandbox, port)?, locked(&self.changing));
        if !file.exists() {
            return Err(Error::new(ErrorCode::NotFound, format!("port {port} has no preview")));
        }
        let flush = |()| std::fs::File::open(file.with_file_name("."))?.sync_all();
        std::fs::remove_file(&file)
            .and_then(flush)
            .map_err(|cause| Error::io("remove", &file, cause))
    }

    /// Another sandbox of the same name has other labels.
    pub fn find(&self, label: &str) -> Result<Option<Preview>> {
        let Ok(()) = check_name("", label) else { return Ok(None) };
        Ok(load(&self.labels.join(label))?.filter(|preview| preview.label == label))
    }

    pub fn link(&self, preview: &Preview, lifetime: Duration) -> Result<Link> {
        let origin = self.pattern()?.origin(&preview.label);
        let lifetime = u64::try_from(lifetime.as_millis()).unwrap_or(u64::MAX);
        let expires_at_ms = json::now_ms().saturating_add(lifetime);
        let signature = hmac::sign(&preview.signer(), expires_at_ms.to_string().as_bytes());
        let key = format!("{expires_at_ms}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
        let query =
            if preview.is_public { String::new() } else { format!("?{KEY_PARAMETER}={key}") };
        Ok(Link {
            url: format!("{origin}/{query}"),
            origin,
            key,
            public: preview.is_public,
            expires_at_ms,
        })
    }

    /// Removes the labels of previews that are gone.
    pub fn sweep(&self) {
        let _changing = locked(&self.changing);
        for link in list_folder(&self.labels).unwrap_or_default() {
            let label = link.file_name().unwrap_or_default().to_string_lossy();
            if self.find(&label).is_ok_and(|found| found.is_none()) {
                let _ = std::fs::remove_file(&link);
            }
        }
    }
}

impl Preview {
    /// How much longer a key lets its holder in.
    pub fn time_left(&self, key: &str) -> Option<Duration> {
        let (end, signature) = key.split_once('.')?;
        let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
        hmac::verify(&self.signer(), end.as_bytes(), &signature).ok()?;
        end.parse::<u64>().ok()?.checked_sub(json::now_ms()).map(Duration::from_millis)
    }

    fn signer(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, self.secret.as_bytes())
    }
}

fn record_file(belljar: &Belljar, sandbox: &str, port: u16) -> Result<PathBuf> {
    Ok(belljar.record_files(sandbox)?[0].with_file_name(format!("preview-{port}.json")))
}

fn load(file: &Path) -> Result<Option<Preview>> {
    json::load(file, VERSION, "make the preview again")
}
