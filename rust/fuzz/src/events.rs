//! Streams of server-sent events.

use messor_core::events::{Splitter, data};

/// Wherever a stream is cut, it gives the same events, and their data is what the standard reads.
pub fn split_anywhere(input: &[u8]) {
    let &[size, ref stream @ ..] = input else { return };
    let events = split(stream, usize::from(size % 8) + 1);
    assert_eq!(events, split(stream, usize::MAX));
    assert_eq!(events.concat(), stream);

    // The standard allows a byte order mark only at the very start.
    let Some(text) = str::from_utf8(stream).ok().filter(|text| !text.contains('\u{feff}')) else { return };
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let plain_data = |event: &str| {
        let values = event.lines().filter_map(|line| line.strip_prefix("data:")).map(str::trim_ascii);
        Vec::from_iter(values.filter(|value| !value.is_empty())).join("\n").into_bytes()
    };
    let found = events.iter().map(|event| data(event)).filter(|data| !data.is_empty());
    assert!(found.eq(text.split("\n\n").map(plain_data).filter(|data| !data.is_empty())));
}

fn split(stream: &[u8], chunk_bytes: usize) -> Vec<Vec<u8>> {
    let (mut splitter, mut events) = (Splitter::default(), Vec::new());
    stream.chunks(chunk_bytes).for_each(|chunk| splitter.feed(chunk, |event| events.push(event.to_vec())));
    events.push(splitter.take_rest());
    events
}
