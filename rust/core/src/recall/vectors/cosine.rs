//! The true cosine of two vectors, in `f64`, where no square of an `f32` overflows or underflows.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::input::{Column, Rows};
use crate::simd::vectorized;

const MAX_DIMENSIONS: usize = 16_384;

/// Appends some rows of a column of numbers as one vector, which must have a direction.
pub fn read_vector(column: &Column, rows: Range<usize>, out: &mut Vec<f32>) -> Result<()> {
    check_vector_length(rows.len())?;
    let start = out.len();
    out.try_reserve(rows.len())?;
    out.resize(start + rows.len(), 0.0);
    column.copy(&Rows::Run(rows), false, &mut out[start..]);
    check(&out[start..]).map_err(|problem| Error::input("vector", None, problem))
}

pub fn check_vector_length(length: usize) -> Result<()> {
    if length > MAX_DIMENSIONS {
        let problem = "has more than 16,384 numbers; give a shorter embedding";
        return Err(Error::input("vector", None, problem));
    }
    Ok(())
}

fn check(values: &[f32]) -> Result<(), &'static str> {
    let squares = dot(values, values);
    if !squares.is_finite() {
        return Err("has an item that is no finite number; give numbers that float32 can hold");
    }
    if squares == 0.0 {
        return Err("is empty or all zeros, and so has no direction; give an embedding, or None");
    }
    Ok(())
}

pub(super) fn dot(a: &[f32], b: &[f32]) -> f64 {
    const SUMS: usize = 16;
    let ((a, a_tail), (b, b_tail)) = (a.as_chunks::<SUMS>(), b.as_chunks::<SUMS>());
    let sums = vectorized(
        #[inline(always)]
        || {
            let mut sums = [0.0; SUMS];
            for (a, b) in a.iter().zip(b) {
                for lane in 0..SUMS {
                    sums[lane] += f64::from(a[lane]) * f64::from(b[lane]);
                }
            }
            sums
        },
    );
    let tail = a_tail.iter().zip(b_tail).map(|(&a, &b)| f64::from(a) * f64::from(b));
    sums.into_iter().chain(tail).sum()
}

/// A vector that [`read_vector`] has checked, and its length.
pub struct Direction<'a> {
    pub values: &'a [f32],
    pub norm: f64,
}

impl<'a> Direction<'a> {
    pub fn of(values: &'a [f32]) -> Self {
        Self { values, norm: dot(values, values).sqrt() }
    }

    pub fn cosine(&self, other: &Direction) -> f64 {
        (dot(self.values, other.values) / (self.norm * other.norm)).clamp(-1.0, 1.0)
    }
}

/// The cosine of two checked vectors. It is 0 if their lengths differ, as no model made both.
pub fn cosine(a: &[f32], b: &[f32]) -> f64 {
    if a.len() == b.len() { Direction::of(a).cosine(&Direction::of(b)) } else { 0.0 }
}
