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
    /// The delays before the last [`advance`](Self::advance).
    earlier_delays: Vec<f64>,
}

/// A reward that can be put back.
pub struct Removed {
    terms: Terms,
    pub domain: u32,
    serial: u64,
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
            earlier_delays: Vec::new(),
        }
    }

    pub fn terms(&self, slot: usize) -> Terms {
        Terms { amount: self.amounts[slot], delay: self.delays[slot], rate: self.rates[slot] }
    }

    pub fn discount(&self) -> Discount {
        self.discount
    }

    /// Makes room for `more` rewards.
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        for column in [&mut self.amounts, &mut self.delays, &mut self.rates, &mut self.values] {
            column.try_reserve(more)?;
        }
        Ok(self.domains.try_reserve(more).and(self.serials.try_reserve(more))?)
    }

    pub fn push(&mut self, terms @ Terms { amount, delay, rate }: Terms, domain: u32) {
        self.amounts.push(amount);
        self.delays.push(delay);
        self.rates.push(rate);
        self.values.push(terms.value(self.discount));
        self.domains.push(domain);
        self.serials.push(self.created);
        self.created += 1;
    }

    pub fn set(&mut self, slot: usize, terms: Terms) {
        Terms { amount: self.amounts[slot], delay: self.delays[slot], rate: self.rates[slot] } =
            terms;
        self.values[slot] = terms.value(self.discount);
    }

    pub fn swap_remove(&mut self, slot: usize) -> Removed {
        let terms = self.terms(slot);
        for column in [&mut self.amounts, &mut self.delays, &mut self.rates, &mut self.values] {
            column.swap_remove(slot);
        }
        Removed {
            terms,
            domain: self.domains.swap_remove(slot),
            serial: self.serials.swap_remove(slot),
        }
    }

    /// Undoes the latest [`swap_remove`](Self::swap_remove).
    pub fn put_back(&mut self, slot: usize, removed: Removed) {
        let last = self.values.len();
        self.push(removed.terms, removed.domain);
        self.serials[last] = removed.serial;
        for column in [&mut self.amounts, &mut self.delays, &mut self.rates, &mut self.values] {
            column.swap(slot, last);
        }
        self.domains.swap(slot, last);
        self.serials.swap(slot, last);
    }

    /// Undoes an [`advance`](Self::advance) in which time passed, if nothing has changed since.
    pub fn rewind(&mut self) {
        std::mem::swap(&mut self.delays, &mut self.earlier_delays);
        (0..self.values.len()).for_each(|slot| self.set(slot, self.terms(slot)));
    }

    fn blocks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let len = self.values.len();
        (0..len).step_by(BLOCK).map(move |start| start..len.min(start + BLOCK))
    }

    /// The slots of the best rewards: by value, then the smaller delay, then the earlier creation.
    pub fn most_valuable(&self, limit: usize, domain: Option<u32>) -> Vec<usize> {
        let mut peaks: Vec<_> = self.blocks().map(|b| (self.peak(b.clone(), domain), b)).collect();
        peaks.sort_by_key(|(peak, _)| Reverse(*peak));

        // Smaller is better here, so the heap's top is the worst reward kept.
        let mut kept = BinaryHeap::new();
        for (peak, block) in peaks {
            let out_of_reach = |(worst, ..): &(_, _, _, _)| Reverse(peak) > *worst;
            if peak == ABSENT || kept.len() == limit && kept.peek().is_none_or(out_of_reach) {
                break;
            }
            for slot in block.filter(|&slot| domain.is_none_or(|d| d == self.domains[slot])) {
                let (value, delay) = (ordered(self.values[slot]), ordered(self.delays[slot]));
                let candidate = (Reverse(value), delay, self.serials[slot], slot);
                if kept.len() < limit {
                    kept.push(candidate);
                } else if kept.peek().is_some_and(|worst| candidate < *worst) {
                    kept.pop();
                    kept.push(candidate);
                }
            }
        }
        kept.into_sorted_vec().into_iter().map(|(.., slot)| slot).collect()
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
        let (mut rate_sum, mut value_sum) = (Sum::default(), Sum::default());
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

    /// Lets time pass. Returns the slots that fell due and those now worth less than `min_value`,
    /// each in order of creation, for the caller to remove.
    pub fn advance(&mut self, elapsed: f64, min_value: f64) -> Result<(Vec<usize>, Vec<usize>)> {
        let len = self.values.len();
        // Untouched room costs nothing, and nothing can fail once time has passed.
        let (mut due, mut worthless) = (memory::with_capacity(len)?, memory::with_capacity(len)?);
        if elapsed > 0.0 {
            self.earlier_delays.try_reserve(len.saturating_sub(self.earlier_delays.len()))?;
            self.earlier_delays.resize(len, 0.0);
            std::mem::swap(&mut self.delays, &mut self.earlier_delays);
        }
        for block in self.blocks() {
            let any_due = elapsed > 0.0 && self.shorten(block.clone(), elapsed);
            let values = &self.values[block.clone()];
            let any_worthless = vectorized(
                #[inline(always)]
                || values.iter().fold(false, |any, &value| any | (value < min_value)),
            );
            if any_due || any_worthless {
                for slot in block {
                    if any_due && self.delays[slot] == 0.0 {
                        due.push(slot);
                    } else if self.values[slot] < min_value {
                        worthless.push(slot);
                    }
                }
            }
        }
        self.sort_by_creation(&mut due);
        self.sort_by_creation(&mut worthless);
        Ok((due, worthless))
    }

    pub fn sort_by_creation(&self, slots: &mut [usize]) {
        slots.sort_unstable_by_key(|&slot| self.serials[slot]);
    }

    /// Takes `elapsed` off a block's delays, and says whether any reached zero.
    fn shorten(&mut self, block: Range<usize>, elapsed: f64) -> bool {
        let discount = self.discount;
        let fixed = self.amounts[block.clone()]
            .iter()
            .zip(&self.rates[block.clone()])
            .zip(&self.earlier_delays[block.clone()]);
        let changing = self.delays[block.clone()].iter_mut().zip(&mut self.values[block]);
        vectorized(
            #[inline(always)]
            move || {
                let mut any_due = false;
                for (((&amount, &rate), &earlier), (delay, value)) in fixed.zip(changing) {
                    let due = earlier <= elapsed;
                    any_due |= due;
                    *delay = if due { 0.0 } else { earlier - elapsed };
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
        let (mut total, mut errors) = (0.0, self.errors.iter().sum::<f64>());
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
