//! BM25 in a tenant that has episodes, where each drawer lends its words to its neighbours.
//!
//! In a conversation, the answer often lacks the question's words, which were said just before it.

use super::saturation::{LengthNorm, WeightedTerm, saturated};
use super::word_index::{NO_CONTENT, WordIndex};
use crate::error::Result;
use crate::input::BLOCK;
use crate::memory;
use crate::recall::filter::RowFilter;
use crate::recall::sequences::Sequences;
use crate::scan::{driver, threads};
use crate::simd::vectorized;

/// The shares of a term's frequency that a drawer lends, nearest first.
const TO_LATER: [f32; 2] = [0.5, 0.25];
const TO_EARLIER: [f32; 2] = [0.25, 0.125];
/// For a term that more than one row in this many has, a pass over all rows beats following the links.
const COMMON: usize = 32;

/// Puts each term in one of two halves of like work, from how many drawers have it.
///
/// Lending crosses any cut between rows, so two threads share out the terms instead. The halves are
/// the same on one thread and in each of a query's tenants, and so are the sums.
pub fn halves_of(counts: &[usize]) -> Result<Vec<usize>> {
    let mut commonest_first = memory::collect(0..counts.len())?;
    commonest_first.sort_by_key(|&term| std::cmp::Reverse(counts[term]));
    let mut halves = memory::zeroed(counts.len())?;
    let mut work = [0, 0];
    for term in commonest_first {
        halves[term] = usize::from(work[1] < work[0]);
        work[halves[term]] += counts[term];
    }
    Ok(halves)
}

/// The BM25 of each of a tenant's `rows`.
pub fn scores_with_lending(
    words: &WordIndex,
    episodes: &Sequences,
    filter: &RowFilter,
    terms: &[WeightedTerm],
    norm: LengthNorm,
) -> Result<Vec<f32>> {
    let lender = Lender { episodes, unit_frequencies: unit_frequencies(words, filter, norm)? };

    let mut halves = [(0, Vec::new()), (0, Vec::new())];
    for &term in terms {
        let (postings, half) = &mut halves[term.half];
        *postings += term.postings.len();
        memory::push(half, term)?;
    }
    let [(_, first), (postings, second)] = &halves;
    let (scores, others) =
        threads::join(16 * postings, || lender.scores(first), || lender.scores(second));
    let mut scores = scores?;
    let others = others?;
    vectorized(
        #[inline(always)]
        || {
            for ((score, other), &length) in scores.iter_mut().zip(&others).zip(&words.lengths) {
                *score = if length == NO_CONTENT { 0.0 } else { *score + other };
            }
        },
    );
    Ok(scores)
}

/// For each row, the frequency that one use of a term has in it, or 0 if the row is not ranked.
fn unit_frequencies(words: &WordIndex, filter: &RowFilter, norm: LengthNorm) -> Result<Vec<f32>> {
    let mut frequencies = memory::zeroed(words.lengths.len())?;
    driver::fill(&mut frequencies, 8 * BLOCK, |(), rows, out: &mut [f32]| {
        let lengths = &words.lengths[rows.clone()];
        vectorized(
            #[inline(always)]
            || {
                out.iter_mut()
                    .zip(lengths)
                    .for_each(|(out, &length)| *out = norm.of(length).recip())
            },
        );
        if !filter.ranks_all() {
            for (out, row) in out.iter_mut().zip(rows) {
                *out *= f32::from(u8::from(filter.is_ranked(row as u32)));
            }
        }
        Ok(())
    })?;
    Ok(frequencies)
}

struct Lender<'a> {
    episodes: &'a Sequences,
    unit_frequencies: Vec<f32>,
}

impl Lender<'_> {
    /// Each row's BM25 for these terms alone.
    fn scores(&self, terms: &[WeightedTerm]) -> Result<Vec<f32>> {
        let rows = self.unit_frequencies.len();
        let mut scores = memory::zeroed::<f32>(rows)?;
        // One term's frequency in each row. It is all zeros again before the next term. A row's five
        // shares come in the order of the rows, which earlier writes decide, so their sum must be exact.
        let mut frequencies = memory::zeroed::<f64>(if terms.is_empty() { 0 } else { rows })?;
        for term in terms {
            self.each_share(term, |row, share| frequencies[row] += f64::from(share));
            let settle = |score: &mut f32, frequency: &mut f64| {
                *score += saturated(term.idf, std::mem::take(frequency) as f32, 1.0);
            };
            if term.postings.len() * COMMON > rows {
                vectorized(
                    #[inline(always)]
                    || {
                        scores
                            .iter_mut()
                            .zip(&mut frequencies)
                            .for_each(|(score, frequency)| settle(score, frequency))
                    },
                );
            } else {
                self.each_share(term, |row, _| settle(&mut scores[row], &mut frequencies[row]));
            }
        }
        Ok(scores)
    }

    /// Gives `take` each row that has a term or is lent it, with that share of the term's frequency.
    #[inline(always)]
    fn each_share(&self, term: &WeightedTerm, mut take: impl FnMut(usize, f32)) {
        let rows = self.unit_frequencies.len();
        for postings in term.postings.within(0..rows) {
            for posting in postings {
                let frequency = posting.count as f32 * self.unit_frequencies[posting.row as usize];
                let next = self.episodes.next(posting.row);
                let previous = self.episodes.previous(posting.row);
                let mut lend = |row: u32, share: f32| {
                    // This passes over the ends of an episode, and the last rows if they have no content.
                    if (row as usize) < rows {
                        take(row as usize, share * frequency);
                    }
                };
                lend(posting.row, 1.0);
                lend(next, TO_LATER[0]);
                lend(self.episodes.next(next), TO_LATER[1]);
                lend(previous, TO_EARLIER[0]);
                lend(self.episodes.previous(previous), TO_EARLIER[1]);
            }
        }
    }
}
