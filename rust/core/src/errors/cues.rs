//! Finds telling phrases in a line, at about a nanosecond a byte and with nothing to compile.
//!
//! Most lines of a log hold none, and are never looked at again.

use std::sync::LazyLock;

/// What a phrase suggests about its line.
#[derive(Clone, Copy)]
pub(super) enum Cue {
    /// Worth parsing: it may carry an error label or an exception's name.
    Mention,
    /// Worded like a complaint, as harmless lines can be too.
    Complaint,
    /// Worded like one particular, well-known error.
    Symptom,
    /// Says that something failed, or where to read more, but not why.
    Summary,
    /// The reason is on the next line.
    Opener,
    /// A test or the build failed.
    Failed,
    /// A group of tests passed.
    TestsPassed,
    /// The whole build passed.
    BuildPassed,
    /// A Python traceback begins.
    Traceback,
    /// The Python exception above was given as the reason for the next one.
    Chained,
    /// The Python exception above was caught, and its handler raised the next one.
    Handled,
    /// The next traceback did not stop Python.
    Ignored,
    /// Node died of the error above.
    NodeExit,
}

/// Lowercase phrases of four bytes or more, separated by `|`.
const PHRASES: [(Cue, &str); 13] = [
    (Cue::Mention, "error|fail|fatal|exception|panic|err!|err_|severe|assert|.go:|caused by|ora-"),
    (
        Cue::Complaint,
        "cannot |can't |could not |couldn't |unable to |failed|not found|no such |denied|refused|timed out|\
         does not exist|not supported|unsupported|invalid |missing |unknown |rejected|not match|mismatch|killed|\
         no matching|not allowed|not permitted|conflict|is required|too many ",
    ),
    (
        Cue::Symptom,
        "command not found|: not found|not recognized as|no module named|cannot find module|undefined reference to|\
         cannot find -l|undefined symbol|multiple definition of `|error while loading shared|no space left on|segmentation fault|\
         missing go.sum entry|no required module provides|dubious ownership|convergence error|\
         upper bound dependencies error|banned dependency|certificate problem|certificate verify failed|\
         signed by unknown authority|cannot connect to the docker|error response from daemon|pull access denied|\
         eresolve|err_pnpm_|err_require_esm|err_ossl_|no rule to make target|permission denied (publickey|\
         heap out of memory|address already in use|scram authentication requires|hydration failed|text content did not match|requires go >=|\
         externally-managed-environment|merge conflict in|[rejected]|could not resolve host",
    ),
    (
        Cue::Summary,
        "test failures|compilation error|compilation fail|compilation terminated|tests run:|exit status|exit code|\
         status code 1|exited with|exited-with|non-zero|aborting due to|could not compile|re-run maven|\
         to see the full stack|for more information|please refer to|after correcting the|complete log of this run|\
         look above|see above|failed with message|error(s) are|problems were encountered|errors occurred|\
         dependencies differ|tests in error|failed tests|did not run successfully|error occurred while loading|\
         test failed|tests failed|failing tests|failures!|error code e|err! code |error errno|err! errno|\
         error syscall|err! syscall|error path /|err! path |error command |err! command |error in ./|\
         error cloning|error fetching|error collecting|] error 1|] error 2|rerun with|> -rf :|fail\t|] [help |execution failed for task",
    ),
    (
        Cue::Opener,
        "panicked at|cmake error|what went wrong|execution failed for task|failed with message|error(s) are",
    ),
    (
        Cue::Failed,
        "build fail|<<< error|<<< failure|finished: failure|finished: unstable|--- fail|result: failed|= failures =|\
         = errors =|short test summary|: *** |process completed with exit",
    ),
    (Cue::TestsPassed, "failures: 0, errors: 0|result: ok.| passed in |0 tests failed"),
    (Cue::BuildPassed, "build success|finished: success|successfully installed|compiled successfully"),
    (Cue::Traceback, "traceback (most recent"),
    (Cue::Chained, "was the direct cause of"),
    (Cue::Handled, "during handling of the above"),
    (Cue::Ignored, "exception ignored |--- logging error ---"),
    (Cue::NodeExit, "node.js v"),
];

const BUCKET_BITS: u32 = 13;

/// Phrases chained by the hash of their first four bytes. Links count from 1.
struct Table {
    first: Box<[u16; 1 << BUCKET_BITS]>,
    entries: Vec<(&'static str, Cue, u16)>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table { first: Box::new([0; 1 << BUCKET_BITS]), entries: Vec::new() };
    for (cue, phrases) in PHRASES {
        for phrase in phrases.split('|') {
            let first = &mut table.first[bucket(phrase.as_bytes())];
            table.entries.push((phrase, cue, *first));
            *first = table.entries.len() as u16;
        }
    }
    table
});

fn bucket(bytes: &[u8]) -> usize {
    let folded = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]) | 0x2020_2020;
    (folded.wrapping_mul(0x9e37_79b1) >> (32 - BUCKET_BITS)) as usize
}

/// The cues of one line.
#[derive(Clone, Copy, Default)]
pub(super) struct Cues(u16);

impl Cues {
    pub fn of(line: &str) -> Self {
        let (table, bytes, mut found) = (&*TABLE, line.as_bytes(), 0);
        for (at, window) in bytes.windows(4).enumerate() {
            let mut link = table.first[bucket(window)];
            while link != 0 {
                let (phrase, cue, next) = table.entries[usize::from(link) - 1];
                let here = bytes.get(at..at + phrase.len());
                if here.is_some_and(|here| {
                    here.iter().zip(phrase.bytes()).all(|(a, b)| a.to_ascii_lowercase() == b)
                }) {
                    found |= 1 << cue as u16;
                }
                link = next;
            }
        }
        Self(found)
    }

    pub fn has(self, cue: Cue) -> bool {
        self.0 & 1 << cue as u16 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether the line reports a failure without giving its reason.
    pub fn is_summary(self) -> bool {
        (self.has(Cue::Summary) || self.has(Cue::Failed)) && !self.has(Cue::Symptom)
    }
}
