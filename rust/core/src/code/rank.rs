//! Ranks files and definitions for a query, by a weighted sum of signals.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Support;
use super::analysis::Field;
use super::clues::{self, Clues};
use super::evidence::{Evidence, Signal};
use super::graph::{DefinitionId, FileId, Graph};
use super::outline::{Kind, key};
use crate::text::{Analyzer, Index, Particles, Query, Scoring, Term, identifiers};

/// How many files are ranked for an answer.
pub const MAX_FILES: usize = 20;
/// A longer query keeps its start and its end, where a log has its stack trace.
const MAX_QUERY_BYTES: usize = 32 << 10;
const TITLE_WEIGHT: f32 = 1.5;
/// How many of the best definitions pass some of their score to what they use.
const GRAPH_SEEDS: usize = 10;
const FILES: Scoring = Scoring { saturation: 1.2, length_penalty: 0.6, idf_power: 1.0, lesson_damping: 0.0 };
const DEFINITIONS: Scoring = Scoring { saturation: 2.0, length_penalty: 0.8, idf_power: 1.4, ..FILES };
const KEYS: Scoring = Scoring { length_penalty: 0.0, ..FILES };

/// The result of ranking.
pub struct Ranking {
    /// Best first.
    pub files: Vec<FileId>,
    /// By definition number. They compare definitions within a file.
    pub definition_scores: Vec<f32>,
    /// The query's terms with their weights.
    pub terms: FxHashMap<Term, f32>,
    pub support: Support,
}

pub fn rank(graph: &Graph, analyzer: &mut Analyzer, query: &str) -> Ranking {
    let query = shorten(query.trim());
    let title = weigh(analyzer.terms(query.lines().next().unwrap_or_default(), Particles::Drop));
    let mut terms = weigh(analyzer.terms(&query, Particles::Drop));
    title.keys().for_each(|term| *terms.entry(*term).or_default() += TITLE_WEIGHT);

    let sentences = weigh(analyzer.terms(&sentences(&query), Particles::Drop));

    let mut evidence = Evidence::new(graph.file_slots());
    for (signal, terms, field) in [
        (Signal::Text, &terms, None),
        (Signal::TitleText, &title, None),
        (Signal::PathWords, &terms, Some(Field::PathWord)),
        (Signal::NameWords, &terms, Some(Field::NameWord)),
    ] {
        let scoring = if field.is_some() { &KEYS } else { &FILES };
        for (file, score) in (0..).zip(relative_scores(&graph.file_text, terms, field, scoring)) {
            evidence.raise(file, signal, score);
        }
    }
    let mut score_definitions = |signal, terms| {
        let scores = relative_scores(&graph.definition_text, terms, None, &DEFINITIONS);
        for (id, score) in (0..).zip(&scores).filter(|(_, score)| **score > 0.0) {
            evidence.raise(graph.definition(id).file, signal, *score);
        }
        scores
    };
    score_definitions(Signal::BestDefinitionForSentences, &sentences);
    let mut definition_scores = score_definitions(Signal::BestDefinition, &terms);
    find_modules(graph, analyzer, &query, &mut evidence);
    let clues = Clues::find(graph, &query);
    follow_clues(graph, &clues, &mut evidence, &mut definition_scores);
    follow_links(graph, &mut evidence, &definition_scores);

    let mut scored = Vec::new();
    for id in graph.live_files() {
        if evidence.has_any(id) {
            let file = graph.file(id);
            evidence.raise(id, Signal::Size, (file.tokens as f32).ln_1p() / 10.0);
            evidence.raise(id, Signal::Auxiliary, file.is_auxiliary().into());
            evidence.raise(id, Signal::NotCode, file.language().is_none().into());
            scored.push((evidence.score(id), id));
        }
    }
    let files = best(scored, MAX_FILES, |file| graph.path(file));
    let support = Support::of(graph, &files, &evidence, &clues, sentences.keys());
    Ranking { files, definition_scores, terms, support }
}

/// The definitions that `name`, `Owner.name`, `module::name` or `path:line` stands for.
pub fn symbol(graph: &Graph, symbol: &str) -> Vec<DefinitionId> {
    let symbol = symbol.trim().trim_end_matches("()");
    if symbol.contains(char::is_whitespace) {
        return clues::at_location(graph, symbol)
            .into_iter()
            .filter(|id| symbol.starts_with(graph.position(*id).0))
            .collect();
    }
    let mut names = symbol.rsplit(['.', ':', '#']).filter(|name| !name.is_empty()).map(key);
    let (name, qualifier) = (names.next(), names.next());
    let fits = |id: &DefinitionId| {
        let (definition, file) = (graph.definition(*id), graph.file(graph.definition(*id).file));
        qualifier.is_none_or(|qualifier| [definition.owner, file.module, file.package].contains(&qualifier))
    };
    let mut found: Vec<_> = name.into_iter().flat_map(|name| graph.named(name)).filter(fits).collect();
    found.extend(clues::at_location(graph, symbol));
    found.sort_by_key(|id| {
        let definition = graph.definition(*id);
        let is_member_of_another = definition.owner != qualifier.unwrap_or(key(""));
        (
            graph.file(definition.file).is_auxiliary(),
            is_member_of_another,
            definition.is(Kind::Value),
            graph.position(*id),
        )
    });
    found
}

/// The `count` highest scored, with ties settled by `position`.
pub fn best<K: Ord>(mut scored: Vec<(f32, u32)>, count: usize, position: impl Fn(u32) -> K) -> Vec<u32> {
    let order =
        |a: &(f32, u32), b: &(f32, u32)| b.0.total_cmp(&a.0).then_with(|| position(a.1).cmp(&position(b.1)));
    if scored.len() > count {
        scored.select_nth_unstable_by(count, order);
        scored.truncate(count);
    }
    scored.sort_unstable_by(order);
    scored.into_iter().map(|(_, id)| id).collect()
}

fn shorten(query: &str) -> String {
    if query.len() <= MAX_QUERY_BYTES {
        return query.to_owned();
    }
    let (head, tail) = (MAX_QUERY_BYTES / 2, query.len() - MAX_QUERY_BYTES / 2);
    format!("{}\n{}", &query[..query.floor_char_boundary(head)], &query[query.ceil_char_boundary(tail)..])
}

/// The title and the lines of prose, which say what is wrong. Pasted code mostly shows the set-up.
fn sentences(query: &str) -> String {
    let is_prose = |line: &str| !line.starts_with([' ', '\t', '>']) && line.split(' ').count() > 4;
    let lines = query.lines().enumerate().filter(|(at, line)| *at == 0 || is_prose(line));
    lines.flat_map(|(_, line)| [line, "\n"]).collect()
}

/// A repeated term weighs more, with diminishing returns.
fn weigh(terms: &[Term]) -> FxHashMap<Term, f32> {
    let mut weights = FxHashMap::default();
    terms.iter().for_each(|term| *weights.entry(*term).or_insert(0.0) += 1.0);
    weights.values_mut().for_each(|count: &mut f32| *count = 1.0 + count.ln());
    weights
}

/// BM25 as a share of the best score.
fn relative_scores(
    index: &Index,
    terms: &FxHashMap<Term, f32>,
    field: Option<Field>,
    scoring: &Scoring,
) -> Vec<f32> {
    let query: Query =
        terms.iter().map(|(term, weight)| (field.map_or(*term, |field| field.of(*term)), *weight)).collect();
    let mut scores = index.scores(&query, scoring);
    let top = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    scores.iter_mut().for_each(|score| *score /= top);
    scores
}

/// A word that is a module's name points at that module, the more so the rarer the word.
fn find_modules(graph: &Graph, analyzer: &mut Analyzer, query: &str, evidence: &mut Evidence) {
    let (query, files) = (query.to_ascii_lowercase(), graph.file_text.len() as f32 + 1.0);
    for word in FxHashSet::from_iter(identifiers(&query)) {
        let modules = Vec::from_iter(graph.file_text.documents_with(Field::PathTail.of(key(word))));
        if !modules.is_empty()
            && let Some(term) = analyzer.terms(word, Particles::Drop).first()
        {
            let holders = graph.file_text.documents_with(*term).count() as f32;
            let rarity = (files / (holders + 0.5)).log(files);
            modules.into_iter().for_each(|file| evidence.raise(file, Signal::Module, rarity));
        }
    }
}

fn follow_clues(graph: &Graph, clues: &Clues, evidence: &mut Evidence, definition_scores: &mut [f32]) {
    for mention in &clues.mentions {
        let found = Vec::from_iter(graph.named(mention.name));
        let has_named_owner = |id: &DefinitionId| clues.mentions(graph.definition(*id).owner);
        let members = found.iter().filter(|id| has_named_owner(id)).count();
        let certainty = if mention.is_code { 1.0 } else { 0.25 };
        for id in &found {
            let (file, share) = (graph.definition(*id).file, certainty / found.len() as f32);
            evidence.add(file, Signal::Names, share / 2.0);
            definition_scores[*id as usize] += share / if mention.in_title { 2.0 } else { 4.0 };
            if has_named_owner(id) {
                evidence.add(file, Signal::Names, certainty / members as f32 / 2.0);
                definition_scores[*id as usize] += certainty / members as f32 / 2.0;
            }
        }
    }
    clues.paths.iter().for_each(|(file, weight)| evidence.raise(*file, Signal::Path, *weight));
    for (id, weight) in &clues.frames {
        evidence.raise(graph.definition(*id).file, Signal::Frame, *weight);
        definition_scores[*id as usize] += weight;
    }
}

/// A report names the code that its author called, and the fault is often one step below.
fn follow_links(graph: &Graph, evidence: &mut Evidence, definition_scores: &[f32]) {
    let strong =
        (0..).zip(definition_scores).filter(|(_, score)| **score > 0.3).map(|(id, score)| (*score, id));
    for seed in best(strong.collect(), GRAPH_SEEDS, |id| graph.position(id)) {
        let mut files: Vec<_> = graph.callees(seed).iter().map(|id| graph.definition(*id).file).collect();
        files.sort_unstable();
        files.dedup();
        files.retain(|file| *file != graph.definition(seed).file);
        let share = definition_scores[seed as usize].min(1.0) / (files.len() as f32).sqrt() / 2.0;
        files.into_iter().for_each(|file| evidence.add(file, Signal::Used, share));
    }
}
