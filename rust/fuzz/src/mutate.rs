//! Changes JSON a whole value at a time. Changes to bytes nearly always leave it invalid.

use messor_core::json::{Cursor, Span};

const ODD_VALUES: [&str; 12] =
    ["{}", "{ }", "[]", "[[]]", "[\"a\"]", "\"\"", "\"\\\\\"", "null", "true", "-1", "1.5", "1099511627775"];

/// Replaces or repeats one value of the JSON in `input`. `None` if the place that was drawn holds none.
pub fn json_value(input: &[u8], seed: u32) -> Option<Vec<u8>> {
    let mut chance = fastrand::Rng::with_seed(seed.into());
    let old = any_value(input, &mut chance)?;
    let new = match chance.u8(..3) {
        0 => chance.choice(ODD_VALUES)?.into(),
        1 => input[any_value(input, &mut chance)?].to_vec(),
        _ => [&input[old.clone()], b",", &input[any_value(input, &mut chance)?]].concat(),
    };
    Some([&input[..old.start], &new, &input[old.end..]].concat())
}

fn any_value(input: &[u8], chance: &mut fastrand::Rng) -> Option<Span> {
    let near = chance.usize(..=input.len());
    let start = input[..near].iter().rposition(|byte| b":,[{\n".contains(byte)).map_or(0, |at| at + 1);
    Cursor::new(input, start).value().ok()
}
