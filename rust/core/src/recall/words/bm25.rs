//! How well each drawer's words match a query: its BM25, as a share of what a good match has.
//!
//! The best match does not get the full share merely for being the best. If it did, a drawer that has
//! only "my" in common with the question would bury the one that answers it.

use super::lending::scores_with_lending;
use super::saturation::{LengthNorm, WeightedTerm, saturated};
use super::terms::{QueryTerm, query_terms};
use super::word_index::WordIndex;
use crate::error::Result;
use crate::input::BLOCK;
use crate::memory;
use crate::recall::filter::{RowFilter, TenantView};
use crate::scan::driver;
use crate::simd::vectorized;

/// A good match has this many times the summed idf of the query's terms ...
const GOOD_PER_IDF: f64 = 1.5;
/// ... or, in a long query, the idf of this many terms that no drawer has.
const GOOD_RARE_TERMS: f64 = 2.0;

/// The BM25 of the drawers of all a query's tenants.
pub struct KeywordScores {
    bm25: Vec<Vec<f32>>,
    /// The BM25 that gets the full share.
    full: f32,
}

/// The words' part of the relevance, for one tenant's rows. It is 0 for rows past the end.
#[derive(Clone, Copy, Default)]
pub struct Keywords<'a> {
    bm25: &'a [f32],
    full: f32,
}

/// Scores a query against all its tenants as one collection. `is_alone` says that it has no vector.
pub fn keyword_scores(
    text: &str,
    is_alone: bool,
    tenants: &[TenantView],
    filters: &[RowFilter],
) -> Result<KeywordScores> {
    let indexes = || tenants.iter().filter_map(|view| view.words);
    let documents = indexes().map(|words| words.documents).sum::<usize>() as f64;
    let total_length = indexes().map(|words| words.total_length).sum::<u64>() as f64;
    let idf = |having: usize| ((documents - having as f64 + 0.5) / (having as f64 + 0.5)).ln_1p();
    let having = |term: &str| {
        indexes().filter_map(|words| words.postings(term)).map(|postings| postings.len()).sum()
    };

    let terms = query_terms(text)?;
    let idfs = memory::collect(terms.iter().map(|term| idf(having(&term.text))))?;
    let good = (GOOD_PER_IDF * idfs.iter().sum::<f64>()).min(GOOD_RARE_TERMS * idf(0));
    let keeps_function_words = is_alone && terms.iter().all(|term| term.is_function_word);
    let is_searched = |term: &QueryTerm| keeps_function_words || !term.is_function_word;
    // The two ways to score round differently, and like drawers of two tenants must still tie.
    let has_episodes = tenants.iter().any(|view| !view.tenant.episodes.is_empty());

    let norm = LengthNorm::new(total_length / documents);
    let mut scores =
        KeywordScores { bm25: memory::with_capacity(tenants.len())?, full: good as f32 };
    for (view, filter) in tenants.iter().zip(filters) {
        let words = view.words.expect("the caller indexed the words");
        let mut weighted = Vec::new();
        for (term, &idf) in terms.iter().zip(&idfs) {
            if let Some(postings) = words.postings(&term.text)
                && is_searched(term)
            {
                memory::push(&mut weighted, WeightedTerm { postings, idf: idf as f32 })?;
            }
        }
        let episodes = &view.tenant.episodes;
        let bm25 = if weighted.is_empty() {
            Vec::new()
        } else if !has_episodes {
            own_scores(words, &weighted, norm)?
        } else {
            scores_with_lending(words, episodes, filter, &weighted, norm)?
        };
        scores.full = highest_ranked(&bm25, filter, scores.full);
        scores.bm25.push(bm25);
    }
    Ok(scores)
}

/// Each row's BM25 by its own words.
fn own_scores(words: &WordIndex, terms: &[WeightedTerm], norm: LengthNorm) -> Result<Vec<f32>> {
    let mut scores = memory::zeroed(words.lengths.len())?;
    driver::fill(&mut scores, 8 * BLOCK, |(), rows, scores: &mut [f32]| {
        let lengths = &words.lengths[rows.clone()];
        for term in terms {
            for postings in term.postings.within(rows.clone()) {
                for posting in postings {
                    let place = posting.row as usize - rows.start;
                    scores[place] +=
                        saturated(term.idf, posting.count as f32, norm.of(lengths[place]));
                }
            }
        }
        Ok(())
    })?;
    Ok(scores)
}

/// The highest BM25 of a row that is ranked, or `least` if that is higher.
fn highest_ranked(bm25: &[f32], filter: &RowFilter, least: f32) -> f32 {
    let mut highest = least;
    for (start, scores) in (0..).step_by(64).zip(bm25.chunks(64)) {
        if !scores.iter().fold(false, |any, &score| any | (score > highest)) {
            continue;
        }
        for (row, &score) in (start..).zip(scores) {
            if score > highest && filter.is_ranked(row) {
                highest = score;
            }
        }
    }
    highest
}

impl KeywordScores {
    pub fn of_tenant(&self, tenant: usize) -> Keywords<'_> {
        Keywords { bm25: &self.bm25[tenant], full: self.full }
    }
}

impl Keywords<'_> {
    pub fn is_empty(&self) -> bool {
        self.bm25.is_empty()
    }

    #[inline]
    pub fn at(&self, row: u32) -> f32 {
        self.bm25.get(row as usize).map_or(0.0, |bm25| bm25 / self.full)
    }

    /// Writes the values of a run of rows.
    pub fn write(&self, start: usize, out: &mut [f32]) {
        let bm25 = self.bm25.get(start..).unwrap_or_default();
        let (known, rest) = out.split_at_mut(out.len().min(bm25.len()));
        rest.fill(0.0);
        let full = self.full;
        vectorized(
            #[inline(always)]
            move || known.iter_mut().zip(bm25).for_each(|(out, &bm25)| *out = bm25 / full),
        );
    }
}
