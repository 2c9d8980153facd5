//! Splits a vector along an axis, and rounds the rest to the two planes of its codes.

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};

use super::cosine::Direction;
use super::nibbles::CHUNK;
use crate::error::Result;
use crate::{memory, simd};

/// Adding this rounds a small number to an integer, which is left in the low bits of the float.
const ROUNDER: f32 = (3 << 22) as f32;
/// A sum of squares in this range has neither overflowed nor lost anything that counts to underflow.
const SAFE_SQUARES: std::ops::Range<f32> = 1e-20..1e30;

/// What is kept of a vector beside its codes.
pub struct Rounding {
    /// Its direction's part along the axis.
    pub along: f32,
    /// What one unit of a code stands for.
    pub step: f32,
    /// The norms of what is lost by the high plane alone, and by both planes.
    pub coarse_error: f32,
    pub fine_error: f32,
}

pub struct Rounder {
    dimensions: usize,
    /// Of length 1 or 0. It is padded with zeros to whole chunks of codes, as the scratch space is.
    axis: Vec<f32>,
    rest: Vec<f32>,
    codes: Vec<i32>,
    high: Vec<u8>,
}

impl Rounder {
    pub fn new(dimensions: usize, direction: impl Iterator<Item = f32>) -> Result<Self> {
        let padded = dimensions.next_multiple_of(2 * CHUNK);
        let mut axis = memory::zeroed(padded)?;
        axis.iter_mut().zip(direction).for_each(|(axis, value)| *axis = value);
        Ok(Self {
            dimensions,
            axis,
            rest: memory::zeroed(padded)?,
            codes: memory::zeroed(padded)?,
            high: memory::zeroed(padded / 2)?,
        })
    }

    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// The bytes that a row takes in one plane.
    #[inline]
    pub fn row_bytes(&self) -> usize {
        self.high.len()
    }

    /// A query's part along the axis, and its rest.
    pub fn split_query(&self, query: &[f32]) -> (f32, Vec<f32>) {
        let mut rest = vec![0.0; self.axis.len()];
        let along = dispatch!(simd::level(), simd => split(simd, query, &self.axis, &mut rest));
        (along, rest)
    }

    /// Writes a vector's low plane, and returns its high plane.
    pub fn round(&mut self, vector: &[f32], low: &mut [u8]) -> (Rounding, &[u8]) {
        let Self { axis, rest, codes, high, .. } = self;
        let rounding = dispatch!(simd::level(), simd => {
            let along = split(simd, vector, axis, rest);
            let rounding = round_rest(simd, &rest[..vector.len().next_multiple_of(16)], codes);
            let (first, second) = codes.split_at(high.len());
            for ((high, low), (first, second)) in high.iter_mut().zip(low).zip(first.iter().zip(second)) {
                let first = *first as u8;
                let second = *second as u8;
                *high = first >> 4 | second & 0xf0;
                *low = first & 0x0f | second << 4;
            }
            Rounding { along, ..rounding }
        });
        (rounding, high)
    }
}

/// Returns the part of a vector's direction that lies along the axis, and writes the rest.
#[inline(always)]
fn split<S: Simd>(simd: S, vector: &[f32], axis: &[f32], rest: &mut [f32]) -> f32 {
    rest[..vector.len()].copy_from_slice(vector);
    let (mut squares, mut along) = squares_and_product(simd, rest, axis);
    if !SAFE_SQUARES.contains(&squares) {
        let norm = Direction::of(vector).norm;
        rest.iter_mut().for_each(|value| *value = (f64::from(*value) / norm) as f32);
        (squares, along) = squares_and_product(simd, rest, axis);
    }
    let scale = squares.sqrt().recip();
    along *= scale;
    for (value, axis) in rest.iter_mut().zip(axis) {
        *value = *value * scale - along * axis;
    }
    along
}

#[inline(always)]
fn squares_and_product<S: Simd>(simd: S, values: &[f32], axis: &[f32]) -> (f32, f32) {
    let mut squares = f32x16::splat(simd, 0.0);
    let mut products = squares;
    for (values, axis) in values.as_chunks().0.iter().zip(axis.as_chunks().0) {
        let values = f32x16::load_array_ref(simd, values);
        squares += values * values;
        products += values * f32x16::load_array_ref(simd, axis);
    }
    (squares.reduce_sum(), products.reduce_sum())
}

/// Writes a code from 0 to 255 for each value. The code `c` stands for `(c - 127.5) · step`.
#[inline(always)]
fn round_rest<S: Simd>(simd: S, rest: &[f32], codes: &mut [i32]) -> Rounding {
    let vectors = rest.as_chunks::<16>().0;
    let zero = f32x16::splat(simd, 0.0);
    let mut largest = zero;
    for values in vectors {
        largest = largest.max(f32x16::load_array_ref(simd, values).abs());
    }
    // The largest value then lies just inside the outermost code's half step.
    let step = (largest.reduce_max() / 127.99).max(1e-12);
    let mut coarse_squares = zero;
    let mut fine_squares = zero;
    for (values, codes) in vectors.iter().zip(codes.as_chunks_mut().0) {
        let units = f32x16::load_array_ref(simd, values) * step.recip() + 127.5;
        let rounded = units + ROUNDER;
        let code = rounded.bitcast::<i32x16<S>>();
        let top = (code & !0x0f).bitcast::<f32x16<S>>() - ROUNDER;
        let fine = units - (rounded - ROUNDER);
        let coarse = units - (top + 7.5);
        fine_squares += fine * fine;
        coarse_squares += coarse * coarse;
        *codes = (code & 0xff).to_array();
    }
    // A little more, for the rounding of these sums.
    let error = |squares: f32| 1.001 * step * squares.sqrt();
    let coarse_error = error(coarse_squares.reduce_sum());
    Rounding { along: 0.0, step, coarse_error, fine_error: error(fine_squares.reduce_sum()) }
}
