//! Reads source files.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;

use super::skip::MAX_FILE_BYTES;
use crate::platform;

/// Reads a file up to one byte past the size limit, even if it has just become a link or a pipe.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = platform::open_plain(path)?;
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(MAX_FILE_BYTES) as usize + 1);
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The text that the index's offsets point into.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}
