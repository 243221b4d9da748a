//! Cache keys.
//!
//! The body goes through XXH3 for speed. That hash then goes through SHA-256 with the caller's
//! scope, so nobody can craft a collision with another caller's entry.

use super::Request;
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

/// A cache key, or a caller's scope.
pub type Key = [u8; 16];

/// Headers that begin like this cannot change an answer. Every other header is part of the key.
const NEUTRAL_HEADERS: [&str; 24] = [
    "accept",
    "b3",
    "baggage",
    "connection",
    "content-length",
    "host",
    "idempotency-key",
    "newrelic",
    "sentry-trace",
    "traceparent",
    "tracestate",
    "user-agent",
    "x-amzn-trace-id",
    "x-b3-",
    "x-claude-code-",
    "x-client-request-id",
    "x-cloud-trace-context",
    "x-correlation-id",
    "x-datadog-",
    "x-goog-api-client",
    "x-messor-",
    "x-request-id",
    "x-server-timeout",
    "x-stainless-",
];

/// Whether a field only steers the provider's prompt cache, and so cannot change an answer.
///
/// OpenAI's Agents SDK makes up a `prompt_cache_key` for each run or session. One that the caller
/// chose stays in the key, as `user` and `metadata` do, since it may stand for one of their users.
fn is_neutral(name: &str, value: &[u8]) -> bool {
    name == "prompt_cache_retention" || (name == "prompt_cache_key" && value.starts_with(b"\"agents-sdk:"))
}

/// Who is asking whom: a digest of the URL, the credentials and the headers that may matter.
pub fn caller_scope<'a>(url: &str, headers: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Key {
    let begins = |name: &[u8], start: &str| {
        name.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start.as_bytes()))
    };
    let mut kept: Vec<(Vec<u8>, &[u8])> = Vec::new();
    for (name, value) in headers.filter(|(name, _)| !NEUTRAL_HEADERS.iter().any(|start| begins(name, start)))
    {
        if name.eq_ignore_ascii_case(b"cookie") {
            // Cloudflare, in front of the providers, sets cookies that differ between processes.
            let cookies = value.split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
            kept.extend(
                cookies
                    .filter(|cookie| !begins(cookie, "__cf") && !begins(cookie, "_cf"))
                    .map(|cookie| (b"cookie".to_vec(), cookie)),
            );
        } else {
            kept.push((name.to_ascii_lowercase(), value));
        }
    }
    kept.sort_unstable();
    digest(
        std::iter::once(url.as_bytes()).chain(kept.iter().flat_map(|(name, value)| [name.as_slice(), value])),
    )
}

impl Request {
    /// The key of this request's `repeat`-th answer for one caller. Field order does not matter.
    pub fn key(&self, scope: &Key, repeat: u64) -> Key {
        let content = self
            .fields
            .iter()
            .map(|field| (&field.name, &self.body[field.value.clone()]))
            .filter(|(name, value)| !is_neutral(name, value))
            .map(|(name, value)| xxh3_128_with_seed(value, xxh3_64(name.as_bytes())))
            .fold(0, u128::wrapping_add);
        digest([scope.as_slice(), &content.to_le_bytes(), &repeat.to_le_bytes()].into_iter())
    }
}

/// A key for a sequence of byte strings.
pub fn digest<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Key {
    let mut hasher = Sha256::new();
    for piece in pieces {
        hasher.update((piece.len() as u32).to_le_bytes());
        hasher.update(piece);
    }
    let digest = hasher.finalize();
    std::array::from_fn(|index| digest[index])
}
