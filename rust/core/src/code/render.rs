//! Decides what an answer spends its budget on.

use super::graph::{DefinitionId, FileId, Graph};
use super::page::Page;
use super::quote;
use super::rank::{self, Ranking};
use crate::text::{Analyzer, Particles};
use crate::tokens::estimate;

/// The share of the remaining budget that the best definition of each of the best files may take.
/// The first file is the right one little more than half the time, so it may not take everything.
const SHARES: [f32; 5] = [0.45, 0.4, 0.42, 0.55, 0.9];
/// Below this, an excerpt is mostly heading, so a small budget goes to fewer files.
const MIN_ALLOWANCE: usize = 150;
/// A definition may overrun its share by this factor if that keeps it whole.
const WHOLE_BONUS: f32 = 1.35;
const DEFINITIONS_PER_FILE: usize = 4;
/// A further definition has to score this share of the best one in its file.
const MIN_RELATIVE_SCORE: f32 = 0.5;
const HOW_TO_GET_MORE: &str = "For more, query a name or path:line, or raise the budget.\n";

/// Writes the best definitions for a query.
pub fn matches(page: &mut Page, ranking: &Ranking, analyzer: &mut Analyzer) {
    let graph = page.graph;
    let of_file = |file: &FileId| best_definitions(graph, *file, &ranking.definition_scores);
    let candidates: Vec<_> =
        ranking.files.iter().take(10).map(of_file).filter(|found| !found.is_empty()).collect();
    let reserve = footer_reserve(page);
    let mut relevance = |line: &str| {
        analyzer
            .terms(line, Particles::Drop)
            .iter()
            .filter_map(|term| ranking.terms.get(term))
            .fold(0.0, |sum, weight| sum + weight)
    };

    let mut shown = Vec::new();
    for (at, (found, share)) in candidates.iter().zip(SHARES).enumerate() {
        let room = page.remaining().saturating_sub(reserve);
        let share = if at + 1 == candidates.len() { 0.9 } else { share };
        let allowance = ((room as f32 * share) as usize).max(MIN_ALLOWANCE).min(room);
        let if_whole = ((allowance as f32 * WHOLE_BONUS) as usize).min(room);
        if quote::whole(page, found[0], if_whole)
            || quote::definition(page, found[0], allowance, &mut relevance)
        {
            shown.push(found[0]);
            let count = [3, 1].get(at).copied().unwrap_or(0);
            neighbours(page, found[0], count, reserve + (room - allowance) * 3 / 4);
        }
    }
    // Whatever room is left goes to the runners-up of the best files first.
    let (leading, trailing) = candidates.split_at(candidates.len().min(SHARES.len()));
    let runners_up =
        (0..DEFINITIONS_PER_FILE).flat_map(|at| leading.iter().filter_map(move |found| found.get(at)));
    let mut left_out = Vec::new();
    for &id in runners_up.chain(trailing.iter().map(|found| &found[0])) {
        if shown.iter().any(|other| overlap(graph, id, *other)) {
            continue;
        }
        let fits = quote::whole(page, id, page.remaining().saturating_sub(reserve));
        if fits { &mut shown } else { &mut left_out }.push(id);
    }
    footer(page, &left_out);
}

/// Writes the definitions of one symbol, and returns their files and those of their neighbours.
pub fn symbol(page: &mut Page, name: &str, found: &[DefinitionId]) -> Vec<FileId> {
    if found.is_empty() {
        page.write(&format!("Nothing defines {}.\n", name.trim()), None, 0);
    }
    let (reserve, mut related, mut left_out) = (footer_reserve(page), found.to_vec(), Vec::new());
    for (at, &id) in found.iter().enumerate() {
        let room = page.remaining().saturating_sub(reserve);
        let is_shown = match at {
            0 => {
                quote::whole(page, id, room)
                    || quote::definition(page, id, (room * 2 / 3).max(MIN_ALLOWANCE).min(room), |_| 0.0)
            }
            _ => quote::whole(page, id, room),
        };
        let kept_for_others = if at + 1 < found.len() { page.remaining() / 2 } else { 0 };
        if at == 0 || is_shown {
            related.extend(neighbours(
                page,
                id,
                if is_shown { usize::MAX } else { 0 },
                reserve.max(kept_for_others),
            ));
        }
        left_out.extend((!is_shown).then_some(id));
    }
    footer(page, &left_out);
    related.into_iter().map(|id| page.graph.definition(id).file).collect()
}

fn best_definitions(graph: &Graph, file: FileId, scores: &[f32]) -> Vec<DefinitionId> {
    let scored = graph.file(file).definitions().map(|id| (scores[id as usize], id));
    let mut best = rank::best(scored.collect(), DEFINITIONS_PER_FILE, |id| id);
    let floor = best.first().map_or(0.0, |id| scores[*id as usize] * MIN_RELATIVE_SCORE);
    best.truncate(best.iter().filter(|id| scores[**id as usize] > floor).count().max(1));
    best
}

fn overlap(graph: &Graph, a: DefinitionId, b: DefinitionId) -> bool {
    let (a, b) = (graph.definition(a), graph.definition(b));
    a.file == b.file && a.bytes.0 < b.bytes.1 && b.bytes.0 < a.bytes.1
}

/// Writes up to `count` callers and as many callees as signatures, and returns all of them.
fn neighbours(page: &mut Page, id: DefinitionId, count: usize, reserve: usize) -> Vec<DefinitionId> {
    let (callers, callees) = (page.graph.callers(id), page.graph.callees(id));
    let kept_for_callees = if callees.is_empty() { 0 } else { page.remaining().saturating_sub(reserve) / 2 };
    for (relation, related, reserve) in
        [("used by", &callers, reserve + kept_for_callees), ("uses", &callees, reserve)]
    {
        let more = |count: usize| format!("  {relation} {count} more\n");
        let reserve_with_note = reserve + estimate(&more(related.len()));
        let write = |other: &&DefinitionId| {
            let file = page.graph.definition(**other).file;
            page.signature(**other).is_some_and(|(line, signature)| {
                let text = format!("  {relation} {}:{line} {signature}\n", page.graph.path(file));
                page.write(&text, Some(file), reserve_with_note)
            })
        };
        let written = related.iter().take(count).take_while(write).count();
        if written > 0 && written < related.len() {
            page.write(&more(related.len() - written), None, reserve);
        }
    }
    [callers, callees].concat()
}

fn footer_reserve(page: &Page) -> usize {
    (page.remaining() / 16).max(estimate(HOW_TO_GET_MORE) + 12).min(page.remaining() / 3)
}

fn footer(page: &mut Page, left_out: &[DefinitionId]) {
    let graph = page.graph;
    let reserve = estimate(HOW_TO_GET_MORE);
    if left_out.is_empty() || !page.write(&format!("\nLeft out: {} more.\n", left_out.len()), None, reserve) {
        return;
    }
    for &id in left_out {
        let line =
            format!("  {}:{} {}", graph.position(id).0, graph.definition(id).first_line, graph.label(id));
        if !page.write(&format!("{}\n", line.trim_end()), None, reserve) {
            break;
        }
    }
    page.write(HOW_TO_GET_MORE, None, 0);
}
