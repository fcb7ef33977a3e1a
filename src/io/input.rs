//! A file to be read, and the limits that its size sets.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use super::{ends_in, system};
use crate::error::{Error, Result, refuse};

/// No deflate stream expands by more.
const MAX_DEFLATE_RATIO: u64 = 1032;
/// Indices are too varied to pack this well; a run of one byte does.
const BOMB_RATIO: u64 = 200;
/// Below this size a bomb does no harm.
const HARMLESS: u64 = 256 << 20;

pub struct Input {
    path: PathBuf,
    pub bytes: u64,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let metadata = fs::metadata(path).map_err(system)?;
        if !metadata.is_file() {
            refuse!("this is a folder, pipe or device; name an ordinary file");
        }
        if metadata.len() == 0 {
            refuse!("the file is empty");
        }
        Ok(Self { path: path.into(), bytes: metadata.len() })
    }

    /// A handle with a position of its own.
    pub fn file(&self) -> Result<File> {
        File::open(&self.path).map_err(system)
    }

    pub fn is_gzipped(&self) -> bool {
        ends_in(&self.path, ".gz")
    }

    /// The most bytes that the file could hold if it were all compressed.
    pub fn most_unpacked(&self) -> u64 {
        self.bytes.saturating_mul(MAX_DEFLATE_RATIO)
    }

    /// Refuses a decompression bomb.
    pub fn check_unpacked(&self, unpacked: u64) -> Result<()> {
        if unpacked > HARMLESS && unpacked / BOMB_RATIO > self.bytes {
            refuse!(
                "the file unpacks to more than {BOMB_RATIO} times its size, which is past the \
                 limit; if it is sound, save it without compression"
            );
        }
        Ok(())
    }
}

/// Tells a failure of the system from a decoder's complaint about the contents.
pub fn unreadable(error: io::Error) -> Error {
    match error.kind() {
        _ if error.raw_os_error().is_some() => system(error),
        ErrorKind::UnexpectedEof => {
            Error::Input("the data end early; the file is truncated".into())
        }
        _ => Error::Input(format!("the file is damaged, or not what its extension says ({error})")),
    }
}
