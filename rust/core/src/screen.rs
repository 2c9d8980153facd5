//! Finds the few rows of a block that can still win, so that a top-k need not score the rest.
//!
//! One sweep checks every column and compares a cheap upper bound on each score with the bar.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use crate::column::{BLOCK, Buffer, Rows};
use crate::formula::Formula;
use crate::simd::{self, LANES};
use crate::sweep::{self, Source};

/// Beyond this, picking rows out costs more than scoring them all.
const MOST_CONTENDERS: usize = BLOCK / 4;
/// Blocks to score whole after one that screening did not help.
const REST: u8 = 15;

#[derive(Default)]
pub(crate) struct Screen {
    bounds: Buffer<f32>,
    contenders: Vec<u32>,
    resting: u8,
}

impl Screen {
    /// The rows of `run` that must be scored: those that may reach `bar`, or else all of them.
    ///
    /// Rows that are left out have been checked. `sources` gives `None` for a block that needs a
    /// closer look. The formula must never fall as its curve's factor rises.
    #[inline]
    pub fn narrow<'s, const N: usize>(
        &mut self,
        run: Range<usize>,
        formula: impl Formula<N>,
        bar: f32,
        sources: impl FnOnce(&Rows) -> Option<[Source<'s>; N]>,
    ) -> Rows<'_> {
        let (start, listable) =
            (run.start as u32, run.len() == BLOCK && u32::try_from(run.end).is_ok());
        let whole = Rows::Run(run);
        if self.resting > 0 || !listable || !formula.suits_f32() {
            self.resting = self.resting.saturating_sub(1);
            return whole;
        }
        let bounds = self.bounds.take(BLOCK).as_chunks_mut().0;
        if let Some(highest) =
            sources(&whole).and_then(|sources| sweep::bound(formula, sources, bounds))
        {
            self.contenders.clear();
            if highest >= bar {
                dispatch!(simd::level(), simd => list_reaching(simd, bounds, bar, start, &mut self.contenders));
            }
            if self.contenders.len() <= MOST_CONTENDERS {
                return Rows::Listed(&self.contenders);
            }
        }
        self.resting = REST;
        whole
    }
}

#[inline(always)]
fn list_reaching<S: Simd>(
    simd: S,
    bounds: &[[f32; LANES]],
    bar: f32,
    start: u32,
    rows: &mut Vec<u32>,
) {
    for (start, vectors) in (start..).step_by(4 * LANES).zip(bounds.as_chunks::<4>().0) {
        let [a, b, c, d] = vectors;
        let (a, b, c, d) =
            (simd::load(simd, a), simd::load(simd, b), simd::load(simd, c), simd::load(simd, d));
        if a.max(b).max(c.max(d)).simd_ge(bar).any_true() {
            let mut slots = 0;
            for bounds in [d, c, b, a] {
                slots = slots << LANES | bounds.simd_ge(bar).to_bitmask();
            }
            while slots != 0 {
                rows.push(start + slots.trailing_zeros());
                slots &= slots - 1;
            }
        }
    }
}
