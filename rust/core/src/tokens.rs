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
