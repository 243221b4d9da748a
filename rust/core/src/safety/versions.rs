//! Tells a version of four numbers from an IPv4 address, by what stands around it.

use super::rule::Found;

/// Looking no further back keeps the time linear.
const CONTEXT_BYTES: usize = 200;
const OPERATORS: [&str; 6] = [">=", "<=", "~=", "~>", "^", "~"];
const ADDRESS_WORDS: [&str; 9] =
    ["addr", "address", "dst", "host", "hostname", "ip", "proxy", "server", "src"];
const INSTALL_VERBS: [&str; 6] = ["add", "create", "install", "pull", "require", "update"];
const INSTALLERS: [&str; 12] = [
    "apk",
    "apt",
    "apt-get",
    "bundle",
    "composer",
    "conda",
    "docker",
    "gem",
    "mamba",
    "micromamba",
    "poetry",
    "uv",
];

/// Whether four numbers with dots between them are written as a package's version is.
pub(super) fn is_version(found: &Found) -> bool {
    let start = found.before.ceil_char_boundary(found.before.len().saturating_sub(CONTEXT_BYTES));
    let context = found.before[start..].to_ascii_lowercase();
    let command = context.rsplit(['\n', ';', '&', '|']).next().unwrap_or_default();
    let word = command.rsplit([' ', '\t', '"', '\'']).next().unwrap_or_default();
    let last_name = command.rsplit(|c: char| !c.is_ascii_alphanumeric()).find(|name| !name.is_empty());
    if last_name.is_some_and(|name| ADDRESS_WORDS.contains(&name)) && !word.ends_with("==") || is_filter(word)
    {
        return false;
    }
    last_name.is_some_and(|name| name.ends_with("version"))
        || OPERATORS.iter().any(|operator| command.trim_end().ends_with(operator))
        || is_requirement(word, found.after)
        || is_in_file_name(word, found.after)
        || is_maven_coordinate(word)
        || is_installed(command, word)
}

/// As in `ip.addr==`, though a package may be called `language-server`.
fn is_filter(word: &str) -> bool {
    let field = word.strip_suffix("==").and_then(|name| name.rsplit(['.', '_', '(']).next());
    field.is_some_and(|field| ADDRESS_WORDS.contains(&field))
}

/// As in `name==`, `name!=` and `name<`, but not in a tag or an arrow.
fn is_requirement(word: &str, after: &str) -> bool {
    let name = ["==", "!=", "<", ">"].iter().find_map(|operator| word.strip_suffix(operator));
    name.is_some_and(|name| name.ends_with(|c: char| c.is_ascii_alphanumeric() || "],".contains(c)))
        && !after.starts_with(['<', '>', ':'])
}

/// As in `name-1.2.3.4.tar.gz` and `name-1.2.3.4-cp312-abi3.whl`.
fn is_in_file_name(word: &str, after: &str) -> bool {
    let endings =
        [".tar", ".tgz", ".zip", ".jar", ".pom", ".gem", ".nupkg", ".dist-info", "-cp3", "-py2", "-py3"];
    word.ends_with(['-', '_']) && endings.iter().any(|ending| after.starts_with(ending))
}

/// As in `org.group:name:`.
fn is_maven_coordinate(word: &str) -> bool {
    let parts = word.strip_suffix(':').and_then(|rest| rest.split_once(':'));
    parts.is_some_and(|(group, name)| {
        group.contains('.') && name.starts_with(char::is_alphabetic) && !word.contains('/')
    })
}

/// As in `conda install name=`, `docker pull name:` and `gem install name -v`.
fn is_installed(command: &str, word: &str) -> bool {
    let says = |list: &[&str]| command.split(' ').any(|word| list.contains(&word));
    let name = word.strip_suffix(['=', ':', '@']).filter(|name| !name.starts_with('-'));
    let is_package = name.is_some_and(|name| !name.is_empty() && !name.contains([':', '=', '@']));
    (is_package || command.ends_with(" -v ")) && says(&INSTALLERS) && says(&INSTALL_VERBS)
}
