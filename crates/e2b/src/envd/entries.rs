//! Paths, as envd describes them.

use std::path::Path;

use belljar::{FileKind, Files, Metadata};
use serde_json::{Value, json};

use crate::call::timestamp;
use crate::refusal::Answer;

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

pub async fn stat(files: &Files, path: &Path) -> Answer<Value> {
    Ok(describe(files, path, files.stat_link(path).await?).await)
}

/// A link has the type of what it leads to, if that exists.
pub async fn describe(files: &Files, path: &Path, own: Metadata) -> Value {
    let is_link = own.kind == FileKind::Symlink;
    let (mut kind, mut target) = (own.kind, own.target);
    if is_link && let Ok((real, found)) = tokio::try_join!(files.real_path(path), files.stat(path))
    {
        (kind, target) = (found.kind, Some(real.to_string_lossy().into_owned()));
    }
    let mut permissions = String::from(match own.kind {
        FileKind::Directory => 'd',
        FileKind::Symlink => 'L',
        _ => '-',
    });
    let letter = |(bit, letter): (usize, char)| {
        if own.mode & (0o400_u32 >> bit) == 0 { '-' } else { letter }
    };
    permissions.extend("rwxrwxrwx".char_indices().map(letter));
    json!({
        "name": name_of(path),
        "path": path.to_string_lossy(),
        "type": match kind {
            FileKind::File => "FILE_TYPE_FILE",
            FileKind::Directory => "FILE_TYPE_DIRECTORY",
            FileKind::Symlink => "FILE_TYPE_SYMLINK",
            _ => "FILE_TYPE_UNSPECIFIED",
        },
        "size": own.size.to_string(),
        "mode": own.mode & 0o777,
        "permissions": permissions,
        "owner": own.owner,
        "group": own.group,
        "modifiedTime": timestamp(own.modified_at_ms.try_into().unwrap_or(0)),
        "symlinkTarget": target,
        "isSymlink": is_link,
    })
}
