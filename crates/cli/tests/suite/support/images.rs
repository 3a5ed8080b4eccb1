//! Tiny images, made from files.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};

use super::World;

pub const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
/// From Debian's busybox-static.
const BUSYBOX: &str = "/bin/busybox";
const APPLETS: &str = "sh cat chmod cp echo env false find id ln ls mkdir mv pwd readlink rm sed \
                       sleep sort stat test touch true wc";

/// A layer's archive. Names are written as they are given, however wrong.
pub struct Layer(Builder<Vec<u8>>);

#[derive(Clone)]
pub struct Image {
    /// The lowest first.
    pub layers: Vec<Vec<u8>>,
    /// The whole configuration, but for the layers' digests.
    pub config: Value,
}

impl Layer {
    pub fn new() -> Self {
        Self(Builder::new(Vec::new()))
    }

    /// A shell and the usual commands.
    pub fn busybox() -> Self {
        let program = std::fs::read(BUSYBOX).expect("scripts/checks/28-image-tools.sh installs it");
        let layer = Self::new().entry(EntryType::Regular, "bin/busybox", 0o755, "", &program);
        let link = |layer: Self, name| layer.link(&format!("bin/{name}"), "busybox");
        APPLETS.split(' ').fold(layer, link).entry(EntryType::Directory, "tmp", 0o1777, "", b"")
    }

    pub fn file(self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        self.entry(EntryType::Regular, path, 0o644, "", contents.as_ref())
    }

    pub fn folder(self, path: &str) -> Self {
        self.entry(EntryType::Directory, path, 0o755, "", b"")
    }

    pub fn link(self, path: &str, target: &str) -> Self {
        self.entry(EntryType::Symlink, path, 0o777, target, b"")
    }

    pub fn hard_link(self, path: &str, original: &str) -> Self {
        self.entry(EntryType::Link, path, 0o644, original, b"")
    }

    pub fn entry(mut self, kind: EntryType, path: &str, mode: u32, to: &str, data: &[u8]) -> Self {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.as_old_mut().linkname[..to.len()].copy_from_slice(to.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(1_000_000_000);
        header.set_size(data.len() as u64);
        header.set_cksum();
        self.0.append(&header, data).unwrap();
        self
    }

    pub fn bytes(self) -> Vec<u8> {
        self.0.into_inner().unwrap()
    }
}

impl Image {
    pub fn of(layers: impl IntoIterator<Item = Layer>) -> Self {
        let config = json!({ "os": "linux", "architecture": ARCHITECTURE, "config": {} });
        Self { layers: layers.into_iter().map(Layer::bytes).collect(), config }
    }

    /// `layers` over a shell.
    pub fn with_shell(layers: impl IntoIterator<Item = Layer>) -> Self {
        Self::of([Layer::busybox()].into_iter().chain(layers)).set("Env", json!(["PATH=/bin"]))
    }

    /// Sets `Env`, `User`, `Cmd` or the like.
    pub fn set(mut self, key: &str, value: Value) -> Self {
        self.config["config"][key] = value;
        self
    }

    /// Writes its blobs into the OCI layout `folder`, and returns its manifest's descriptor.
    pub fn add_to(&self, world: &World, folder: &Path) -> Value {
        let add = |kind, bytes: &[u8]| add_blob(world, folder, kind, bytes);
        let layers: Vec<_> = self.layers.iter().map(|layer| add("layer.v1.tar", layer)).collect();
        let mut config = self.config.clone();
        if config["rootfs"].is_null() {
            let digests: Vec<_> = layers.iter().map(|layer| &layer["digest"]).collect();
            config["rootfs"] = json!({ "type": "layers", "diff_ids": digests });
        }
        let config = add("config.v1+json", config.to_string().as_bytes());
        let manifest = json!({ "schemaVersion": 2, "config": config, "layers": layers });
        add("manifest.v1+json", manifest.to_string().as_bytes())
    }

    /// A new OCI layout that has this image alone.
    pub fn layout(&self, world: &World) -> PathBuf {
        let folder = (0..).map(|count| world.root.join(format!("layout-{count}")));
        let folder = world.mkdir(folder.into_iter().find(|folder| !folder.exists()).unwrap());
        write_index(world, &folder, self.add_to(world, &folder));
        folder
    }

    /// Stores it. A name under `localhost/` is never looked for in a registry.
    #[track_caller]
    pub fn load(&self, world: &World, name: &str) {
        world.belljar(&["image", "load", self.layout(world).to_str().unwrap(), "-t", name]).ok();
    }
}

pub fn digest(bytes: &[u8]) -> String {
    let hex: String = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{hex}")
}

pub fn blob_path(folder: &Path, digest: &str) -> PathBuf {
    folder.join("blobs").join(digest.replace(':', "/"))
}

/// Returns its descriptor.
pub fn add_blob(world: &World, folder: &Path, kind: &str, bytes: &[u8]) -> Value {
    let (kind, digest) = (format!("application/vnd.oci.image.{kind}"), digest(bytes));
    world.write(blob_path(folder, &digest), bytes);
    json!({ "mediaType": kind, "digest": digest, "size": bytes.len() })
}

pub fn write_index(world: &World, folder: &Path, descriptor: Value) {
    let index = json!({ "schemaVersion": 2, "manifests": [descriptor] });
    world.write(folder.join("index.json"), index.to_string());
    world.write(folder.join("oci-layout"), r#"{"imageLayoutVersion":"1.0.0"}"#);
}
