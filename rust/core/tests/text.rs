//! The text index, through its public interface.

use messor_core::Error;
use messor_core::text::{Document, Index, Query, Scoring, Term, TermKind};

/// Twelve terms with a long-tailed distribution, fixed by `seed`.
fn terms(seed: u64) -> Vec<Term> {
    let draw = |n: u64| xxhash_rust::xxh3::xxh3_64(&(seed * 12 + n).to_le_bytes()) as f64 / u64::MAX as f64;
    (0..12).map(|n| Term::new(TermKind::Stem, &(5000f64.powf(draw(n)) as u32).to_string())).collect()
}

fn index_of(seeds: impl Iterator<Item = u64>) -> Index {
    let mut index = Index::default();
    for seed in seeds {
        let mut document = Document::default();
        document.add(&terms(seed), 0.4 + (seed % 3) as f32);
        index.add(&document);
    }
    index
}

#[test]
fn pruned_search_equals_scoring_everything() {
    let mut index = index_of(0..20_000);
    for id in 0..200 {
        index.remove(id * 7);
        index.learn(id * 11, &terms(id.into()));
    }
    let scoring = Scoring { lesson_damping: 0.3, idf_power: 1.5, ..Scoring::default() };
    for seed in 0..100 {
        let query = Query::new(&terms(seed), |_| 1.0);
        let mut all: Vec<_> = (0..).zip(index.scores(&query, &scoring)).collect();
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        let top: Vec<_> =
            index.top(&query, &scoring, 5).iter().map(|hit| (hit.document, hit.score)).collect();
        assert_eq!(top, all[..5]);
    }
}

#[test]
fn removed_documents_leave_no_trace() {
    let (mut index, query) = (index_of(0..300), Query::new(&terms(3), |_| 1.0));
    (200..300).for_each(|id| assert!(index.remove(id)));
    let expected = index_of(0..200).top(&query, &Scoring::default(), 300);
    assert_eq!(index.top(&query, &Scoring::default(), 300), expected);
    let mut saved = Vec::new();
    index.save(&mut saved).unwrap();
    assert_eq!(Index::load(&mut &saved[..]).unwrap().top(&query, &Scoring::default(), 300), expected);
}

#[test]
fn any_damage_is_detected() {
    let mut saved = Vec::new();
    index_of(0..3).save(&mut saved).unwrap();
    for at in 0..saved.len() {
        let mut damaged = saved.clone();
        damaged[at] ^= 0x40;
        assert!(matches!(Index::load(&mut &damaged[..]), Err(Error::Corrupt(_))));
        assert!(matches!(Index::load(&mut &saved[..at]), Err(Error::Corrupt(_))));
    }
}
