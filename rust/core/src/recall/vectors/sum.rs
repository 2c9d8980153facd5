//! The sum of a set's unit vectors, from which a query's mean cosine with the set follows.
//!
//! It is kept in fixed point. So it is the same whatever the order of writes, and a vector that is
//! added and taken away again leaves no trace in it.

use super::cosine::Direction;
use crate::error::Result;
use crate::memory;
use crate::simd::vectorized;

/// What a component of 1 is kept as.
const ONE: f64 = (1 << 24) as f64;
/// Adding this rounds a number to an integer, which is left in the low bits of the float.
const ROUNDER: f64 = (3u64 << 51) as f64;

#[derive(Clone, Default)]
pub struct VectorSum {
    /// How many vectors it is the sum of.
    pub count: i64,
    /// Empty until the first vector is added.
    pub components: Vec<i64>,
}

impl VectorSum {
    pub fn add(&mut self, vector: &[f32]) -> Result<()> {
        self.add_times(vector, 1)
    }

    pub fn subtract(&mut self, vector: &[f32]) -> Result<()> {
        self.add_times(vector, -1)
    }

    /// Rounding to the nearest even is symmetric, so a sign of -1 undoes a sign of 1 exactly.
    fn add_times(&mut self, vector: &[f32], sign: i64) -> Result<()> {
        self.lengthen(vector.len())?;
        self.count += sign;
        let scale = sign as f64 * ONE / Direction::of(vector).norm;
        let pairs = self.components.iter_mut().zip(vector);
        vectorized(
            #[inline(always)]
            move || {
                for (sum, &value) in pairs {
                    let rounded = (f64::from(value) * scale + ROUNDER).to_bits();
                    *sum += rounded.wrapping_sub(ROUNDER.to_bits()).cast_signed();
                }
            },
        );
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.lengthen(other.components.len())?;
        self.count += other.count;
        self.components.iter_mut().zip(&other.components).for_each(|(sum, other)| *sum += other);
        Ok(())
    }

    fn lengthen(&mut self, dimensions: usize) -> Result<()> {
        dimensions
            .checked_sub(1)
            .map_or(Ok(()), |last| memory::reach(&mut self.components, last, 0))
    }

    /// The sum of the query's cosines with all the vectors.
    pub(in crate::recall) fn total_cosine(&self, query: &Direction) -> f64 {
        let products = self.components.iter().zip(query.values);
        let total: f64 = products.map(|(&sum, &value)| sum as f64 * f64::from(value)).sum();
        total / (ONE * query.norm)
    }

    /// The mean direction, with a length of 1, or zeros if the vectors cancel out.
    pub(super) fn direction(&self) -> impl Iterator<Item = f32> {
        let norm = self.components.iter().map(|&sum| (sum as f64).powi(2)).sum::<f64>().sqrt();
        self.components.iter().map(move |&sum| (sum as f64 / norm.max(1.0)) as f32)
    }
}

#[test]
fn a_vector_that_is_taken_away_leaves_no_trace() {
    let mut sum = VectorSum::default();
    sum.add(&[3.0, -4.0]).unwrap();
    let before = sum.clone();
    for vector in [[0.1, 0.7], [1e30, -3e29], [1e-42, 2e-42]] {
        sum.add(&vector).unwrap();
        assert_ne!(sum.components, before.components);
        sum.subtract(&vector).unwrap();
        assert_eq!((sum.count, &sum.components), (1, &before.components));
    }
    assert!((sum.total_cosine(&Direction::of(&[2.0, 0.0])) - 0.6).abs() < 1e-7);
}
