//! A table's columns, checked and turned into the four inputs of effective importance.

use super::{PINNED, Scratch, Table};
use crate::column::{Buffer, Column, Rows};
use crate::formulas::decay::{ACCESS_COUNT, IMPORTANCE};
use crate::input::Result;
use crate::kernel::WHERE;
use crate::simd::vectorized;
use crate::sweep::Source;
use crate::time::{self, InstantBuffers, Instants, NO_TIME, Scale};

#[derive(Default)]
pub(super) struct FadingBuffers {
    importance: Buffer<f32>,
    origins: (InstantBuffers, InstantBuffers, Buffer<i64>),
    age: Buffer<f32>,
    given_count: Buffer<f32>,
    count: Buffer<f32>,
    half_lives: [Buffer<f32>; 3],
}

/// One block of what effective importance is made from.
pub(super) struct Fading<'s> {
    pub importance: &'s [f32],
    pub created_at: &'s [i64],
    /// The instant that age counts from.
    pub origin: &'s [i64],
    pub age: &'s [f32],
    pub count: &'s [f32],
    pub half_life: &'s [f32],
    pub any_missing: bool,
}

impl Table<'_> {
    /// The inputs of effective importance for the screen, once the other columns are checked.
    pub(super) fn sources<'s>(
        &'s self,
        rows: &Rows,
        scratch: &'s mut Scratch,
    ) -> Option<[Source<'s>; 4]> {
        let buffers = &mut scratch.fading;
        let keeps = |keep: &Column| WHERE.ordinary(keep, rows, &mut scratch.keep).1;
        let expires = |at: &Instants| at.block(rows, &mut scratch.expires_at).is_ok();
        if self.relevance.is_some()
            || !self.keep.as_ref().is_none_or(keeps)
            || !self.expires_at.as_ref().is_none_or(expires)
        {
            return None;
        }
        let (origins, scale) = if self.last_accessed_at.is_some() {
            let (_, origins, no_time) = self.origins(rows, &mut buffers.origins).ok()?;
            (!no_time).then_some((origins, Scale::MICROS))?
        } else {
            (self.created_at.ticks.integers(rows, &mut buffers.origins.2), self.created_at.scale)
        };
        Some([
            Source::of(&IMPORTANCE, &self.importance, rows, &mut buffers.importance)?,
            Source::Ages(origins.try_into().ok()?, scale.window(self.now)?),
            Source::of(&ACCESS_COUNT, &self.access_count, rows, &mut buffers.given_count)?,
            Source::Floats(self.half_lives(rows, &mut buffers.half_lives).ok()?.try_into().ok()?),
        ])
    }

    /// Creation times, the instants that age counts from, and whether any are missing.
    #[inline]
    fn origins<'s>(
        &'s self,
        rows: &Rows,
        (created, accessed, origins): &'s mut (InstantBuffers, InstantBuffers, Buffer<i64>),
    ) -> Result<(&'s [i64], &'s [i64], bool)> {
        let (created_at, any_missing) = self.created_at.block(rows, created)?;
        let origins = match &self.last_accessed_at {
            Some(column) => {
                combine(created_at, column.block(rows, accessed)?.0, origins, last_used)
            }
            None => created_at,
        };
        Ok((created_at, origins, any_missing))
    }

    /// Infinite for a pinned drawer.
    #[inline]
    fn half_lives<'s>(
        &'s self,
        rows: &Rows,
        [given, flags, out]: &'s mut [Buffer<f32>; 3],
    ) -> Result<&'s [f32]> {
        let half_lives = self.half_life.floats(rows, given);
        let pin = |days, pinned| if pinned == 1.0 { f32::INFINITY } else { days };
        Ok(match &self.pinned {
            Some(pinned) => combine(half_lives, PINNED.block(pinned, rows, flags)?.0, out, pin),
            None => half_lives,
        })
    }

    #[inline]
    pub(super) fn fading<'s>(
        &'s self,
        rows: &Rows,
        buffers: &'s mut FadingBuffers,
    ) -> Result<Fading<'s>> {
        let (importance, no_importance) =
            IMPORTANCE.block(&self.importance, rows, &mut buffers.importance)?;
        let (created_at, origin, no_time) = self.origins(rows, &mut buffers.origins)?;
        let age = buffers.age.take(rows.len());
        time::ages(self.now, origin, age);

        let (mut count, no_count) =
            ACCESS_COUNT.block(&self.access_count, rows, &mut buffers.given_count)?;
        if no_count {
            let or_zero = |count: f32, _| if count.is_nan() { 0.0 } else { count };
            count = combine(count, count, &mut buffers.count, or_zero);
        }
        let half_life = self.half_lives(rows, &mut buffers.half_lives)?;
        Ok(Fading {
            importance,
            created_at,
            origin,
            age,
            count,
            half_life,
            any_missing: no_importance || no_time,
        })
    }
}

fn combine<'s, T: Copy + Default>(
    a: &[T],
    b: &[T],
    buffer: &'s mut Buffer<T>,
    pick: impl Fn(T, T) -> T,
) -> &'s [T] {
    let out = buffer.take(a.len());
    vectorized(
        #[inline(always)]
        || out.iter_mut().zip(a.iter().zip(b)).for_each(|(out, (&a, &b))| *out = pick(a, b)),
    );
    out
}

/// The instant that age counts from, when that is the last access.
#[inline(always)]
pub(crate) fn last_used(created_at: i64, last_accessed_at: i64) -> i64 {
    if last_accessed_at == NO_TIME { created_at } else { last_accessed_at }
}
