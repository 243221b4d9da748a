//! BM25 over the index.

use super::document::UNITS_PER_MENTION;
use super::index::Entry;
use super::postings::Posting;
use super::{DocumentId, Index, Term, TermKind};

/// A binary search costs about as much as scoring this many postings.
const POSTINGS_PER_SEARCH: usize = 12;
/// Shorter lists are cheaper to score than to avoid.
const SHORTEST_SKIPPED_LIST: usize = 2048;

/// The parameters of BM25.
///
/// A score of 1 is a single mention, in a document of average length, of a term that no other
/// document has. Thresholds therefore hold whatever the size of the index.
#[derive(Clone, Copy, Debug)]
pub struct Scoring {
    /// BM25's `k1`, above 0: how long repeated mentions keep adding to the score.
    pub saturation: f32,
    /// BM25's `b`, from 0 to 1: how much a long document is marked down.
    pub length_penalty: f32,
    /// The power of the inverse document frequency. Above 1, rare terms count for more.
    pub idf_power: f32,
    /// Divides a score by `1 + damping * n / (n + 2)` after `n` lessons, so new documents are not buried.
    pub lesson_damping: f32,
}

impl Default for Scoring {
    fn default() -> Self {
        Self { saturation: 1.2, length_penalty: 0.75, idf_power: 1.0, lesson_damping: 0.0 }
    }
}

/// Terms with their weights. When collected from pairs, the weights of a repeated term add up.
#[derive(Clone, Debug, Default)]
pub struct Query(Vec<(Term, f32)>);

impl Query {
    /// Each distinct term once, with the weight of its kind.
    pub fn new(terms: &[Term], weight: impl Fn(TermKind) -> f32) -> Self {
        let mut weighted: Vec<_> = terms.iter().map(|term| (*term, weight(term.kind()))).collect();
        weighted.sort_unstable_by_key(|(term, _)| *term);
        weighted.dedup_by_key(|(term, _)| *term);
        Self(weighted)
    }
}

impl FromIterator<(Term, f32)> for Query {
    fn from_iter<I: IntoIterator<Item = (Term, f32)>>(pairs: I) -> Self {
        let mut pairs = Vec::from_iter(pairs);
        pairs.sort_by_key(|(term, _)| *term);
        let runs = pairs.chunk_by(|a, b| a.0 == b.0);
        Self(runs.map(|run| (run[0].0, run.iter().map(|(_, weight)| weight).sum())).collect())
    }
}

/// A document that matched.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    /// Which document.
    pub document: DocumentId,
    /// Its score, above 0.
    pub score: f32,
}

/// One term of a query, and the most that it can add to a score.
struct Clause<'a> {
    list: &'a [Posting],
    ceiling: f32,
}

struct Scorer<'a> {
    entries: &'a [Entry],
    scoring: &'a Scoring,
    penalty_per_unit: f32,
}

impl Scorer<'_> {
    /// The share of its term's ceiling that a posting earns, below 1.
    #[inline]
    fn share(&self, posting: &Posting) -> f32 {
        let entry = self.entries[posting.document as usize];
        if entry.removed != 0 {
            return 0.0;
        }
        let Scoring { saturation, length_penalty, lesson_damping, .. } = *self.scoring;
        let norm = (1.0 - length_penalty + self.penalty_per_unit * entry.length as f32).max(f32::EPSILON);
        let mentions = f32::from(posting.frequency) * (1.0 / UNITS_PER_MENTION);
        if entry.lessons == 0 {
            return mentions / (mentions + saturation * norm);
        }
        let lessons = f32::from(entry.lessons);
        let mentions = mentions / norm + f32::from(posting.lessons) / lessons.sqrt();
        mentions / (mentions + saturation) / (1.0 + lesson_damping * lessons / (lessons + 2.0))
    }

    fn add(&self, clause: &Clause, scores: &mut [f32]) {
        for posting in clause.list {
            scores[posting.document as usize] += clause.ceiling * self.share(posting);
        }
    }
}

impl Index {
    /// The score of every document, by its number. Removed and unmatched ones score 0.
    pub fn scores(&self, query: &Query, scoring: &Scoring) -> Vec<f32> {
        let (scorer, mut scores) = (self.scorer(scoring), vec![0.0; self.entries.len()]);
        self.clauses(query, scoring).iter().for_each(|clause| scorer.add(clause, &mut scores));
        scores
    }

    /// The `count` best documents, best first, and the older first in a tie.
    ///
    /// The result is exact. Rare terms are scored first, and once the common ones cannot lift an
    /// unseen document into the result, they are only looked up for the contenders.
    pub fn top(&self, query: &Query, scoring: &Scoring, count: usize) -> Vec<Hit> {
        if count == 0 {
            return Vec::new();
        }
        let (scorer, mut scores) = (self.scorer(scoring), vec![0.0; self.entries.len()]);
        let clauses = self.clauses(query, scoring);
        let mut postings_since_check = 0;
        for (at, clause) in clauses.iter().enumerate() {
            postings_since_check += clause.list.len();
            // A check passes over all scores, so it has to be earned by enough postings.
            if at > 0 && clause.list.len() >= SHORTEST_SKIPPED_LIST && postings_since_check * 8 > scores.len()
            {
                postings_since_check = 0;
                if let Some(contenders) = contenders(&scores, &clauses[at..], count) {
                    return finish(contenders, &clauses[at..], &scorer, count);
                }
            }
            scorer.add(clause, &mut scores);
        }
        best(&scores, count)
    }

    fn scorer<'a>(&'a self, scoring: &'a Scoring) -> Scorer<'a> {
        let mean_length = self.total_length.max(1) as f32 / self.len().max(1) as f32;
        Scorer { entries: &self.entries, scoring, penalty_per_unit: scoring.length_penalty / mean_length }
    }

    /// The terms that match anything, weightiest first.
    fn clauses(&self, query: &Query, scoring: &Scoring) -> Vec<Clause<'_>> {
        let idf = |holders: usize| ((self.len() as f32 + 1.0) / (holders as f32 + 0.5)).ln();
        let unit = idf(1);
        let mut clauses = Vec::with_capacity(query.0.len());
        for &(term, weight) in &query.0 {
            let list = self.postings.get(term);
            let holders = self.count_live(list);
            if holders > 0 && weight > 0.0 {
                let rarity = (idf(holders) / unit).powf(scoring.idf_power);
                clauses.push(Clause { list, ceiling: weight * rarity * (scoring.saturation + 1.0) });
            }
        }
        clauses.sort_by(|a, b| b.ceiling.total_cmp(&a.ceiling));
        clauses
    }
}

/// The most that these clauses can add, with a margin for rounding.
fn headroom(clauses: &[Clause]) -> f32 {
    clauses.iter().map(|clause| clause.ceiling).sum::<f32>() * 1.001
}

/// The documents that can still win, if looking them up is cheaper than scoring the remaining lists.
fn contenders(scores: &[f32], remaining: &[Clause], count: usize) -> Option<Vec<Hit>> {
    let floor = best(scores, count).get(count - 1)?.score - headroom(remaining);
    if floor <= 0.0 {
        return None;
    }
    let affordable = remaining[0].list.len() / POSTINGS_PER_SEARCH;
    if scores.iter().filter(|score| **score >= floor).count() > affordable {
        return None;
    }
    let hits = (0..).zip(scores).filter(|(_, score)| **score >= floor);
    Some(hits.map(|(document, &score)| Hit { document, score }).collect())
}

fn finish(mut hits: Vec<Hit>, remaining: &[Clause], scorer: &Scorer, count: usize) -> Vec<Hit> {
    for clause in remaining {
        for hit in &mut hits {
            if let Ok(at) = clause.list.binary_search_by_key(&hit.document, |posting| posting.document) {
                hit.score += clause.ceiling * scorer.share(&clause.list[at]);
            }
        }
    }
    keep_best(&mut hits, count);
    hits
}

fn best(scores: &[f32], count: usize) -> Vec<Hit> {
    const BLOCK: usize = 32;
    let (mut hits, mut floor) = (Vec::new(), 0.0);
    for (first, block) in (0..).step_by(BLOCK).zip(scores.chunks(BLOCK)) {
        // Without an early exit this test is vectorised, and most blocks end here.
        if !block.iter().fold(false, |any, score| any | (*score > floor)) {
            continue;
        }
        let above = (first..).zip(block).filter(|(_, score)| **score > floor);
        hits.extend(above.map(|(document, &score)| Hit { document, score }));
        if hits.len() / 2 >= count {
            keep_best(&mut hits, count);
            floor = hits[count - 1].score;
        }
    }
    keep_best(&mut hits, count);
    hits
}

fn keep_best(hits: &mut Vec<Hit>, count: usize) {
    hits.sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then(a.document.cmp(&b.document)));
    hits.truncate(count);
}
