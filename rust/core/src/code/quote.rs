//! Quotes a definition: whole if it fits, and otherwise its signature and its best lines.

use std::ops::Range;

use super::graph::DefinitionId;
use super::outline::Kind;
use super::page::Page;
use crate::tokens::estimate;

/// Writes a definition in at most `allowance` tokens. `relevance` scores a line for an excerpt.
pub fn definition(
    page: &mut Page,
    id: DefinitionId,
    allowance: usize,
    relevance: impl FnMut(&str) -> f32,
) -> bool {
    whole(page, id, allowance) || excerpt(page, id, allowance, relevance).is_some()
}

/// Writes a definition only if all of it fits in `allowance` tokens.
pub fn whole(page: &mut Page, id: DefinitionId, allowance: usize) -> bool {
    let definition = page.graph.definition(id);
    // Saves reading and measuring what cannot fit.
    if definition.bytes.range().len() / 16 > allowance {
        return false;
    }
    let Some(source) = page.source(definition.file) else { return false };
    let text = format!(
        "{}{}\n",
        heading(page, id, definition.first_line as usize),
        source[definition.bytes.range()].trim_end()
    );
    page.write(&text, Some(definition.file), page.remaining().saturating_sub(allowance))
}

fn excerpt(
    page: &mut Page,
    id: DefinitionId,
    allowance: usize,
    mut relevance: impl FnMut(&str) -> f32,
) -> Option<()> {
    let definition = page.graph.definition(id);
    let (source, (line, signature)) = (page.source(definition.file)?, page.signature(id)?);
    let body = source.get(definition.signature.0 as usize..definition.bytes.1 as usize)?;
    let signature_lines = source[definition.signature.range()].trim_end().lines().count();
    let lines = Vec::from_iter(body.lines().skip(signature_lines));
    let gap = |range: Range<usize>| match (line + signature_lines + range.start, range.len()) {
        (_, 0) => String::new(),
        (first, count) => format!("[lines {first}-{} left out]\n", first + count - 1),
    };

    let mut text = format!("{}{signature}\n", heading(page, id, line));
    let room = allowance.checked_sub(estimate(&text) + 2 * estimate(&gap(lines.len()..lines.len() + 1)))?;
    let measured = Vec::from_iter(lines.iter().map(|line| (estimate(line) + 1, relevance(line))));
    let window = best_window(&measured, room);
    text += &gap(0..window.start);
    text.extend(lines[window.clone()].iter().flat_map(|line| [line, "\n"]));
    text += &gap(window.end..lines.len());
    page.write(&text, Some(definition.file), page.remaining().saturating_sub(allowance)).then_some(())
}

fn heading(page: &Page, id: DefinitionId, line: usize) -> String {
    let definition = page.graph.definition(id);
    let path = page.graph.path(definition.file);
    match page.graph.label(id) {
        label if label.contains('.') && !definition.is(Kind::Section) => format!("\n{path}:{line} {label}\n"),
        _ => format!("\n{path}:{line}\n"),
    }
}

/// Of lines with their tokens and relevance, the earliest most relevant run that fits in `room`.
fn best_window(lines: &[(usize, f32)], room: usize) -> Range<usize> {
    let (mut best, mut best_relevance) = (0..0, 0.0);
    let (mut start, mut tokens, mut relevance) = (0, 0, 0.0);
    for (at, line) in lines.iter().enumerate() {
        (tokens, relevance) = (tokens + line.0, relevance + line.1);
        while tokens > room {
            (tokens, relevance) = (tokens - lines[start].0, relevance - lines[start].1);
            start += 1;
        }
        if relevance > best_relevance + 1e-3 || start == best.start {
            (best, best_relevance) = (start..at + 1, relevance);
        }
    }
    best
}
