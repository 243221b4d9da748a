//! Splits a log file, which may be compressed, into records.

use ruzstd::decoding::{FrameDecoder, StreamingDecoder};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

const BUFFER_BYTES: usize = 128 << 10;
/// A longer record is cut here, and so counts as torn.
const MAX_RECORD_BYTES: usize = 64 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Hands over each record with its offset in the unpacked file.
pub fn records(path: &Path, mut read: impl FnMut(u64, &[u8])) -> io::Result<()> {
    scan(open(path, 0)?, 0, |offset, record| {
        read(offset, record);
        true
    })
}

/// Hands over the records that start at `offsets`.
pub fn records_at(path: &Path, offsets: &[u64], mut read: impl FnMut(u64, &[u8])) -> io::Result<()> {
    offsets.iter().try_for_each(|&start| {
        scan(open(path, start)?, start, |offset, record| {
            read(offset, record);
            false
        })
    })
}

/// A record is a line, unless the file is one indented object. It goes on while `read` returns true.
fn scan(
    mut input: impl BufRead,
    mut offset: u64,
    mut read: impl FnMut(u64, &[u8]) -> bool,
) -> io::Result<()> {
    let mut held = Vec::new();
    if offset == 0 && input.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
        input.consume(BYTE_ORDER_MARK.len());
        offset = BYTE_ORDER_MARK.len() as u64;
    }
    let head = input.fill_buf()?;
    if offset <= BYTE_ORDER_MARK.len() as u64
        && [&b"{\n "[..], b"{\r\n ", b"{\n\t"].iter().any(|start| head.starts_with(start))
    {
        input.take(MAX_RECORD_BYTES as u64).read_to_end(&mut held)?;
        read(offset, &held);
        return Ok(());
    }
    let mut start = offset;
    loop {
        let buffer = input.fill_buf()?;
        if buffer.is_empty() {
            read(start, &held);
            return Ok(());
        }
        let end = memchr::memchr(b'\n', buffer);
        let piece = &buffer[..end.map_or(buffer.len(), |end| end + 1)];
        if end.is_none() || !held.is_empty() {
            held.extend_from_slice(&piece[..piece.len().min(MAX_RECORD_BYTES - held.len())]);
        }
        let length = piece.len();
        offset += length as u64;
        if end.is_some() {
            if !read(start, if held.is_empty() { piece } else { &held }) {
                return Ok(());
            }
            held.clear();
            start = offset;
        }
        input.consume(length);
    }
}

fn open(path: &Path, offset: u64) -> io::Result<impl BufRead> {
    let mut file = File::open(path)?;
    let (mut input, unwanted): (Box<dyn Read>, u64) =
        match path.extension().and_then(|ending| ending.to_str()) {
            Some("zst") => (Box::new(Frames { rest: Some(BufReader::new(file)), frame: None }), offset),
            Some("gz") => (Box::new(flate2::read::MultiGzDecoder::new(file)), offset),
            _ => {
                file.seek(SeekFrom::Start(offset))?;
                (Box::new(file), 0)
            }
        };
    io::copy(&mut input.by_ref().take(unwanted), &mut io::sink())?;
    Ok(BufReader::with_capacity(BUFFER_BYTES, input))
}

/// A Zstandard file that was appended to has several frames, and the decoder reads one.
struct Frames {
    rest: Option<BufReader<File>>,
    frame: Option<StreamingDecoder<BufReader<File>, FrameDecoder>>,
}

impl Read for Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(mut rest) = self.rest.take()
                && !rest.fill_buf()?.is_empty()
            {
                self.frame = Some(StreamingDecoder::new(rest).map_err(io::Error::other)?);
            }
            let Some(frame) = &mut self.frame else { return Ok(0) };
            match frame.read(buffer)? {
                0 if !buffer.is_empty() => self.rest = self.frame.take().map(StreamingDecoder::into_inner),
                bytes => return Ok(bytes),
            }
        }
    }
}
