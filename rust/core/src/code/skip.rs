//! What stays out of the index, and why.

use std::path::Path;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::language::Language;

pub const MAX_FILE_BYTES: u64 = 1 << 20;
pub const MAX_FOLDER_DEPTH: usize = 64;
/// Text that is not minified averages far less than this.
const MAX_MEAN_LINE_BYTES: usize = 500;
const MAX_LINE_BYTES: usize = 32 << 10;

const BINARY_EXTENSIONS: &str = "7z a avi bin bmp bz2 class db db-shm db-wal dll dylib eot exe gif gz ico jar \
    jpeg jpg mo mov mp3 mp4 npy npz o onnx otf parquet pdf pkl png pt pyc rlib safetensors so sqlite \
    sqlite-shm sqlite-wal sqlite3 sqlite3-shm sqlite3-wal tar tgz tiff ttf wasm wav webp whl woff woff2 xz zip";
const GENERATED_ENDINGS: &str = ".lock -lock.json -lock.yaml go.sum .map .min.js .min.css .pb.go .pb.cc .pb.h \
    _pb2.py _pb2_grpc.py .po .pot .snap .svg";
const SECRET_EXTENSIONS: &str = "asc env gpg jks kdbx key keystore p12 p8 pem pfx ppk tfstate tfvars";
const SECRET_NAMES: &str = ".env .envrc .git-credentials .htpasswd .netrc .npmrc .pgpass .pypirc client_secret \
    credentials id_dsa id_ecdsa id_ed25519 id_rsa kubeconfig secret secrets service-account service_account";
const SECRET_WORDS: &str =
    "apikey apikeys credential credentials creds passwd password passwords secret secrets token";
/// These mean secrets only alone or after one of [`KINDS_OF_KEY`], unlike in `design-tokens.json`.
const KEY_WORDS: &str = "key keys tokens";
const KINDS_OF_KEY: &str = "access api auth deploy license master oauth private refresh signing ssh";
/// What follows `env.` in the name of a `.env` file that has lost its dot.
const STAGES: &str = "dev development local prod production stage staging test";
/// Source code in languages that are not parsed.
const OTHER_CODE_EXTENSIONS: &str = "cs dart erl ex hs kt lua php rb scala svelte swift vue zig";
const DATA_EXTENSIONS: &str =
    "backup bak cfg conf csv ini json local old orig properties toml txt xml yaml yml";
const SETTINGS_EXTENSIONS: &str = "toml yaml yml";
const VISIBLE_DOT_FOLDERS: &str = ".circleci .devcontainer .github .gitlab";

/// Why a file or folder is not indexed. What ignore files exclude is not counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// Not text, or not a regular file.
    Binary,
    /// Written by a program: lock files, minified code, translation catalogues.
    Generated,
    /// Likely to hold keys or passwords.
    Secret,
    /// A dotfile that is neither code nor settings.
    Hidden,
    /// A symbolic link. A target inside the root is indexed under its own path.
    Link,
    /// Larger than 1 MiB.
    TooLarge,
    /// Nested too deeply, or too costly to parse.
    TooComplex,
    /// It could not be read, or its name is not plain UTF-8 text.
    Unreadable,
}

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|item| item == word)
}

/// Whether a folder belongs to a tool: version control, caches, installed packages.
pub fn is_tool_folder(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') && !lists(VISIBLE_DOT_FOLDERS, &name)
        || lists("node_modules __pycache__", &name)
        || ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|marker| path.join(marker).exists())
}

/// Decides without opening the file, which for another library's database would drop its locks.
pub fn by_name(path: &str) -> Option<Skip> {
    let path = path.to_ascii_lowercase();
    let name = path.rsplit(std::path::is_separator).next().unwrap_or_default();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_code = Language::of_path(name).is_some();
    let is_source = is_code || lists(OTHER_CODE_EXTENSIONS, extension);
    if name.starts_with(".env.") || !is_source && is_named_as_secret(&path, name, extension) {
        Some(Skip::Secret)
    } else if lists(BINARY_EXTENSIONS, extension) {
        Some(Skip::Binary)
    } else if GENERATED_ENDINGS.split(' ').any(|ending| name.ends_with(ending)) {
        Some(Skip::Generated)
    } else if name.starts_with('.') && !is_code && !lists(SETTINGS_EXTENSIONS, extension) {
        Some(Skip::Hidden)
    } else {
        None
    }
}

fn is_named_as_secret(path: &str, name: &str, extension: &str) -> bool {
    let begins_as = |secret| {
        name.strip_prefix(secret)
            .is_some_and(|rest: &str| rest.is_empty() || rest.starts_with(['.', '-', '_']))
    };
    // A page or a guide about passwords holds none, but a data file that is named for them may.
    let is_data = extension.is_empty() || lists(DATA_EXTENSIONS, extension);
    SECRET_NAMES.split(' ').any(begins_as)
        || lists(SECRET_EXTENSIONS, extension)
        || is_data && name.split('.').skip(1).any(|part| lists(SECRET_EXTENSIONS, part))
        || name.strip_prefix("env.").is_some_and(|rest| words(rest).any(|word| lists(STAGES, word)))
        || is_data && (words(path).any(|word| lists(SECRET_WORDS, word)) || is_named_for_keys(path, name))
}

fn is_named_for_keys(path: &str, name: &str) -> bool {
    let stem = name.trim_start_matches('.').split('.').next().unwrap_or_default();
    let mut pairs = words(path).zip(words(path).skip(1));
    lists(KEY_WORDS, stem)
        || words(stem).last() == Some("key")
        || pairs.any(|(kind, word)| lists(KEY_WORDS, word) && lists(KINDS_OF_KEY, kind))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
}

/// Decides from the bytes.
pub fn by_content(bytes: &[u8]) -> Option<Skip> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        Some(Skip::TooLarge)
    } else if memchr::memchr(0, bytes).is_some() {
        Some(Skip::Binary)
    } else if holds_private_key(bytes) {
        Some(Skip::Secret)
    } else if is_generated(bytes) {
        Some(Skip::Generated)
    } else {
        None
    }
}

/// Code that only names the marker has no encoded data after it.
fn holds_private_key(bytes: &[u8]) -> bool {
    let markers = ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"];
    markers.into_iter().flat_map(|marker| memmem::find_iter(bytes, marker)).any(|at| {
        let following = &bytes[at..bytes.len().min(at + 256)];
        following
            .split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte))
            .any(|run| run.len() >= 48)
    })
}

fn is_generated(bytes: &[u8]) -> bool {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(512)]).to_ascii_lowercase();
    let lines = memchr::memchr_iter(b'\n', bytes).count() + 1;
    head.contains("@generated")
        || head.contains("generated") && head.contains("do not edit")
        || bytes.len() > 4096 && bytes.len() / lines > MAX_MEAN_LINE_BYTES
        || bytes.len() > MAX_LINE_BYTES
            && bytes.split(|byte| *byte == b'\n').any(|line| line.len() > MAX_LINE_BYTES)
}
