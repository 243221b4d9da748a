//! Well-known errors, and the ways in which tools word them.
//!
//! An error that is listed here is reduced to its kind and its subject, so that every wording and
//! wrapping of it gets one fingerprint. Any other error is known by its whole message.

use super::normalize::{Role, Token, file_name, split_url};
use super::vocabulary::{after_last, listed};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// Kinds with their wordings, separated by `|`. The first that fits wins.
///
/// A wording is a run of tokens, led by the error's type. `$` captures a subject, `_` skips one
/// token and `*` skips any number. A final `…` captures all that is left.
const KNOWN: &[(&str, &str)] = &[
    ("missing-python-module", "no module named $"),
    (
        "missing-python-name",
        "cannot import name $ from partially initialized module $|cannot import name $ from $",
    ),
    ("missing-distribution", "satisfies the requirement $|no matching distribution found for $"),
    ("externally-managed-python", "externally-managed-environment|environment is externally managed"),
    (
        "missing-go-package",
        "cannot find module providing package $ * disabled by $ $|cannot find module providing package $|\
         no required module provides package $|cannot find module for path $",
    ),
    (
        "missing-node-module",
        "cannot find module $|err_module_not_found cannot find package $|can't resolve $",
    ),
    ("missing-npm-package", "404 not found get $"),
    ("require-of-es-module", "require of es module $|err_require_esm"),
    ("legacy-openssl-digest", "err_ossl_evp_unsupported|envelope routines::unsupported"),
    ("npm-dependency-conflict", "eresolve"),
    (
        "outdated-pnpm-lockfile",
        "err_pnpm_outdated_lockfile|frozen-lockfile because pnpm-lock.yaml is not up to date",
    ),
    ("node-heap-exhausted", "javascript heap out of memory"),
    (
        "hydration-mismatch",
        "hydration failed because|does not match server-rendered html|text content did not match server|\
         minified react error #418|minified react error #425",
    ),
    (
        "missing-go-sum-entry",
        "go.sum entry for module providing package $|$ missing go.sum entry|missing go.sum entry",
    ),
    (
        "class-file-too-new",
        "unsupportedclassversionerror|class file has wrong version|compiled by a more recent version of the java",
    ),
    ("class-initializer-failed", "could not initialize class $"),
    ("missing-class", "noclassdeffounderror $|classnotfoundexception $|class file for $ not found"),
    ("missing-java-package", "package $ does not exist"),
    (
        "missing-java-symbol",
        "find symbol symbol _ $ * location package $|find symbol symbol _ $ * of type $|find symbol symbol _ $",
    ),
    ("wrong-class", "class $ cannot be cast to class $|$ cannot be cast to $"),
    ("dependency-convergence", "dependency convergence error for $"),
    ("dependency-upper-bound", "upper bound dependencies error for $"),
    (
        "missing-artifact",
        "could not find artifact $|following artifacts could not be resolved $|failure to find $",
    ),
    (
        "needs-newer",
        "requires $ <version> or higher|requires $ <version> or newer|requires $ <version> or later|\
         requires $ <version> running|requires a different $",
    ),
    ("missing-linker-library", "cannot find $ no such file|library not found for $"),
    ("missing-linker-symbol", "undefined reference to $ …|undefined symbol $"),
    ("duplicate-linker-symbol", "multiple definition of $"),
    ("missing-shared-library", "$ cannot open shared object file"),
    ("missing-cmake-package", "package configuration file provided by $"),
    (
        "missing-command",
        "zsh command not found $|$ command not found|sh <n> $ not found|$ executable file not found in|\
         $ is not recognized as an internal|spawn $ enoent",
    ),
    ("git-dubious-ownership", "detected dubious ownership|unsafe repository * is owned by someone else"),
    ("docker-daemon-down", "cannot connect to the docker daemon"),
    ("expired-certificate", "certificate has expired|cert_has_expired"),
    (
        "untrusted-certificate",
        "self-signed certificate|self signed certificate|unable to get local issuer certificate|\
         certificate signed by unknown authority|unable to find valid certification path|\
         unable to verify the first certificate",
    ),
    ("libpq-lacks-scram", "scram authentication requires libpq|authentication method 10 not supported"),
    ("disk-full", "no space left on device"),
];

/// Kinds that are told apart by the port alone, wherever the message gives it.
const BY_PORT: [(&str, &str); 2] = [
    ("connection-refused", "connection refused|econnrefused"),
    ("port-in-use", "address already in use|eaddrinuse|port is already allocated"),
];

/// The borrow checker's messages name local variables, and one code always has one remedy.
const BORROW_CODES: [&str; 12] = [
    "e0381", "e0382", "e0384", "e0499", "e0502", "e0503", "e0505", "e0506", "e0515", "e0596", "e0597",
    "e0716",
];

/// Kinds whose subjects differ by letter case, and never hold a version or a folder.
const AS_WRITTEN: [&str; 4] =
    ["missing-python-module", "missing-python-name", "missing-linker-symbol", "duplicate-linker-symbol"];

/// Python names only the first missing part of an import, and many distributions share these.
const PYTHON_NAMESPACES: &str = "azure azure.ai azure.mgmt azure.storage backports google google.cloud jaraco \
    opentelemetry opentelemetry.exporter opentelemetry.instrumentation sphinxcontrib zope";

/// Kinds that have a remedy which holds for every subject. A missing module has none.
pub(super) const WITH_GENERAL_REMEDY: [&str; 2] = ["missing-go-sum-entry", "require-of-es-module"];

/// One way to word an error.
struct Wording {
    kind: &'static str,
    /// The stretches between its `*`s, each as its parts.
    stretches: Vec<Vec<&'static str>>,
    takes_rest: bool,
    /// Its place among all wordings.
    rank: usize,
}

/// Each wording under its longest word, so that a message is compared only with those that it could fit.
static WORDINGS: LazyLock<FxHashMap<&str, Vec<Wording>>> = LazyLock::new(|| {
    let mut by_word = FxHashMap::<_, Vec<_>>::default();
    let kinds = KNOWN.iter().chain(&BY_PORT);
    let all = kinds.flat_map(|&(kind, wordings)| wordings.split('|').map(move |wording| (kind, wording)));
    for (rank, (kind, wording)) in all.enumerate() {
        let (wording, takes_rest) =
            wording.strip_suffix(" …").map_or((wording, false), |start| (start, true));
        let stretches = wording.split(" * ").map(|stretch| stretch.split(' ').collect()).collect();
        let longest = wording.split(' ').max_by_key(|word| word.len()).unwrap_or(wording);
        by_word.entry(longest).or_default().push(Wording { kind, stretches, takes_rest, rank });
    }
    by_word
});

/// The kind of a well-known error and its subjects. `tokens` starts with the error's type, if any.
pub(super) fn recognize(tokens: &[Token]) -> Option<(&'static str, Vec<String>)> {
    let first = &*tokens.first()?.text;
    if BORROW_CODES.contains(&first) {
        return Some(("rust-borrow", vec![first.to_owned()]));
    }
    let mut possible: Vec<&Wording> =
        tokens.iter().filter_map(|token| WORDINGS.get(&*token.text)).flatten().collect();
    possible.sort_unstable_by_key(|wording| wording.rank);
    possible.dedup_by_key(|wording| wording.rank);
    let (kind, subjects) =
        possible.iter().find_map(|wording| Some((wording.kind, capture(wording, tokens)?)))?;
    if BY_PORT.iter().any(|(by_port, _)| *by_port == kind) {
        return Some((kind, vec![port(tokens)?]));
    }
    let subjects = subjects.into_iter().map(|token| match AS_WRITTEN.contains(&kind) {
        true => token.raw.to_owned(),
        false => subject(token),
    });
    let spell = |subject: String| match kind {
        // The JVM writes one class with dots or with slashes.
        "missing-class" => Some(subject.replace('/', ".")),
        // A package may need pinning, but all of a project's own files need the same change.
        "require-of-es-module" if subject.starts_with('.') => None,
        _ => Some(subject),
    };
    Some((kind, subjects.filter_map(spell).collect()))
}

/// Whether a well-known error's subject stands for many, so that no one fix suits it.
pub(super) fn is_ambiguous(kind: &str, subjects: &[String]) -> bool {
    kind == "missing-python-module" && subjects.iter().any(|module| listed(PYTHON_NAMESPACES, module))
}

fn port(tokens: &[Token]) -> Option<String> {
    let attached = tokens.iter().filter_map(|token| Some(token.text.rsplit_once(':')?.1));
    let named = tokens.windows(2).filter(|pair| pair[0].text == "port").map(|pair| &*pair[1].text);
    attached.chain(named).find(|port| port.parse::<u16>().is_ok()).map(|port| format!(":{port}"))
}

/// Each stretch takes its leftmost place and never goes back, which keeps the time linear.
fn capture<'a>(wording: &Wording, mut tokens: &'a [Token<'a>]) -> Option<Vec<&'a Token<'a>>> {
    let mut subjects = Vec::new();
    for parts in &wording.stretches {
        let fits = |window: &[Token]| {
            parts.iter().zip(window).all(|(&part, token)| part == token.text || matches!(part, "$" | "_"))
        };
        let at = tokens.windows(parts.len()).position(fits)?;
        subjects.extend(
            parts.iter().zip(&tokens[at..]).filter(|(part, _)| **part == "$").map(|(_, token)| token),
        );
        tokens = &tokens[at + parts.len()..];
    }
    subjects.extend(tokens.iter().filter(|_| wording.takes_rest));
    Some(subjects)
}

/// What is missing matters even when it looks like something that varies, as `chart.js` does.
fn subject(token: &Token) -> String {
    let raw = token.raw.to_lowercase();
    if let Some(inside) = after_last(&raw, "node_modules/") {
        return inside
            .split('/')
            .take(if inside.starts_with('@') { 2 } else { 1 })
            .collect::<Vec<_>>()
            .join("/");
    }
    match split_url(&raw) {
        None if raw.starts_with("./") || raw.starts_with("../") => raw,
        Some((_, address)) => address.rsplit('/').next().unwrap_or(address).to_owned(),
        None if token.role != Role::Mask => token.text.as_ref().to_owned(),
        None if raw.starts_with(['/', '.', '~']) || raw.contains(":/") => {
            format!("./{}", file_name(&raw))
        }
        None => raw,
    }
}
