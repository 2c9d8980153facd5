//! Checks a block of a table, and takes a cheap upper bound on each row's score.
//!
//! Whatever is slow to work out is replaced by its best case: a domain by the longest half-life, a
//! zone by its greatest offset, an expiry by never, a last access by the later of two times.
//! Only rows that can still win pay for the truth.

use super::decay_inputs::{filled, origins};
use super::domains::check_domains;
use super::{Domains, Relevance, Scratch, Table};
use crate::formulas::blend::Blended;
use crate::formulas::decay::{ACCESS_COUNT, DrawerImportance, IMPORTANCE};
use crate::input::time::{InstantBuffers, Scale, Window, latest_if_valid};
use crate::input::{Buffer, Column, Rows};
use crate::scan::{BlockInput, WHERE, replace_where, upper_bounds};

impl Table<'_> {
    /// Writes the bounds and returns the highest: on the score under a blend, and otherwise on the
    /// value before clamping. `None` if the block needs a closer look.
    #[inline]
    pub(super) fn upper_bounds(
        &self,
        rows: &Rows,
        scratch: &mut Scratch,
        out: &mut [f32],
    ) -> Option<f32> {
        let fields = &self.fields;
        let buffers = &mut scratch.decay;
        let decay = self.rules.decay;
        if let Some(Domains::Named(column)) = &fields.domain {
            check_domains(column, rows).ok()?;
        }

        let importance = match &fields.importance {
            Some(column) => BlockInput::of(&IMPORTANCE, column, rows, &mut buffers.importance)?,
            None => BlockInput::Constant(1.0),
        };
        let age = match self.latest_origins(rows, buffers.origin.take(rows.len())) {
            Some(window) => BlockInput::LeastAges(buffers.origin.take(rows.len()), window),
            None => {
                if let Some(expires_at) = &fields.expires_at {
                    expires_at.check(rows, &mut scratch.expires_at).ok()?;
                }
                let times = [&mut buffers.created_at, &mut buffers.last_accessed_at];
                self.least_ages(rows, times, &mut buffers.origin, &mut buffers.age)?
            }
        };
        // A null counts as zero, so whatever lies beneath it is a bound.
        let count = match fields
            .access_count
            .as_ref()
            .map(|column| (column, column.ignoring_nulls(rows)))
        {
            Some((_, (Column::I64(counts), Rows::Run(run)))) => BlockInput::Longs(&counts[run]),
            Some((_, (Column::I32(counts), Rows::Run(run)))) => BlockInput::Integers(&counts[run]),
            Some((column, _)) => BlockInput::Floats(
                ACCESS_COUNT.block_or_zero(column, rows, &mut buffers.count).ok()?,
            ),
            None => BlockInput::Constant(0.0),
        };
        let longest = if fields.domain.is_some() {
            self.rules.longest_half_life
        } else {
            decay.half_life_days
        } as f32;
        let mut half_life = BlockInput::Constant(longest);
        if self.may_have_pins(rows) {
            let days = filled(&mut buffers.half_life, rows.len(), longest);
            self.apply_pins(rows, days, &mut buffers.pinned).ok()?;
            half_life = BlockInput::Floats(days);
        }

        let highest = match &fields.relevance {
            None => {
                upper_bounds(&DrawerImportance(decay), &[importance, age, count, half_life], out)?
            }
            Some(relevance @ Relevance { metric, blend, .. }) => {
                let given = relevance.block_input(rows, &mut scratch.given_relevance)?;
                let formula = Blended { decay, metric: *metric, blend: *blend };
                upper_bounds(&formula, &[importance, age, count, half_life, given], out)?
            }
        };
        if let Some(keep) = &fields.keep {
            let (flags, false) = WHERE.block(keep, rows, &mut scratch.keep).ok()? else {
                return None;
            };
            // Not NaN, which would spoil the maximum of its neighbours.
            replace_where(out, flags, f32::NEG_INFINITY, |flag| flag != 1.0);
        }
        self.replace_superseded(rows, out, f32::NEG_INFINITY);
        Some(highest)
    }

    /// For a table with several columns of times as integers: checks them all in one pass, and
    /// writes ticks that no row's age counts from after.
    #[inline]
    fn latest_origins(&self, rows: &Rows, out: &mut [i64]) -> Option<Window> {
        let created_at = self.fields.created_at.as_ref()?;
        let accesses = self.accesses();
        let expires_at = self.fields.expires_at.as_ref();
        accesses.or(expires_at)?;
        let window = created_at.window(self.moment.now)?;
        if accesses.is_some_and(|accesses| accesses.window(self.moment.now) != Some(window)) {
            return None;
        }
        let created = created_at.unchecked(rows).filter(|created| created.is_complete)?;
        let accessed = accesses.map_or(Some(created), |column| column.unchecked(rows))?;
        let expires = expires_at.map_or(Some(created), |column| column.unchecked(rows))?;
        let expires = if expires.is_always_valid() { created } else { expires };
        latest_if_valid([created, accessed, expires], out).then_some(window)
    }

    /// For times in any form: a little less than each age.
    #[inline]
    fn least_ages<'s>(
        &'s self,
        rows: &Rows,
        [created, accessed]: [&'s mut InstantBuffers; 2],
        origin: &'s mut Buffer<i64>,
        age: &'s mut Buffer<f32>,
    ) -> Option<BlockInput<'s>> {
        let created_at = self.fields.created_at.as_ref()?;
        let micros = if let Some(accesses) = self.accesses() {
            origins(
                created_at.block(rows, created).ok()?.0,
                accesses.block(rows, accessed).ok()?.0,
                self.moment.horizon,
                origin,
            )
        } else if let Some(window) = created_at.window(self.moment.now) {
            return Some(BlockInput::LeastAges(created_at.ticks(rows, created), window));
        } else if let Some(ages) = created_at.least_ages(self.moment.now, rows, created, age) {
            return Some(BlockInput::Floats(ages));
        } else {
            created_at.block(rows, created).ok()?.0
        };
        Some(BlockInput::LeastAges(micros, Window::around(self.moment.now, Scale::MICROS)?))
    }
}
