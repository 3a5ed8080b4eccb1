//! The two jailed processes.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::path::Path;

use belljar_jail::process::{close_inherited, exit_now};
use belljar_wire::{Error, ErrorCode, Result};
use flate2::bufread::MultiGzDecoder;
use rustix::fs::Mode;

use super::extract::extract;
use crate::blob::CHUNK;

const BLOCK: u64 = 512;

/// How much was made, or nothing if that would have been too much.
pub type Report = Result<Option<u64>>;

enum Compression {
    None,
    Gzip,
    Zstd,
    Unsupported(&'static str),
}

/// Given a folder, it takes the compression off stdin. Given a limit too, it makes the files there.
pub fn serve_unpack(arguments: &[OsString]) -> ! {
    let report: Report = confined(arguments);
    let _ = io::stderr().write_all(&serde_json::to_vec(&report).unwrap_or_default());
    exit_now(0)
}

fn confined(arguments: &[OsString]) -> Report {
    let limit = arguments.get(1).and_then(|limit| limit.to_str()?.parse().ok());
    let folder = arguments.first().ok_or_else(|| Error::invalid("no folder is named"))?;
    // Stdout would look for the end of a line in every write.
    let stdout = close_inherited(&[]).and_then(|()| io::stdout().as_fd().try_clone_to_owned());
    let mut stdout = File::from(stdout.map_err(|cause| Error::os("start unpacking", cause))?);
    rustix::process::umask(Mode::empty());
    belljar_jail::confine_to(Path::new(folder)).map_err(|error| {
        Error::os(error.operation, error.cause)
            .with_code(ErrorCode::CapabilityUnavailable)
            .with_hint("`belljar doctor` says what this host lacks")
    })?;
    let mut input = BufReader::with_capacity(CHUNK, io::stdin().lock());
    match limit {
        Some(limit) => {
            let bytes = extract(&mut input, limit)?;
            // The padding after an archive's end is part of its digest.
            let _ = io::copy(&mut input, &mut io::sink());
            Ok(bytes)
        }
        None => pass(inflate(input), &mut stdout).map(|()| Some(0)).map_err(|cause| {
            Error::os("decompress it", cause).with_code(ErrorCode::InvalidArgument)
        }),
    }
}

fn pass(plain: io::Result<impl Read>, to: &mut File) -> io::Result<()> {
    let mut plain = BufReader::with_capacity(CHUNK, plain?);
    while let chunk @ [_, ..] = plain.fill_buf()? {
        let count = to.write(chunk)?;
        plain.consume(count);
    }
    Ok(())
}

/// Registries and archives often state the wrong media type, so the first bytes decide.
fn inflate<'a>(mut input: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut start = Vec::new();
    input.by_ref().take(BLOCK).read_to_end(&mut start)?;
    let compression = compression(&start);
    let whole = io::Cursor::new(start).chain(input);
    Ok(match compression {
        Compression::None => Box::new(whole),
        Compression::Gzip => Box::new(MultiGzDecoder::new(whole)),
        Compression::Zstd => Box::new(zstd::Decoder::with_buffer(whole)?),
        Compression::Unsupported(name) => {
            let problem = format!("it is compressed with {name}, and only gzip and zstd are read");
            return Err(io::Error::new(io::ErrorKind::Unsupported, problem));
        }
    })
}

fn compression(start: &[u8]) -> Compression {
    match start {
        _ if is_tar(start) => Compression::None,
        [0x1f, 0x8b, ..] => Compression::Gzip,
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Compression::Zstd,
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Compression::Unsupported("xz"),
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] => Compression::Unsupported("bzip2"),
        _ => Compression::None,
    }
}

fn is_tar(start: &[u8]) -> bool {
    start.get(257..).is_some_and(|magic| magic.starts_with(b"ustar"))
}

/// Whether a file is a tar archive, or may be one under a compression that cannot be read.
pub fn is_archive(file: &File) -> bool {
    let mut start = Vec::new();
    match inflate(BufReader::new(file)).and_then(|plain| plain.take(BLOCK).read_to_end(&mut start))
    {
        Ok(_) => is_tar(&start),
        Err(cause) => cause.kind() == io::ErrorKind::Unsupported,
    }
}
