//! What a file's path says about it.

use crate::text::words;

/// A path as imports name it: without the extension, and without a name that stands for its folder.
pub fn module_path(path: &str) -> &str {
    let (folder, name) = split(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    match stem {
        "__init__" | "mod" | "index" if !folder.is_empty() => folder.trim_end_matches('/'),
        _ => &path[..folder.len() + stem.len()],
    }
}

/// `a/b/c`, `b/c` and `c`.
pub fn tails(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.split_once('/')?.1))
}

/// Whether a file tests, measures or copies code, and so repeats the words of the code that matters.
pub fn is_auxiliary(path: &str) -> bool {
    let (folder, name) = split(path);
    let is_auxiliary_folder = |name| {
        matches!(
            name,
            "tests"
                | "__tests__"
                | "testdata"
                | "benches"
                | "benchmarks"
                | "examples"
                | "vendor"
                | "third_party"
        )
    };
    let is_test_word = |word: &String| matches!(word.as_str(), "test" | "tests" | "conftest");
    folder.split('/').any(is_auxiliary_folder)
        || folder.starts_with("test/")
        || name.contains(".spec.")
        || words(name).iter().any(is_test_word)
}

/// A path's folder and name.
pub fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |at| at + 1))
}

/// The folder above a folder.
pub fn parent(folder: &str) -> &str {
    split(folder.trim_end_matches('/')).0
}

/// A folder and those above it, up to the root.
pub fn ancestors(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| (!folder.is_empty()).then(|| parent(folder)))
}
