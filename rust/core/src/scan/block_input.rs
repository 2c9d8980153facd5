//! One block of a formula's input, in a layout that the evaluating loop reads in place.

use fearless_simd::{f64x8, i32x16, i64x8, prelude::*, u8x16};

use crate::input::time::{Clock, Window};
use crate::input::{Buffer, Column, Input, Rows, Rule};
use crate::simd::{self, Floats, LANES, prefetch};

#[derive(Clone, Copy)]
pub(crate) enum BlockInput<'a> {
    Constant(f32),
    Floats(&'a [f32]),
    Doubles(&'a [f64]),
    Bytes(&'a [u8]),
    Integers(&'a [i32]),
    Longs(&'a [i64]),
    /// Instants, read as a little less than their ages.
    LeastAges(&'a [i64], Window),
    /// Instants, read as their ages.
    Ages(&'a [i64], Clock),
}

/// A mix of layouts that many callers hold, and that gets a loop of its own.
#[derive(Clone, Copy)]
pub(super) struct Layouts {
    /// NumPy's default types, rather than `f32`, `i32` and bytes.
    pub wide: bool,
    /// Whether the optional inputs are columns, rather than left out.
    pub optional: bool,
    /// Whether each row has a half-life of its own.
    pub half_lives: bool,
    /// Whether ages are given as instants.
    pub instants: bool,
    /// Whether the loop takes upper bounds.
    pub bounds: bool,
}

impl<'a> BlockInput<'a> {
    /// A block of a column: in place if the loop reads its layout, and else converted into `buffer`.
    /// `None` if the block has a fault that the loop would not see.
    #[inline(always)]
    pub fn of(
        input: &Input,
        column: &'a Column,
        rows: &Rows,
        buffer: &'a mut Buffer<f32>,
    ) -> Option<Self> {
        Some(match column.narrow_to(rows) {
            _ if input.needs_exact_check(column, rows) => return None,
            (Column::Constant(value), _) => Self::Constant(*value as f32),
            (Column::F32(values), Rows::Run(run)) => Self::Floats(&values[run]),
            (Column::F64(values), Rows::Run(run)) => Self::Doubles(&values[run]),
            (Column::U8(values), Rows::Run(run)) => Self::Bytes(&values[run]),
            (Column::Bools(values), Rows::Run(run)) if input.rule == Rule::Flag => {
                Self::Bytes(&values[run])
            }
            (Column::I32(values), Rows::Run(run)) => Self::Integers(&values[run]),
            (Column::I64(values), Rows::Run(run)) => Self::Longs(&values[run]),
            _ => Self::Floats(input.floats(column, rows, buffer)),
        })
    }

    /// The same `len` rows, known to the compiler to be in the layout that `layouts` gives `input`.
    #[inline(always)]
    pub(super) fn in_layout(self, input: &Input, layouts: Layouts, len: usize) -> Option<Self> {
        let constant = match input.rule {
            Rule::HalfLife => !layouts.half_lives,
            _ => input.optional && !layouts.optional,
        };
        let takes_instants = input.in_days && layouts.instants;
        Some(match (self, input.rule, layouts.wide) {
            (Self::Constant(value), ..) if constant => Self::Constant(value),
            _ if constant => return None,
            // These loops are less used, so one copy serves with the optional inputs or without.
            (Self::Constant(value), ..) if input.optional && layouts.half_lives => {
                Self::Constant(value)
            }
            (Self::LeastAges(ticks, window), ..) if takes_instants && layouts.bounds => {
                Self::LeastAges(&ticks[..len], window)
            }
            (Self::Ages(ticks, clock), ..) if takes_instants && !layouts.bounds => {
                Self::Ages(&ticks[..len], clock)
            }
            _ if takes_instants => return None,
            (Self::Bytes(values), Rule::Flag, _) | (Self::Bytes(values), Rule::Source, false) => {
                Self::Bytes(&values[..len])
            }
            (Self::Integers(values), Rule::Count, false) => Self::Integers(&values[..len]),
            (Self::Longs(values), Rule::Count | Rule::Source, true) => Self::Longs(&values[..len]),
            (_, Rule::Flag | Rule::Source | Rule::Count, _) => return None,
            (Self::Floats(values), _, false) => Self::Floats(&values[..len]),
            (Self::Doubles(values), _, true) => Self::Doubles(&values[..len]),
            _ => return None,
        })
    }

    /// A block shorter than a vector, padded with its last row. `None` for instants.
    pub(super) fn padded(&self, len: usize) -> Option<[f32; LANES]> {
        let mut padded = [0.0; LANES];
        for (lane, out) in padded.iter_mut().enumerate() {
            let row = lane.min(len - 1);
            *out = match *self {
                Self::Constant(value) => value,
                Self::Floats(values) => values[row],
                Self::Doubles(values) => values[row] as f32,
                Self::Bytes(values) => values[row].into(),
                Self::Integers(values) => values[row] as f32,
                Self::Longs(values) => values[row] as f32,
                Self::LeastAges(..) | Self::Ages(..) => return None,
            };
        }
        Some(padded)
    }

    /// The vector of rows from `row` on. Longs are read by way of `i32`, as only AVX-512 converts
    /// `i64`; `wide_bits` gathers the bits that show if one is too big.
    #[inline(always)]
    pub(super) fn load<S: Simd>(&self, simd: S, row: usize, wide_bits: &mut i64x8<S>) -> Floats<S> {
        #[inline(always)]
        fn sixteen<T>(values: &[T], row: usize) -> &[T; LANES] {
            let values = values[row..].first_chunk().expect("the loop stays within its block");
            prefetch(values);
            if size_of::<T>() == 8 {
                prefetch(&values[LANES / 2..]);
            }
            values
        }
        #[inline(always)]
        fn halves<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], row: usize) -> (V, V) {
            let (low, high) = sixteen(values, row).split_at(LANES / 2);
            (V::from_slice(simd, low), V::from_slice(simd, high))
        }
        match *self {
            Self::Constant(value) => Floats::splat(simd, value),
            Self::Floats(values) => simd::load(simd, sixteen(values, row)),
            Self::Doubles(values) => {
                let (low, high) = halves::<S, f64x8<S>>(simd, values, row);
                low.narrow(high)
            }
            Self::Bytes(values) => {
                let (low, high) = u8x16::load_array_ref(simd, sixteen(values, row)).widen();
                let (low, high) = low.combine(high).widen();
                low.combine(high).cast_signed().to_float()
            }
            Self::Integers(values) => i32x16::load_array_ref(simd, sixteen(values, row)).to_float(),
            Self::Longs(values) => {
                let (low, high) = halves::<S, i64x8<S>>(simd, values, row);
                *wide_bits |= low | high;
                low.narrow(high).to_float()
            }
            Self::LeastAges(ticks, window) => {
                let (low, high) = halves::<S, i64x8<S>>(simd, ticks, row);
                let low = ((low - window.start).cast_unsigned() >> window.shift).cast_signed();
                let high = ((high - window.start).cast_unsigned() >> window.shift).cast_signed();
                *wide_bits |= low | high;
                let steps = i32x16::splat(simd, window.last_step) - low.narrow(high);
                steps.to_float::<Floats<S>>() * window.days_per_step
            }
            Self::Ages(ticks, clock) => {
                let (low, high) = halves::<S, i64x8<S>>(simd, ticks, row);
                clock.days_since(low, wide_bits).narrow(clock.days_since(high, wide_bits))
            }
        }
    }
}
