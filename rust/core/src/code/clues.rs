//! Picks the names, paths and stack frames out of a query.

use super::analysis::Field;
use super::graph::{DefinitionId, FileId, Graph};
use super::language::Language;
use super::outline::key;
use super::paths;
use crate::text::{Term, identifiers};

/// A path that fits more files than this says nothing.
const MAX_FILES_FOR_A_PATH: usize = 20;

/// An identifier in the query.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mention {
    pub name: Term,
    pub in_title: bool,
    /// Written as code, as opposed to a word that happens to be defined somewhere.
    pub is_code: bool,
    /// Written as no word of prose is. A capital alone does not count here.
    pub is_surely_code: bool,
}

/// What a query points at. Weights are at most 1.
#[derive(Default)]
pub struct Clues {
    /// Sorted, one for each name.
    pub mentions: Vec<Mention>,
    pub paths: Vec<(FileId, f32)>,
    /// The innermost frame weighs most.
    pub frames: Vec<(DefinitionId, f32)>,
}

impl Clues {
    pub fn find(graph: &Graph, query: &str) -> Self {
        let mut clues = Self { mentions: mentions(query), ..Self::default() };
        let (mut frames, mut is_innermost_last) = (Vec::new(), false);
        for line in query.lines() {
            for token in line.split(|c: char| !c.is_alphanumeric() && !"_./\\-".contains(c)) {
                let token = token.trim_end_matches('.');
                if token.len() > 512 || !token.contains(['.', '/', '\\']) {
                    continue;
                }
                let files = files_at(graph, token);
                let after = &line[offset_in(line, token) + token.len()..];
                if let Some(number) = line_number(after) {
                    is_innermost_last |= token.ends_with(".py");
                    let found = files.iter().filter_map(|file| frame(graph, *file, number, line, after));
                    frames.extend(Some(Vec::from_iter(found)).filter(|found| !found.is_empty()));
                } else {
                    clues.paths.extend(files.iter().map(|file| (*file, 1.0 / files.len() as f32)));
                }
            }
        }
        if is_innermost_last {
            frames.reverse();
        }
        for (depth, found) in frames.iter().enumerate() {
            let weight = 1.0 / ((depth + 1) as f32).sqrt() / found.len() as f32;
            clues.frames.extend(found.iter().map(|id| (*id, weight)));
        }
        clues
    }

    pub fn mentions(&self, name: Term) -> bool {
        self.mentions.binary_search_by_key(&name, |mention| mention.name).is_ok()
    }
}

/// Whether a word could not be one of prose: `load_cart`, `LoadCart`, `cart.load` or `load()`.
pub fn is_code(word: &str) -> bool {
    let is_camel_case = word.chars().skip(1).any(char::is_uppercase) && word.contains(char::is_lowercase);
    is_camel_case || word.trim_end_matches(['.', ':']).contains(['_', '.', ':', '#', '('])
}

fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

fn mentions(query: &str) -> Vec<Mention> {
    let title_end = query.find('\n').unwrap_or(query.len());
    let mention = |name: &str| {
        let start = offset_in(query, name);
        let (before, after) = (&query[..start], &query[start + name.len()..]);
        let is_code = name.contains('_')
            || name.chars().skip(usize::from(start == 0)).any(char::is_uppercase)
            || before.ends_with(['.', '`', ':'])
            || after.starts_with(['(', '`']);
        let is_surely_code =
            self::is_code(name) || before.ends_with(['.', '`']) || after.starts_with(['(', '`']);
        Mention { name: key(name), in_title: start < title_end, is_code, is_surely_code }
    };
    let mut all: Vec<_> = identifiers(query).filter(|name| name.len() > 1).map(mention).collect();
    all.sort_unstable();
    let merge = |same: &[Mention]| Mention {
        name: same[0].name,
        in_title: same.iter().any(|mention| mention.in_title),
        is_code: same.iter().any(|mention| mention.is_code),
        is_surely_code: same.iter().any(|mention| mention.is_surely_code),
    };
    all.chunk_by(|a, b| a.name == b.name).map(merge).collect()
}

/// The files that best fit a path from any machine, or a dotted name such as `shop.cart.Cart`.
fn files_at(graph: &Graph, token: &str) -> Vec<FileId> {
    let with_tail =
        |tail: &str| Vec::from_iter(graph.file_text.documents_with(Field::PathTail.of(key(tail))));
    let path = token.replace('\\', "/");
    let found = if path.contains('/') || Language::of_path(&path).is_some() {
        paths::tails(paths::module_path(&path)).map(with_tail).find(|files| !files.is_empty()).map(
            |mut files| {
                let extension = path.rsplit_once('.').map_or("/", |(_, extension)| extension);
                files.retain(|file| graph.path(*file).ends_with(extension));
                files
            },
        )
    } else {
        let path = path.replace('.', "/");
        let heads = std::iter::successors(Some(path.as_str()), |head| Some(head.rsplit_once('/')?.0));
        heads.filter(|head| head.contains('/')).map(with_tail).find(|files| !files.is_empty())
    };
    found.filter(|files| files.len() <= MAX_FILES_FOR_A_PATH).unwrap_or_default()
}

/// The number in `:12`, `(12,` or `", line 12`.
fn line_number(after_path: &str) -> Option<u32> {
    let digits = ["\", line ", ":", "("].iter().find_map(|lead| after_path.strip_prefix(lead))?;
    digits.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Prefers a definition that the frame names, since a trace from another version has other lines.
fn frame(graph: &Graph, file: FileId, number: u32, line: &str, after_path: &str) -> Option<DefinitionId> {
    let before_path = line.split_once('(').map_or("", |(call, _)| call);
    let name = after_path
        .split_once(" in ")
        .map_or_else(|| identifiers(before_path).last(), |(_, name)| identifiers(name).next());
    let named = graph.named(key(name.unwrap_or_default())).filter(|id| graph.definition(*id).file == file);
    let distance = |id: &DefinitionId| {
        let definition = graph.definition(*id);
        definition.first_line.saturating_sub(number) + number.saturating_sub(definition.last_line)
    };
    // Reversed, because of equally near definitions the last is the innermost.
    named.min_by_key(distance).or_else(|| graph.file(file).definitions().rev().min_by_key(distance))
}

/// The innermost definition at `path:line`, in each file that fits.
pub fn at_location(graph: &Graph, location: &str) -> Vec<DefinitionId> {
    let Some((path, Ok(number))) = location.rsplit_once(':').map(|(path, line)| (path, line.parse())) else {
        return Vec::new();
    };
    let exact = graph.live_files().find(|file| graph.path(*file) == path);
    let files = exact.map_or_else(|| files_at(graph, path), |file| vec![file]);
    files.into_iter().filter_map(|file| frame(graph, file, number, "", "")).collect()
}
