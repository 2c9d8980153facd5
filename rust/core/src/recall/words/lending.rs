//! BM25 in a tenant that has episodes, where each drawer lends its words to its neighbours.
//!
//! In a conversation, the answer often lacks the question's words, which were said just before it.
//!
//! The rows are scored in pieces that fit the cache. A drawer's neighbour may lie in any piece, so a
//! first pass collects the loans that leave their piece.

use std::ops::Range;
use std::sync::Mutex;

use super::saturation::{LengthNorm, WeightedTerm, saturated};
use super::word_index::{NO_CONTENT, WordIndex};
use crate::error::Result;
use crate::memory;
use crate::recall::filter::RowFilter;
use crate::recall::sequences::Sequences;
use crate::scan::driver::{self, PIECE};
use crate::scan::threads;
use crate::simd::vectorized;

/// The shares of a term's frequency that go to the rows of [`Lender::neighbours`].
const SHARES: [f32; 4] = [0.5, 0.25, 0.25, 0.125];
/// For a term that more than one row in this many has, a pass over all rows beats a list of them.
const COMMON: usize = 32;

/// A share of a term's frequency that a row gets from a row in another piece.
#[derive(Clone, Copy)]
struct Loan {
    term: u32,
    row: u32,
    frequency: f32,
}

/// The loans that one thread has found, by the piece that they go to.
type Loans = Vec<Vec<Loan>>;

struct Lender<'a> {
    lengths: &'a [u32],
    episodes: &'a Sequences,
    /// `None` if every row is ranked.
    filter: Option<&'a RowFilter<'a>>,
    terms: &'a [WeightedTerm<'a>],
    norm: LengthNorm,
}

/// What a thread needs to score a piece.
#[derive(Default)]
struct Scratch {
    /// For each row, the frequency that one use of a term has in it.
    unit_frequencies: Vec<f32>,
    /// One term's frequency in each row. The piece's rows are all zeros again before the next term.
    /// Earlier writes decide the order in which a row's five shares come, so their sum must be exact.
    frequencies: Vec<f64>,
    /// The places in `frequencies` that a rare term has added to.
    touched: Vec<usize>,
    loans: Vec<Loan>,
}

/// The BM25 of each of a tenant's rows.
pub fn scores_with_lending(
    words: &WordIndex,
    episodes: &Sequences,
    filter: &RowFilter,
    terms: &[WeightedTerm],
    norm: LengthNorm,
) -> Result<Vec<f32>> {
    let filter = (!filter.ranks_all()).then_some(filter);
    let lender = Lender { lengths: &words.lengths, episodes, filter, terms, norm };
    let loans = lender.loans_between_pieces()?;
    let mut scores = memory::zeroed(words.lengths.len())?;
    driver::fill(&mut scores, PIECE, |scratch, rows, scores: &mut [f32]| {
        lender.score_piece(rows, &loans, scratch, scores);
        Ok(())
    })?;
    Ok(scores)
}

impl Lender<'_> {
    /// The two rows after this one in its episode and the two before it, nearest first.
    #[inline(always)]
    fn neighbours(&self, row: u32) -> [usize; 4] {
        let next = self.episodes.next(row);
        let previous = self.episodes.previous(row);
        [next, self.episodes.next(next), previous, self.episodes.previous(previous)]
            .map(|row| row as usize)
    }

    #[inline(always)]
    fn lends(&self, row: u32) -> bool {
        self.filter.is_none_or(|filter| filter.is_ranked(row))
    }

    fn loans_between_pieces(&self) -> Result<Vec<Loans>> {
        let len = self.lengths.len();
        let pieces = len.div_ceil(PIECE);
        if pieces <= 1 {
            return Ok(Vec::new());
        }
        let queue = Mutex::new((0..len).step_by(PIECE));
        let found = threads::share(len, || {
            let mut loans: Loans = memory::collect((0..pieces).map(|_| Vec::new()))?;
            while let Some(start) = threads::claim(&queue) {
                for rows in self.rows_that_may_lend_out(start..len.min(start + PIECE)) {
                    self.collect_loans(rows, &mut loans)?;
                }
            }
            Ok(loans)
        });
        found.into_iter().collect()
    }

    /// Two runs of a piece's rows, outside which no row has a neighbour in another piece. Most
    /// neighbours lie close together, and then these are only the piece's edges.
    fn rows_that_may_lend_out(&self, rows: Range<usize>) -> [Range<usize>; 2] {
        // A second neighbour is reached from a first, which is in this piece unless it is outside itself.
        let reach = 2 * self.episodes.longest_step(rows.clone());
        let head_end = rows.end.min(rows.start + reach);
        [rows.start..head_end, head_end.max(rows.end.saturating_sub(reach))..rows.end]
    }

    /// Adds what these rows, which lie in one piece, lend to other pieces.
    fn collect_loans(&self, rows: Range<usize>, loans: &mut Loans) -> Result<()> {
        let piece = rows.start / PIECE;
        for (term, weighted) in (0..).zip(self.terms) {
            for posting in weighted.postings.within(rows.clone()).flatten() {
                for (row, share) in self.neighbours(posting.row).into_iter().zip(SHARES) {
                    // This passes over the ends of an episode, and the last rows if they have no content.
                    if row / PIECE != piece && row < self.lengths.len() && self.lends(posting.row) {
                        let unit = self.norm.unit_frequency(self.lengths[posting.row as usize]);
                        let frequency = share * (posting.count as f32 * unit);
                        let loan = Loan { term, row: row as u32, frequency };
                        memory::push(&mut loans[row / PIECE], loan)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn score_piece(
        &self,
        rows: Range<usize>,
        all_loans: &[Loans],
        scratch: &mut Scratch,
        scores: &mut [f32],
    ) {
        let Scratch { unit_frequencies, frequencies, touched, loans } = scratch;
        self.find_unit_frequencies(rows.clone(), unit_frequencies);
        frequencies.clear();
        frequencies.resize(rows.len() + 1, 0.0);
        let frequencies = &mut frequencies[..];
        loans.clear();
        for of_thread in all_loans {
            loans.extend(&of_thread[rows.start / PIECE]);
        }
        loans.sort_unstable_by_key(|loan| loan.term);

        let mut loans = &loans[..];
        for (number, term) in (0..).zip(self.terms) {
            let count = loans.partition_point(|loan| loan.term == number);
            let of_term = loans.split_off(..count).unwrap_or_default();
            let idf = term.idf;
            let settle = move |score: &mut f32, frequency: &mut f64| {
                *score += saturated(idf, std::mem::take(frequency) as f32, 1.0);
            };
            if term.postings.len() * COMMON > self.lengths.len() {
                self.each_share(term, of_term, &rows, unit_frequencies, |place, share| {
                    frequencies[place] += f64::from(share);
                });
                let pairs = scores.iter_mut().zip(frequencies.iter_mut());
                vectorized(
                    #[inline(always)]
                    move || pairs.for_each(|(score, frequency)| settle(score, frequency)),
                );
            } else {
                self.each_share(term, of_term, &rows, unit_frequencies, |place, share| {
                    frequencies[place] += f64::from(share);
                    touched.push(place);
                });
                for place in touched.drain(..).filter(|&place| place < rows.len()) {
                    settle(&mut scores[place], &mut frequencies[place]);
                }
            }
        }
        for (score, &length) in scores.iter_mut().zip(&self.lengths[rows]) {
            *score = if length == NO_CONTENT { 0.0 } else { *score };
        }
    }

    /// A row that is not ranked gets 0.
    fn find_unit_frequencies(&self, rows: Range<usize>, out: &mut Vec<f32>) {
        out.resize(rows.len(), 0.0);
        let lengths = &self.lengths[rows.clone()];
        let pairs = out.iter_mut().zip(lengths);
        let norm = self.norm;
        vectorized(
            #[inline(always)]
            move || pairs.for_each(|(out, &length)| *out = norm.unit_frequency(length)),
        );
        if self.filter.is_some() {
            for (out, row) in out.iter_mut().zip(rows) {
                *out *= f32::from(u8::from(self.lends(row as u32)));
            }
        }
    }

    /// Gives `take` the place of each row of a piece that has a term or is lent it, with that share of
    /// the term's frequency. A share for a row outside the piece gets the place after the piece's rows,
    /// since a branch for the ends of episodes would often be mispredicted.
    #[inline(always)]
    fn each_share(
        &self,
        term: &WeightedTerm,
        loans: &[Loan],
        rows: &Range<usize>,
        unit_frequencies: &[f32],
        mut take: impl FnMut(usize, f32),
    ) {
        for loan in loans {
            take(loan.row as usize - rows.start, loan.frequency);
        }
        for postings in term.postings.within(rows.clone()) {
            for posting in postings {
                let place = posting.row as usize - rows.start;
                let frequency = posting.count as f32 * unit_frequencies[place];
                take(place, frequency);
                for (row, share) in self.neighbours(posting.row).into_iter().zip(SHARES) {
                    take(row.wrapping_sub(rows.start).min(rows.len()), share * frequency);
                }
            }
        }
    }
}
