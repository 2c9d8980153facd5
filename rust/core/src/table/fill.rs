//! Every row's score. A block with nothing unusual in it is read and scored in one loop, so that
//! memory streams in during the arithmetic. Any other takes the steps of [`Table::score`], which give
//! the same bits.

use super::decay_inputs::origins;
use super::{Relevance, Scratch, Table, is_expired};
use crate::error::Result;
use crate::formulas::blend::Blended;
use crate::formulas::decay::{ACCESS_COUNT, DrawerImportance, IMPORTANCE};
use crate::input::time::{Clock, Scale};
use crate::input::{BLOCK, Column, Rows};
use crate::scan::{BlockInput, driver, evaluate_mixed, leave_out};

impl Table<'_> {
    /// Fills `out` with every row's score.
    pub fn fill(&self, out: &mut [f32]) -> Result<()> {
        self.checked(driver::fill(out, BLOCK, |scratch, run, out| {
            let rows = Rows::Run(run);
            if self.score_in_one_loop(&rows, scratch, out).is_none() {
                out.copy_from_slice(self.score(rows, scratch)?.scores);
            }
            Ok(())
        }))
    }

    /// `None` if the block needs a closer look.
    #[inline]
    fn score_in_one_loop(&self, rows: &Rows, scratch: &mut Scratch, out: &mut [f32]) -> Option<()> {
        let fields = &self.fields;
        let buffers = &mut scratch.decay;
        let decay = self.rules.decay;
        let now = self.moment.now;
        let created_at = fields.created_at.as_ref()?;
        if self.moment.is_as_of() || fields.keep.is_some() {
            return None;
        }

        let importance = match &fields.importance {
            Some(column) => BlockInput::of(&IMPORTANCE, column, rows, &mut buffers.importance)?,
            None => BlockInput::Constant(1.0),
        };
        let (origins, clock) = match (self.accesses(), created_at.in_place(rows, now)) {
            (None, Some(in_place)) => in_place,
            (accesses, _) => {
                let (mut micros, _) = created_at.block(rows, &mut buffers.created_at).ok()?;
                if let Some(accesses) = accesses {
                    let (accessed_at, _) =
                        accesses.block(rows, &mut buffers.last_accessed_at).ok()?;
                    micros = origins(micros, accessed_at, self.moment.horizon, &mut buffers.origin);
                }
                (micros, Clock::at(now, Scale::MICROS)?)
            }
        };
        let age = BlockInput::Ages(origins, clock);
        let count =
            match fields.access_count.as_ref().map(|column| (column, column.narrow_to(rows))) {
                Some((_, (Column::I64(counts), Rows::Run(run)))) => BlockInput::Longs(&counts[run]),
                Some((_, (Column::I32(counts), Rows::Run(run)))) => {
                    BlockInput::Integers(&counts[run])
                }
                Some((column, _)) => BlockInput::Floats(
                    ACCESS_COUNT.block_or_zero(column, rows, &mut buffers.count).ok()?,
                ),
                None => BlockInput::Constant(0.0),
            };
        let half_life = match fields.domain.is_some() || self.may_have_pins(rows) {
            true => BlockInput::Floats(
                self.half_lives(rows, &mut buffers.half_life, &mut buffers.pinned).ok()?,
            ),
            false => BlockInput::Constant(decay.half_life_days as f32),
        };

        let is_in_range = match &fields.relevance {
            None => evaluate_mixed(
                &decay.clamped(DrawerImportance(decay)),
                &[importance, age, count, half_life],
                out,
            ),
            Some(relevance @ Relevance { metric, blend, .. }) => {
                let given = relevance.block_input(rows, &mut scratch.given_relevance)?;
                let formula = Blended { decay, metric: *metric, blend: *blend };
                evaluate_mixed(&formula, &[importance, age, count, half_life, given], out)
            }
        };
        if let Some(expires_at) = &fields.expires_at {
            let (expires_at, _) = expires_at.block(rows, &mut scratch.expires_at).ok()?;
            leave_out(out, expires_at, |at| is_expired(at, now));
        }
        self.replace_superseded(rows, out, f32::NAN);
        is_in_range.then_some(())
    }
}
