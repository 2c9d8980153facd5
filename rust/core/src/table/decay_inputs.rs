//! A block of a table, checked and turned into the four inputs of effective importance.

use super::rules::{AgeFrom, PINNED, pinned_half_life};
use super::{Domains, Table};
use crate::error::Result;
use crate::formulas::decay::{ACCESS_COUNT, IMPORTANCE};
use crate::input::time::{InstantBuffers, Instants, NO_TIME, ages};
use crate::input::{Buffer, Rows};
use crate::simd::vectorized;

#[derive(Default)]
pub(super) struct DecayBuffers {
    pub importance: Buffer<f32>,
    pub created_at: InstantBuffers,
    pub last_accessed_at: InstantBuffers,
    pub origin: Buffer<i64>,
    pub age: Buffer<f32>,
    pub count: [Buffer<f32>; 2],
    pub half_life: Buffer<f32>,
    pub pinned: Buffer<f32>,
}

pub(super) struct DecayInputs<'s> {
    pub importance: &'s [f32],
    pub created_at: &'s [i64],
    /// The instant that age counts from; [`NO_TIME`] if the creation time is missing.
    pub origin: &'s [i64],
    pub age: &'s [f32],
    pub count: &'s [f32],
    pub half_life: &'s [f32],
    pub any_missing: bool,
}

impl Table<'_> {
    /// The last accesses, if age counts from them.
    pub(super) fn accesses(&self) -> Option<&Instants<'_>> {
        self.fields
            .last_accessed_at
            .as_ref()
            .filter(|_| self.rules.age_from == AgeFrom::LastAccessedAt)
    }

    #[inline]
    pub(super) fn decay_inputs<'s>(
        &'s self,
        rows: &Rows,
        buffers: &'s mut DecayBuffers,
    ) -> Result<DecayInputs<'s>> {
        let fields = &self.fields;
        let len = rows.len();
        let (importance, no_importance) = match &fields.importance {
            Some(column) => IMPORTANCE.block(column, rows, &mut buffers.importance)?,
            None => (&*filled(&mut buffers.importance, len, 1.0), false),
        };
        let (created_at, no_time) = match &fields.created_at {
            Some(column) => column.block(rows, &mut buffers.created_at)?,
            None => (&[NO_TIME; crate::input::BLOCK][..len], true),
        };
        let origin = match self.accesses() {
            Some(accesses) => {
                let (accessed_at, _) = accesses.block(rows, &mut buffers.last_accessed_at)?;
                origins(created_at, accessed_at, self.moment.horizon, &mut buffers.origin)
            }
            None => created_at,
        };
        let age = buffers.age.take(len);
        ages(self.moment.now, origin, age);
        let count = match &fields.access_count {
            Some(column) => ACCESS_COUNT.block_or_zero(column, rows, &mut buffers.count)?,
            None => filled(&mut buffers.count[0], len, 0.0),
        };

        let half_life = self.half_lives(rows, &mut buffers.half_life, &mut buffers.pinned)?;
        let any_missing = no_importance || no_time;
        Ok(DecayInputs { importance, created_at, origin, age, count, half_life, any_missing })
    }

    /// Each row's half-life, by its domain and its pin.
    #[inline]
    pub(super) fn half_lives<'s>(
        &self,
        rows: &Rows,
        buffer: &'s mut Buffer<f32>,
        flags: &mut Buffer<f32>,
    ) -> Result<&'s [f32]> {
        let usual = self.rules.decay.half_life_days;
        let out = filled(buffer, rows.len(), usual as f32);
        match &self.fields.domain {
            Some(Domains::Named(column)) => {
                self.rules.half_lives.look_up(column, rows, usual, out, |days| days as f32)?;
            }
            Some(Domains::Coded { codes, half_lives }) => {
                for (slot, days) in out.iter_mut().enumerate() {
                    *days = *half_lives.get(codes[rows.at(slot)] as usize).unwrap_or(days);
                }
            }
            None => {}
        }
        self.apply_pins(rows, out, flags)?;
        Ok(out)
    }

    pub(super) fn may_have_pins(&self, rows: &Rows) -> bool {
        self.fields.pinned.as_ref().is_some_and(|column| !column.none_set(rows))
    }

    #[inline]
    pub(super) fn apply_pins(
        &self,
        rows: &Rows,
        half_lives: &mut [f32],
        buffer: &mut Buffer<f32>,
    ) -> Result<()> {
        if let Some(column) = self.fields.pinned.as_ref().filter(|_| self.may_have_pins(rows)) {
            let (flags, _) = PINNED.block(column, rows, buffer)?;
            vectorized(
                #[inline(always)]
                || {
                    half_lives
                        .iter_mut()
                        .zip(flags)
                        .for_each(|(days, &flag)| *days = pinned_half_life(*days, flag == 1.0))
                },
            );
        }
        Ok(())
    }
}

#[inline]
pub(super) fn filled(buffer: &mut Buffer<f32>, len: usize, value: f32) -> &mut [f32] {
    let out = buffer.take(len);
    vectorized(
        #[inline(always)]
        || out.fill(value),
    );
    out
}

/// The instants that age counts from, when that is the last access.
pub(super) fn origins<'s>(
    created_at: &[i64],
    last_accessed_at: &[i64],
    horizon: i64,
    buffer: &'s mut Buffer<i64>,
) -> &'s [i64] {
    let out = buffer.take(created_at.len());
    vectorized(
        #[inline(always)]
        || {
            for (out, (&created, &accessed)) in
                out.iter_mut().zip(created_at.iter().zip(last_accessed_at))
            {
                let origin = AgeFrom::LastAccessedAt.origin(created, accessed, horizon);
                *out = if created == NO_TIME { NO_TIME } else { origin };
            }
        },
    );
    out
}
