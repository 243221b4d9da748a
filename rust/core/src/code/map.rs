//! A map of the repository: signatures, ranked by PageRank over the uses between files.

use rustc_hash::FxHashMap;

use super::graph::{DefinitionId, FileId, Graph};
use super::outline::Kind;
use super::page::{Page, distinct};
use super::rank;
use crate::tokens::estimate;

const DAMPING: f32 = 0.85;
const ITERATIONS: usize = 20;
/// A name with more definitions than this says little about structure, and is slow to resolve.
const MAX_NAMESAKES: usize = 100;
/// Choosing stops once this many signatures have not fitted.
const MAX_MISFITS: usize = 20;

/// Writes the map, and returns all files in rank order.
pub fn render(page: &mut Page, focus: &[FileId]) -> Vec<FileId> {
    let graph = page.graph;
    // Sums run in the order of paths, so that rounding does not depend on the order of indexing.
    let mut files = Vec::from_iter(graph.live_files());
    files.sort_by_key(|file| graph.path(*file));
    let ranked = rank_definitions(graph, &files, focus);
    let footer = |count: usize| {
        format!("Left out: {count} definitions. For more, give focus files or raise the budget.\n")
    };
    let reserve = Some(estimate(&footer(ranked.len()))).filter(|tokens| tokens * 2 <= page.remaining());

    let (mut room, mut misfits) = (page.remaining() - reserve.unwrap_or(0), 0);
    let mut chosen: FxHashMap<FileId, Vec<(usize, String)>> = FxHashMap::default();
    let heading = |file: FileId| format!("{}\n", graph.path(file));
    for &id in &ranked {
        let file = graph.definition(id).file;
        let Some((line, signature)) = page.signature(id) else { continue };
        let owner = graph.label(id).rsplit_once('.').map_or(String::new(), |(owner, _)| format!("{owner}: "));
        let text = format!("  {line} {owner}{signature}\n");
        let tokens = estimate(&text) + if chosen.contains_key(&file) { 0 } else { estimate(&heading(file)) };
        if tokens <= room {
            room -= tokens;
            chosen.entry(file).or_default().push((line, text));
        } else if misfits == MAX_MISFITS {
            break;
        } else {
            misfits += 1;
        }
    }

    let left_out = ranked.len() - chosen.values().map(Vec::len).sum::<usize>();
    let files = distinct(ranked.iter().map(|id| graph.definition(*id).file).chain(files));
    for &file in &files {
        if let Some(mut lines) = chosen.remove(&file) {
            lines.sort();
            let text: String =
                [heading(file)].into_iter().chain(lines.into_iter().map(|(_, text)| text)).collect();
            page.write(&text, Some(file), 0);
        } else if left_out == 0 {
            page.write(&heading(file), None, 0);
        }
    }
    if left_out > 0 {
        page.write(&footer(left_out), None, 0);
    }
    files
}

fn rank_definitions(graph: &Graph, files: &[FileId], focus: &[FileId]) -> Vec<DefinitionId> {
    let uses: Vec<_> = files.iter().map(|file| (*file, used_elsewhere(graph, *file))).collect();
    let mut start = vec![0.0; graph.file_slots()];
    for &file in if focus.is_empty() { files } else { focus } {
        let is_minor = focus.is_empty() && graph.file(file).is_auxiliary();
        start[file as usize] = if is_minor { 0.1 } else { 1.0 };
    }
    let mut ranks = start.clone();
    for _ in 0..ITERATIONS {
        let mut next: Vec<f32> = start.iter().map(|weight| weight * (1.0 - DAMPING)).collect();
        for (file, targets) in &uses {
            let share = DAMPING * ranks[*file as usize] / targets.len() as f32;
            targets.iter().for_each(|id| next[graph.definition(*id).file as usize] += share);
        }
        ranks = next;
    }

    let mut received: FxHashMap<DefinitionId, f32> = FxHashMap::default();
    for (file, targets) in &uses {
        let share = ranks[*file as usize] / targets.len() as f32;
        targets.iter().for_each(|id| *received.entry(*id).or_default() += share);
    }
    let mut scored = Vec::new();
    for &file in files {
        let definitions = graph.file(file).definitions();
        let own_share =
            ranks[file as usize] / definitions.len() as f32 * if focus.contains(&file) { 2.0 } else { 0.1 };
        let named = definitions.filter(|id| {
            ![Kind::Section, Kind::Implementation].iter().any(|kind| graph.definition(*id).is(*kind))
        });
        scored.extend(named.map(|id| (own_share + received.get(&id).unwrap_or(&0.0), id)));
    }
    rank::best(scored, usize::MAX, |id| graph.position(id))
}

/// The definitions in other files that this one uses, each once.
fn used_elsewhere(graph: &Graph, file: FileId) -> Vec<DefinitionId> {
    let mut targets = Vec::new();
    for user in graph.file(file).definitions() {
        for link in
            graph.links(user).iter().filter(|link| graph.named(link.name).nth(MAX_NAMESAKES).is_none())
        {
            targets.extend(graph.resolve(user, link, graph.named(link.name)));
        }
    }
    targets.retain(|id| graph.definition(*id).file != file);
    targets.sort_unstable();
    targets.dedup();
    targets
}
