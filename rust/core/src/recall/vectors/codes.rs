//! Vectors as compact codes, from which a cosine is bounded on both sides.
//!
//! A scan of floats waits for memory, so this one reads an eighth of their bytes.
//!
//! 1. Embeddings tend to share a direction, the *axis*. A unit vector is split into its part along
//!    the axis, which is kept as one float, and the *rest*.
//! 2. The rest is rounded to 8-bit codes. Their high and low four bits lie in two planes. A *coarse*
//!    estimate reads only the high plane, a tile of rows at a time. A *fine* estimate adds one row of
//!    the low plane.
//! 3. Each estimate has an *error*: the norm of what its rounding lost. By Cauchy-Schwarz, the true
//!    product with the query's rest is within that error times the norm of the query's rest.
//!
//! The query's rest is rounded to 8 bits too, and that loss is bounded in the same way. The *finest*
//! estimate adds a second 8-bit digit of the query. Any axis gives true bounds. A good axis makes both
//! rests short, and so the bounds tight.

use std::ops::Range;

use fearless_simd::dispatch;

use super::nibbles::{Line, QueryCodes, TILE, row_product, tile_products};
use super::rounding::{Rounder, Rounding};
use super::sum::VectorSum;
use crate::error::Result;
use crate::memory;
use crate::simd::{self, prefetch_at};

const NO_SLOT: u32 = u32::MAX;
/// How many rows ahead of the fine estimates the low plane is asked for.
const ROWS_AHEAD: usize = 4;
/// An axis that is the mean of this many vectors is as good as any.
const ENOUGH_FOR_AN_AXIS: i64 = 256;

/// The vectors of a tenant's rows.
pub struct Codes {
    /// The sum of the vectors, as the file has it. The caller keeps it up to date.
    pub sum: VectorSum,
    rounder: Rounder,
    /// How many vectors the axis was taken from.
    axis_count: i64,
    /// How many rows have a vector.
    len: usize,
    /// For each tile of rows, its place in the three lists below, if any of those rows has a vector.
    slots: Vec<u32>,
    scales: Vec<Scales>,
    high: Vec<Line>,
    low: Vec<u8>,
}

/// The [`Rounding`] of each row of a tile. `along` is NaN for a row that has no vector.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Scales {
    along: [f32; TILE],
    step: [f32; TILE],
    coarse_error: [f32; TILE],
    fine_error: [f32; TILE],
}

/// A query, split along the axis of one [`Codes`] and rounded.
pub struct Probe {
    along: f32,
    rest_norm: f32,
    /// Covers the rounding of the `f32` arithmetic that made the codes and the estimates.
    margin: f32,
    /// The rest's codes, and then the codes of what those lost.
    digits: [Digit; 2],
}

struct Digit {
    codes: QueryCodes,
    step: f32,
    /// The norm of what is lost after this digit.
    error: f32,
}

/// Where a cosine must lie. Both are NaN for a row that has no vector.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub lower: f32,
    pub upper: f32,
}

impl Codes {
    /// No vectors yet, with room for those of `sum`, whose direction is the axis.
    pub fn new(dimensions: usize, sum: VectorSum) -> Result<Self> {
        let rounder = Rounder::new(dimensions, sum.direction())?;
        // With some to spare, so that the next few drawers do not move the planes.
        let tiles = (sum.count as usize + sum.count as usize / 64).div_ceil(TILE);
        Ok(Self {
            axis_count: sum.count,
            len: 0,
            sum,
            slots: Vec::new(),
            scales: memory::with_capacity(tiles)?,
            high: memory::with_capacity(tiles * rounder.row_bytes() / 4)?,
            low: memory::with_capacity(tiles * TILE * rounder.row_bytes())?,
            rounder,
        })
    }

    pub fn count(&self) -> usize {
        self.len
    }

    pub fn dimensions(&self) -> usize {
        self.rounder.dimensions()
    }

    /// Whether the tenant has grown so much from so few vectors that its axis should be taken again.
    pub fn has_outgrown_axis(&self) -> bool {
        self.axis_count < ENOUGH_FOR_AN_AXIS && self.sum.count > 4 * self.axis_count
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
            + size_of_val(&self.scales[..])
            + 2 * self.low.len()
            + 20 * self.dimensions()
    }

    #[inline]
    fn slot_of(&self, row: usize) -> Option<usize> {
        self.slots.get(row / TILE).filter(|&&slot| slot != NO_SLOT).map(|&slot| slot as usize)
    }

    #[inline]
    pub fn has(&self, row: u32) -> bool {
        let row = row as usize;
        self.slot_of(row).is_some_and(|slot| !self.scales[slot].along[row % TILE].is_nan())
    }

    /// Where a tile's lines are in the high plane.
    #[inline]
    fn lines_of(&self, slot: usize) -> Range<usize> {
        let lines = self.rounder.row_bytes() / 4;
        slot * lines..(slot + 1) * lines
    }

    /// Where one of a tile's rows is in the low plane.
    #[inline]
    fn bytes_of(&self, slot: usize, lane: usize) -> Range<usize> {
        let start = (slot * TILE + lane) * self.rounder.row_bytes();
        start..start + self.rounder.row_bytes()
    }

    pub fn remove(&mut self, row: u32) {
        if let Some(slot) = self.slot_of(row as usize).filter(|_| self.has(row)) {
            self.len -= 1;
            self.scales[slot].along[row as usize % TILE] = f32::NAN;
        }
    }

    /// Sets a row's vector, which is of this length and was checked by `read_vector`.
    pub fn set(&mut self, row: u32, vector: &[f32]) -> Result<()> {
        self.len += usize::from(!self.has(row));
        let row = row as usize;
        let slot = self.slot_of(row).map_or_else(|| self.add_tile(row / TILE), Ok)?;
        let lane = row % TILE;
        let lines = self.lines_of(slot);
        let bytes = self.bytes_of(slot, lane);
        let (rounding, high) = self.rounder.round(vector, &mut self.low[bytes]);
        for (line, bytes) in self.high[lines].iter_mut().zip(high.as_chunks().0) {
            line.0[lane] = *bytes;
        }
        let Rounding { along, step, coarse_error, fine_error } = rounding;
        let scales = &mut self.scales[slot];
        scales.along[lane] = along;
        scales.step[lane] = step;
        scales.coarse_error[lane] = coarse_error;
        scales.fine_error[lane] = fine_error;
        Ok(())
    }

    /// Gives a tile of rows a slot, with no vectors in it.
    fn add_tile(&mut self, tile: usize) -> Result<usize> {
        let slot = self.scales.len();
        let last_line = self.lines_of(slot).end - 1;
        let last_byte = self.bytes_of(slot, TILE - 1).end - 1;
        memory::reach(&mut self.slots, tile, NO_SLOT)?;
        memory::reach(&mut self.high, last_line, Line::default())?;
        memory::reach(&mut self.low, last_byte, 0)?;
        let none = [f32::NAN; TILE];
        memory::push(
            &mut self.scales,
            Scales { along: none, step: none, coarse_error: none, fine_error: none },
        )?;
        self.slots[tile] = slot as u32;
        Ok(slot)
    }

    pub fn probe(&self, query: &[f32]) -> Probe {
        let (along, mut rest) = self.rounder.split_query(query);
        let norm = |values: &[f32]| super::cosine::dot(values, values).sqrt() as f32;
        let rest_norm = norm(&rest);
        let next_digit = |()| {
            let step =
                (rest.iter().fold(0f32, |most, value| most.max(value.abs())) / 127.0).max(1e-20);
            let codes = Vec::from_iter(
                rest.iter().map(|value| (value / step + 0.5f32.copysign(*value)) as i8),
            );
            rest.iter_mut().zip(&codes).for_each(|(value, &code)| *value -= f32::from(code) * step);
            Digit { codes: QueryCodes::new(codes), step, error: norm(&rest) }
        };
        let digits = [(); 2].map(next_digit);
        Probe { along, rest_norm, margin: 1e-5 + 3e-8 * query.len() as f32, digits }
    }

    /// Writes an upper bound on the cosine of each row from `start` on, from the high plane alone, and
    /// the product that it came from. Only the tiles that are `wanted` are read. The rows of the
    /// others get NaN, as do rows that have no vector.
    pub fn coarse(
        &self,
        probe: &Probe,
        start: usize,
        wanted: &[bool],
        products: &mut [[i32; TILE]],
        upper: &mut [[f32; TILE]],
    ) {
        let digit = &probe.digits[0];
        dispatch!(simd::level(), simd => {
            for (tile, (products, upper)) in products.iter_mut().zip(upper).enumerate() {
                let Some(slot) = self.slot_of(start + tile * TILE).filter(|_| wanted[tile]) else {
                    *upper = [f32::NAN; TILE];
                    continue;
                };
                for line in 0..3 {
                    prefetch_at(self.scales.as_ptr().wrapping_add(slot + 2).wrapping_byte_add(64 * line));
                }
                *products = tile_products(simd, &self.high[self.lines_of(slot)], &digit.codes);
                let scales = &self.scales[slot];
                for lane in 0..TILE {
                    // The code 16h + l stands for 16h + l - 127.5, and l is taken to be 7.5.
                    let product = digit.step * (16 * products[lane] - 120 * digit.codes.sum) as f32;
                    upper[lane] = probe.bounds(scales, lane, product, scales.coarse_error[lane], digit).upper;
                }
            }
        });
    }

    /// Gives `found` the bounds of each of these rows, from both planes. `high_product` gives the product
    /// that [`coarse`](Self::coarse) wrote for one. Both go by the row's place in `rows`.
    #[inline]
    pub fn fine(
        &self,
        probe: &Probe,
        rows: &[u32],
        high_product: impl Fn(usize) -> i32,
        mut found: impl FnMut(usize, Bounds),
    ) {
        let digit = &probe.digits[0];
        let locate = |row: u32| self.slot_of(row as usize).map(|slot| (slot, row as usize % TILE));
        let ask_for = |row: &u32| {
            if let Some((slot, lane)) = locate(*row) {
                self.low[self.bytes_of(slot, lane)]
                    .chunks(64)
                    .for_each(|line| prefetch_at(line.as_ptr()));
                let scales = &self.scales[slot];
                [&scales.along, &scales.step, &scales.fine_error]
                    .into_iter()
                    .for_each(|line| prefetch_at(&line[lane]));
            }
        };
        rows.iter().take(ROWS_AHEAD).for_each(ask_for);
        dispatch!(simd::level(), simd => {
            for (at, &row) in rows.iter().enumerate() {
                rows.get(at + ROWS_AHEAD).into_iter().for_each(ask_for);
                let Some((slot, lane)) = locate(row) else {
                    found(at, Bounds::NO_VECTOR);
                    continue;
                };
                let low = row_product(simd, &self.low[self.bytes_of(slot, lane)], &digit.codes);
                let product = digit.product(high_product(at), low);
                let scales = &self.scales[slot];
                found(at, probe.bounds(scales, lane, product, scales.fine_error[lane], digit));
            }
        });
    }

    /// The tightest bounds that the codes give for one row. `high` is scratch space.
    pub fn finest(&self, probe: &Probe, row: u32, high: &mut Vec<[u8; 4]>) -> Bounds {
        let Some(slot) = self.slot_of(row as usize) else { return Bounds::NO_VECTOR };
        let lane = row as usize % TILE;
        high.clear();
        high.extend(self.high[self.lines_of(slot)].iter().map(|line| line.0[lane]));
        let low = &self.low[self.bytes_of(slot, lane)];
        let mut product = 0.0;
        dispatch!(simd::level(), simd => {
            for digit in &probe.digits {
                let high = row_product(simd, high.as_flattened(), &digit.codes);
                product += digit.product(high, row_product(simd, low, &digit.codes));
            }
        });
        let scales = &self.scales[slot];
        probe.bounds(scales, lane, product, scales.fine_error[lane], &probe.digits[1])
    }
}

impl Digit {
    /// This digit's product with a row's whole codes, from its products with their two planes.
    #[inline(always)]
    fn product(&self, high: i32, low: i32) -> f32 {
        0.5 * self.step * (32 * high + 2 * low - 255 * self.codes.sum) as f32
    }
}

impl Probe {
    /// The bounds of a cosine, from the `product` of a row's codes with the query up to its `last` digit.
    #[inline(always)]
    fn bounds(
        &self,
        scales: &Scales,
        lane: usize,
        product: f32,
        error: f32,
        last: &Digit,
    ) -> Bounds {
        let estimate = self.along * scales.along[lane] + product * scales.step[lane];
        // The row's rounded rest is no longer than 1 + error.
        let slack = self.rest_norm * error + last.error * (1.0 + error) + self.margin;
        Bounds { lower: estimate - slack, upper: estimate + slack }
    }
}

impl Bounds {
    pub const NO_VECTOR: Self = Self { lower: f32::NAN, upper: f32::NAN };
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Vectors of one length that may share a direction, differ hugely in norm, or have one spike.
    fn vectors() -> impl Strategy<Value = Vec<Vec<f32>>> {
        (prop_oneof![9 => 1..200usize, 1 => 3000..3100usize], prop::sample::select(vec![0.0, 3.0]))
            .prop_flat_map(|(len, shared)| {
                let values = prop::collection::vec(-1f32..1.0, len);
                let size = prop::sample::select(vec![1e-40, 1e-15, 1.0, 1e15, 1e30]);
                let spike = prop::sample::select(vec![1.0, 1.0, 1e6]);
                let vector = (values, size, spike).prop_map(move |(mut values, size, spike)| {
                    values[0] = (values[0].abs() + 0.1).copysign(values[0]) * spike;
                    values.into_iter().map(|value| (value + shared) * size).collect()
                });
                prop::collection::vec(vector, 2..20)
            })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(0),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_bounds_hold_the_true_cosine(vectors in vectors(), in_axis in 0..3usize) {
            let mut sum = VectorSum::default();
            vectors[..in_axis].iter().for_each(|vector| sum.add(vector).unwrap());
            let mut codes = Codes::new(vectors[0].len(), sum).unwrap();
            // The first tile has no slot, and row 16 has no vector.
            let rows = Vec::from_iter(17..17 + vectors.len() as u32);
            rows.iter().zip(&vectors).for_each(|(&row, vector)| codes.set(row, vector).unwrap());

            let probe = codes.probe(&vectors[1]);
            let mut products = [[0; TILE]; 3];
            let mut coarse = [[0.0; TILE]; 3];
            codes.coarse(&probe, 0, &[true; 3], &mut products, &mut coarse);
            let coarse = coarse.as_flattened();
            prop_assert!(coarse[..17].iter().all(|upper| upper.is_nan()));
            let mut fine = Vec::new();
            let product = |at: usize| products.as_flattened()[rows[at] as usize];
            codes.fine(&probe, &rows, product, |_, bounds| fine.push(bounds));
            for ((&row, vector), fine) in rows.iter().zip(&vectors).zip(fine) {
                let cosine = crate::recall::cosine(&vectors[1], vector) as f32;
                let finest = codes.finest(&probe, row, &mut Vec::new());
                prop_assert!(cosine <= coarse[row as usize]);
                prop_assert!((fine.lower..=fine.upper).contains(&cosine));
                prop_assert!((finest.lower..=finest.upper).contains(&cosine));
                // The zeros that pad a vector are rounded too, and count toward its error.
                let most = 0.01 * (vector.len().next_multiple_of(16) as f32).sqrt();
                prop_assert!(finest.upper - finest.lower < most, "the finest bounds are of use");
            }
        }
    }
}
