//! The rewards of a tracker as dense `f64` columns, and the passes over all of them.

use std::array;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::Terms;
use crate::error::Result;
use crate::formulas::discount::Discount;
use crate::memory;
use crate::simd::vectorized;

/// Passes ask one vectorised question of this many rows, and look closer only if they must.
const BLOCK: usize = 512;

/// A reward is also due if this share of the tick is left, for the rounding in the caller's own sums.
const LEAST_DRIFT: f64 = 4e-10;
/// A saved tracker keeps no drifts. This allows for those of a hundred thousand ticks.
const LEAST_DRIFT_ONCE_SAVED: f64 = 1e-6;

/// A reward's *slot* is its row. Removing one moves the last row into its slot.
pub struct Ledger {
    discount: Discount,
    amounts: Vec<f64>,
    delays: Vec<f64>,
    rates: Vec<f64>,
    /// Kept up to date, so that most passes read one column and divide nothing.
    values: Vec<f64>,
    domains: Vec<u32>,
    /// The order of creation, which slots lose.
    serials: Vec<u64>,
    created: u64,
    /// The most by which rounding can have made each delay differ from its true value.
    drifts: Vec<f64>,
    least_drift: f64,
    /// The columns as [`preview`](Self::preview) found that they will be.
    next: Next,
}

#[derive(Default)]
struct Next {
    has_time_passed: bool,
    delays: Vec<f64>,
    values: Vec<f64>,
    drifts: Vec<f64>,
}

/// The slots that a tick removes, each in order of creation.
pub struct Leaving {
    pub matured: Vec<usize>,
    pub pruned: Vec<usize>,
}

impl Ledger {
    pub fn new(discount: Discount) -> Self {
        Self {
            discount,
            amounts: Vec::new(),
            delays: Vec::new(),
            rates: Vec::new(),
            values: Vec::new(),
            domains: Vec::new(),
            serials: Vec::new(),
            created: 0,
            drifts: Vec::new(),
            least_drift: LEAST_DRIFT,
            next: Next::default(),
        }
    }

    /// Says that the rewards were read from a saved tracker.
    pub fn allow_for_earlier_ticks(&mut self) {
        self.least_drift = LEAST_DRIFT_ONCE_SAVED;
    }

    pub fn terms(&self, slot: usize) -> Terms {
        Terms { amount: self.amounts[slot], delay: self.delays[slot], rate: self.rates[slot] }
    }

    pub fn discount(&self) -> Discount {
        self.discount
    }

    /// The same, as they will be after the last [`preview`](Self::preview).
    pub fn next_terms(&self, slot: usize) -> Terms {
        let delays = if self.next.has_time_passed { &self.next.delays } else { &self.delays };
        Terms { delay: delays[slot], ..self.terms(slot) }
    }

    fn floats(&mut self) -> [&mut Vec<f64>; 5] {
        [&mut self.amounts, &mut self.delays, &mut self.rates, &mut self.values, &mut self.drifts]
    }

    pub fn reserve(&mut self, more: usize) -> Result<()> {
        for column in self.floats() {
            column.try_reserve(more)?;
        }
        Ok(self.domains.try_reserve(more).and(self.serials.try_reserve(more))?)
    }

    pub fn push(&mut self, terms @ Terms { amount, delay, rate }: Terms, domain: u32) {
        self.amounts.push(amount);
        self.delays.push(delay);
        self.rates.push(rate);
        self.values.push(terms.value(self.discount));
        self.drifts.push(0.0);
        self.domains.push(domain);
        self.serials.push(self.created);
        self.created += 1;
    }

    pub fn set(&mut self, slot: usize, terms: Terms) {
        if terms.delay != self.delays[slot] {
            self.drifts[slot] = 0.0;
        }
        self.amounts[slot] = terms.amount;
        self.delays[slot] = terms.delay;
        self.rates[slot] = terms.rate;
        self.values[slot] = terms.value(self.discount);
    }

    /// Returns the reward's domain.
    pub fn swap_remove(&mut self, slot: usize) -> u32 {
        for column in self.floats() {
            column.swap_remove(slot);
        }
        self.serials.swap_remove(slot);
        self.domains.swap_remove(slot)
    }

    fn blocks(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let len = self.values.len();
        (0..len).step_by(BLOCK).map(move |start| start..len.min(start + BLOCK))
    }

    /// The slots of the best rewards: by value, then the smaller delay, then the earlier creation.
    pub fn most_valuable(&self, limit: usize, domain: Option<u32>) -> Result<Vec<usize>> {
        let mut peaks = memory::collect(self.blocks().map(|b| (self.peak(b.clone(), domain), b)))?;
        peaks.sort_unstable_by_key(|(peak, _)| Reverse(*peak));

        // Smaller is better here, so the heap's top is the worst reward kept.
        let mut kept = BinaryHeap::new();
        kept.try_reserve_exact(limit.min(self.values.len()))?;
        for (peak, block) in peaks {
            let out_of_reach = |(worst, ..): &(_, _, _, _)| Reverse(peak) > *worst;
            if peak == ABSENT || kept.len() == limit && kept.peek().is_none_or(out_of_reach) {
                break;
            }
            for slot in block.filter(|&slot| domain.is_none_or(|d| d == self.domains[slot])) {
                let value = ordered(self.values[slot]);
                let delay = ordered(self.delays[slot]);
                let candidate = (Reverse(value), delay, self.serials[slot], slot);
                if kept.len() < limit {
                    kept.push(candidate);
                } else if kept.peek().is_some_and(|worst| candidate < *worst) {
                    kept.pop();
                    kept.push(candidate);
                }
            }
        }
        memory::collect(kept.into_sorted_vec().into_iter().map(|(.., slot)| slot))
    }

    /// The highest value that a domain has in a block.
    fn peak(&self, block: Range<usize>, domain: Option<u32>) -> i64 {
        let values = self.values[block.clone()].iter().map(|&value| ordered(value));
        vectorized(
            #[inline(always)]
            || match domain {
                None => values.fold(ABSENT, i64::max),
                Some(domain) => values
                    .zip(&self.domains[block])
                    .map(|(value, &own)| if own == domain { value } else { ABSENT })
                    .fold(ABSENT, i64::max),
            },
        )
    }

    /// The sum of the rates, the sum of the values, and how many rates reach each bound.
    pub fn totals(&self, bounds: &[f64]) -> (f64, f64, Vec<usize>) {
        let mut rate_sum = Sum::default();
        let mut value_sum = Sum::default();
        let mut reached = vec![0; bounds.len()];
        for (rates, values) in self.rates.chunks(BLOCK).zip(self.values.chunks(BLOCK)) {
            rate_sum.add(rates);
            value_sum.add(values);
            for (reached, &bound) in reached.iter_mut().zip(bounds) {
                *reached += vectorized(
                    #[inline(always)]
                    || rates.iter().map(|&rate| usize::from(rate >= bound)).sum::<usize>(),
                );
            }
        }
        (rate_sum.total(), value_sum.total(), reached)
    }

    /// Works out a tick, and changes no reward. [`commit`](Self::commit) makes it so.
    pub fn preview(&mut self, elapsed: f64, min_value: f64) -> Result<Leaving> {
        let len = self.values.len();
        let has_time_passed = elapsed > 0.0;
        self.next.has_time_passed = has_time_passed;
        if has_time_passed {
            for column in [&mut self.next.delays, &mut self.next.values, &mut self.next.drifts] {
                column.try_reserve(len.saturating_sub(column.len()))?;
                column.resize(len, 0.0);
            }
        }
        let mut matured = Vec::new();
        let mut pruned = Vec::new();
        for block in self.blocks() {
            let any_due = has_time_passed && self.shorten(block.clone(), elapsed);
            let values = if has_time_passed { &self.next.values } else { &self.values };
            let any_worthless = vectorized(
                #[inline(always)]
                || {
                    values[block.clone()]
                        .iter()
                        .fold(false, |any, &value| any | (value < min_value))
                },
            );
            if any_due || any_worthless {
                for slot in block {
                    if any_due && self.next.delays[slot] == 0.0 {
                        memory::push(&mut matured, slot)?;
                    } else if values[slot] < min_value {
                        memory::push(&mut pruned, slot)?;
                    }
                }
            }
        }
        self.sort_by_creation(&mut matured);
        self.sort_by_creation(&mut pruned);
        Ok(Leaving { matured, pruned })
    }

    /// Lets the time of the last preview pass. Nothing may have changed since.
    pub fn commit(&mut self) {
        if std::mem::take(&mut self.next.has_time_passed) {
            debug_assert_eq!(self.next.delays.len(), self.delays.len());
            std::mem::swap(&mut self.delays, &mut self.next.delays);
            std::mem::swap(&mut self.values, &mut self.next.values);
            std::mem::swap(&mut self.drifts, &mut self.next.drifts);
        }
    }

    pub fn sort_by_creation(&self, slots: &mut [usize]) {
        slots.sort_unstable_by_key(|&slot| self.serials[slot]);
    }

    /// Writes a block's next columns, and says whether any delay reached zero.
    ///
    /// A reward is due once what is left of its delay could be rounding alone: ten ticks of 0.1 leave
    /// 1e-16 of 1.
    fn shorten(&mut self, block: Range<usize>, elapsed: f64) -> bool {
        let least_drift = elapsed * self.least_drift;
        let discount = self.discount;
        let [amounts, rates, delays, drifts] =
            [&self.amounts, &self.rates, &self.delays, &self.drifts]
                .map(|column| &column[block.clone()]);
        let [next_delays, next_values, next_drifts] =
            [&mut self.next.delays, &mut self.next.values, &mut self.next.drifts]
                .map(|column| &mut column[block.clone()]);
        let now = amounts.iter().zip(rates).zip(delays.iter().zip(drifts));
        let next = next_delays.iter_mut().zip(next_values).zip(next_drifts);
        vectorized(
            #[inline(always)]
            move || {
                let mut any_due = false;
                for (((&amount, &rate), (&before, &drift)), ((delay, value), next_drift)) in
                    now.zip(next)
                {
                    *next_drift = drift + f64::EPSILON * before;
                    let is_due = before - elapsed <= *next_drift + least_drift;
                    any_due |= is_due;
                    *delay = if is_due { 0.0 } else { before - elapsed };
                    *value = Terms { amount, delay: *delay, rate }.value(discount);
                }
                any_due
            },
        )
    }
}

/// Below every `ordered` value.
const ABSENT: i64 = -1;

/// An integer that sorts as a non-negative float does. Maxima of integers vectorise.
#[inline(always)]
fn ordered(value: f64) -> i64 {
    value.abs().to_bits().cast_signed()
}

const SUM_LANES: usize = 8;

/// A sum that carries its rounding errors along, so that the order of slots leaves no mark on it.
#[derive(Clone, Copy, Default)]
struct Sum {
    sums: [f64; SUM_LANES],
    errors: [f64; SUM_LANES],
}

impl Sum {
    fn add(&mut self, values: &[f64]) {
        let (vectors, tail) = values.as_chunks();
        let tail = array::from_fn(|lane| tail.get(lane).copied().unwrap_or(0.0));
        let mut sum = *self;
        *self = vectorized(
            #[inline(always)]
            move || {
                for vector in vectors {
                    sum.add_lanes(vector);
                }
                sum.add_lanes(&tail);
                sum
            },
        );
    }

    #[inline(always)]
    fn add_lanes(&mut self, values: &[f64; SUM_LANES]) {
        for (lane, &value) in values.iter().enumerate() {
            let (sum, error) = two_sum(self.sums[lane], value);
            self.sums[lane] = sum;
            self.errors[lane] += error;
        }
    }

    fn total(self) -> f64 {
        let mut total = 0.0;
        let mut errors = self.errors.iter().sum::<f64>();
        for lane in self.sums {
            let (sum, error) = two_sum(total, lane);
            (total, errors) = (sum, errors + error);
        }
        total + errors
    }
}

/// A rounded sum, and exactly what the rounding lost.
#[inline(always)]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}
