//! The JSON cursor against serde_json.

use messor_core::json::Cursor;
use messor_core::{Error, Result};
use serde_json::{Map, Value};

/// The cursor leaves scalars to its caller. With those decoded, it accepts and finds what serde_json does.
pub fn agrees_with_serde(input: &[u8]) {
    let mut cursor = Cursor::new(input, 0);
    let ours = decode(&mut cursor, input).and_then(|value| cursor.end().map(|()| value));
    match serde_json::from_slice::<Value>(input) {
        _ if is_special_to_serde(input) => {}
        Ok(theirs) => {
            assert_eq!(ours.unwrap(), theirs);
            assert_eq!(&input[Cursor::new(input, 0).value().unwrap()], input.trim_ascii());
        }
        // The cursor reads twice as deep.
        Err(error) => assert!(ours.is_err() || error.to_string().starts_with("recursion limit")),
    }
}

/// serde_json takes an object with this key for a document inside a string.
pub fn is_special_to_serde(input: &[u8]) -> bool {
    String::from_utf8_lossy(input).contains("$serde_json")
}

fn decode<'a>(cursor: &mut Cursor<'a>, input: &'a [u8]) -> Result<Value> {
    let invalid = |error: serde_json::Error| Error::Input(error.to_string());
    match cursor.peek() {
        b'[' => {
            let mut items = Vec::new();
            cursor.array(|cursor| decode(cursor, input).map(|item| items.push(item)))?;
            Ok(items.into())
        }
        b'{' => {
            let mut members = Map::new();
            cursor.object(|cursor, key| {
                let key = serde_json::from_slice(&[b"\"", key, b"\""].concat()).map_err(invalid)?;
                members.insert(key, decode(cursor, input)?);
                Ok(())
            })?;
            Ok(members.into())
        }
        _ => serde_json::from_slice(&input[cursor.value()?]).map_err(invalid),
    }
}
