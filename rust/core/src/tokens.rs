//! Token counts, with no network.

/// Counts tokens with OpenAI's `o200k_base`. The first call builds the vocabulary, in about 0.2 s.
pub fn count(text: &str) -> usize {
    // The tokeniser's pattern backtracks on one endless word. A cut adds a token at most.
    const PIECE_BYTES: usize = 4096;
    let tokeniser = tiktoken_rs::o200k_base_singleton();
    let (mut rest, mut tokens) = (text, 0);
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        (tokens, rest) = (tokens + tokeniser.encode_ordinary(piece).len(), after);
    }
    tokens
}

/// Hundredths of a token for a byte, by the class of the byte before it (row) and its own (column):
/// lower case, upper case, digit, blank, line end, punctuation.
///
/// A linear programme chose the cheapest table that covers `o200k_base` and `cl100k_base` on 3,400
/// samples of code and docs, and on random keys and digests.
const PAIR_COSTS: [[u8; 6]; 6] = [
    [5, 106, 100, 3, 150, 40],
    [17, 15, 100, 3, 150, 16],
    [80, 80, 34, 145, 3, 132],
    [80, 80, 200, 10, 81, 82],
    [150, 80, 151, 58, 13, 36],
    [126, 150, 177, 57, 3, 73],
];
/// For each of a to z, the letters that often follow it. Any other tends to start a new token.
const COMMON_FOLLOWERS: &[u8] = b"bcdgiklmnprstuvy aeilorsuy aehiklortu adeiosu acdefgilmnpqrstvwx aefiloru \
    einors aeiort abcdefglmnoprstvz e e adeilostuy abeimopu acdefgiklnostuvy bcdfgilmnoprstuvw aeiloprstuy u \
    acdegimnorstuvy acehiopstuy acehiloprstuy abceilmnprst aei aehior cpt opst e";
const RARE_PAIR_COST: u8 = 93;
/// Rules such as `-----` merge into long tokens.
const RULE_COST: u8 = 10;

/// Estimates tokens without a vocabulary, erring high so that a budget holds: by about 30% on code.
///
/// It is no strict bound: a short or unusual text, such as prose in another language, can exceed it.
/// The estimate of joined lines is at most the sum of their estimates.
pub fn estimate(text: &str) -> usize {
    static COSTS: std::sync::LazyLock<Vec<[u8; 256]>> = std::sync::LazyLock::new(|| {
        let row = |before: u8| std::array::from_fn(|byte| byte_cost(before, byte as u8));
        (0..=u8::MAX).map(row).collect()
    });
    let (costs, mut before, mut hundredths) = (&*COSTS, b'\n', 0);
    for byte in text.bytes() {
        hundredths += usize::from(costs[usize::from(before)][usize::from(byte)]);
        before = byte;
    }
    hundredths.div_ceil(100)
}

fn byte_cost(before: u8, byte: u8) -> u8 {
    let class = |byte: u8| match byte {
        b'a'..=b'z' => 0,
        b'A'..=b'Z' => 1,
        b'0'..=b'9' => 2,
        b' ' | b'\t' => 3,
        b'\n' | b'\r' => 4,
        _ => 5,
    };
    let classes = (class(before), class(byte));
    let cost = PAIR_COSTS[classes.0][classes.1];
    match classes {
        // A rare script takes a token for every byte. Cyrillic takes at most one for each letter.
        _ if matches!(before, 0xd0 | 0xd1) => 0,
        _ if !byte.is_ascii() || byte.is_ascii_control() && classes.1 == 5 => {
            100 + 50 * u8::from(before.is_ascii())
        }
        (3, 3) if before != byte => 60,
        (5, 5) if before == byte && b"-=*#/_.".contains(&byte) => RULE_COST,
        (0, 0) | (1, 0 | 1) if !is_common_pair(before.to_ascii_lowercase(), byte.to_ascii_lowercase()) => {
            cost + RARE_PAIR_COST
        }
        _ => cost,
    }
}

fn is_common_pair(first: u8, second: u8) -> bool {
    let followers = COMMON_FOLLOWERS.split(|byte| *byte == b' ').nth(usize::from(first - b'a'));
    followers.is_some_and(|followers| followers.contains(&second))
}
