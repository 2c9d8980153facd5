//! Vectors as compact codes, from which a cosine is bounded on both sides.
//!
//! A scan of floats waits for memory, so this one reads an eighth of their bytes.
//!
//! 1. Embeddings tend to share a direction, the *axis*. A unit vector is split into its part along
//!    that, which is kept as one float, and the *rest*.
//! 2. The rest is rounded to 8-bit codes. Their high and low four bits lie in two planes, so that a
//!    *coarse* estimate reads only the first, and a *fine* one both.
//! 3. Each estimate has an *error*: the norm of what its rounding lost. By Cauchy-Schwarz, the true
//!    product with the query's rest is within that error times the norm of the query's rest.
//!
//! The query is rounded to 16 bits, and that is bounded in the same way. Any axis gives true bounds.
//! A good one makes both rests short, and so the bounds tight.

use fearless_simd::{dispatch, i16x16, i32x8, prelude::*, u16x16};

use super::cosine::{Direction, dot};
use crate::error::Result;

use crate::simd::{self, prefetch_at, vectorized};

/// The dimensions in one [`Chunk`].
const CHUNK: usize = 64;
/// Sixteen words of four codes. Word `j` has those of dimensions `j`, `16 + j`, `32 + j`, `48 + j`.
type Chunk = [u16; 16];
/// Covers the rounding of the `f32` arithmetic here, which is under a tenth of it.
const MARGIN: f32 = 1e-5;
/// How many bytes ahead a plane is asked for.
const AHEAD: usize = 2048;
const NO_SLOT: u32 = u32::MAX;

/// The vectors of an index's rows. Those that have one have a *slot* in the planes.
pub struct Codes {
    /// Of length 1 or 0.
    axis: Vec<f32>,
    slots: Vec<u32>,
    scales: Vec<Scale>,
    high: Vec<Chunk>,
    low: Vec<Chunk>,
    rest: Vec<f32>,
}

#[derive(Clone, Copy, Default)]
struct Scale {
    along: f32,
    /// What one unit of a code stands for.
    step: f32,
    coarse_error: f32,
    fine_error: f32,
}

/// A query, as the codes of one [`Codes`] take it.
pub(super) struct Probe {
    along: f32,
    rest_norm: f32,
    rounded: Vec<[[i16; 16]; 4]>,
    sum: i64,
    step: f32,
    error: f32,
}

impl Codes {
    /// No vectors yet. The axis is the mean direction of `sample`, which is vectors end to end.
    pub fn new(dimensions: usize, sample: &[f32]) -> Self {
        let mut sum = vec![0.0; dimensions];
        for vector in sample.chunks_exact(dimensions).map(Direction::of) {
            for (sum, &value) in sum.iter_mut().zip(vector.values) {
                *sum += f64::from(value) / vector.norm;
            }
        }
        let norm = sum.iter().map(|sum| sum * sum).sum::<f64>().sqrt();
        let scale = if norm > 1e-6 { norm.recip() } else { 0.0 };
        Self {
            axis: sum.iter().map(|sum| (sum * scale) as f32).collect(),
            slots: Vec::new(),
            scales: Vec::new(),
            high: Vec::new(),
            low: Vec::new(),
            rest: vec![0.0; dimensions.next_multiple_of(CHUNK)],
        }
    }

    pub fn dimensions(&self) -> usize {
        self.axis.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
            + size_of_val(&self.scales[..])
            + 2 * size_of_val(&self.high[..])
            + 2 * size_of_val(&self.rest[..])
    }

    fn chunks(&self) -> usize {
        self.rest.len() / CHUNK
    }

    pub fn reserve(&mut self, more: usize) -> Result<()> {
        let chunks = more * self.chunks();
        self.scales.try_reserve(more)?;
        self.high.try_reserve(chunks)?;
        Ok(self.low.try_reserve(chunks)?)
    }

    #[inline]
    pub(super) fn has(&self, row: usize) -> bool {
        self.slots.get(row).is_some_and(|&slot| slot != NO_SLOT)
    }

    #[inline]
    pub(super) fn has_all(&self, rows: std::ops::Range<usize>) -> bool {
        self.slots.get(rows).is_some_and(|slots| !slots.contains(&NO_SLOT))
    }

    pub fn remove(&mut self, row: u32) {
        if let Some(slot) = self.slots.get_mut(row as usize) {
            *slot = NO_SLOT;
        }
    }

    /// Sets a row's vector, which is of this length and was checked by `read_vector`.
    pub fn set(&mut self, row: u32, vector: &[f32]) -> Result<()> {
        let (row, chunks) = (row as usize, self.chunks());
        if !self.has(row) {
            self.reserve(1)?;
            self.slots.try_reserve((row + 1).saturating_sub(self.slots.len()))?;
            self.slots.resize(self.slots.len().max(row + 1), NO_SLOT);
            self.slots[row] = self.scales.len() as u32;
            self.scales.push(Scale::default());
            self.high.resize(self.high.len() + chunks, [0; 16]);
            self.low.resize(self.low.len() + chunks, [0; 16]);
        }
        let slot = self.slots[row] as usize;
        let along = split(&Direction::of(vector), &self.axis, &mut self.rest);
        let place = slot * chunks..(slot + 1) * chunks;
        let (high, low) = (&mut self.high[place.clone()], &mut self.low[place]);
        self.scales[slot] = Scale { along, ..encode(&self.rest, high, low) };
        Ok(())
    }

    pub(super) fn probe(&self, query: &Direction) -> Probe {
        let mut rest = vec![0.0; self.rest.len()];
        let along = split(query, &self.axis, &mut rest);
        let largest = rest.iter().fold(0f32, |largest, value| largest.max(value.abs()));
        let total: f32 = rest.iter().map(|value| value.abs()).sum();
        // Each fits `i16`, and their products with four-bit codes sum within `i32`.
        let step = (largest / 32_000.0).max(total / 1e8).max(1e-20);
        let rounded = Vec::from_iter(rest.iter().map(|value| (value / step).round() as i16));
        let lost = rest.iter().zip(&rounded).map(|(value, &code)| value - f32::from(code) * step);
        Probe {
            along,
            rest_norm: dot(&rest, &rest).sqrt() as f32,
            sum: rounded.iter().map(|&code| i64::from(code)).sum(),
            step,
            error: lost.map(|lost| lost * lost).sum::<f32>().sqrt(),
            rounded: rounded.as_chunks().0.as_chunks().0.to_vec(),
        }
    }

    /// For each row `start + place`, which has a vector, writes at that place an upper bound on its
    /// cosine, from the high plane alone.
    pub(super) fn coarse(&self, probe: &Probe, start: usize, places: &[u32], upper: &mut [f32]) {
        let (chunks, slots) = (self.chunks(), self.slots.get(start..).unwrap_or_default());
        let rows_ahead = AHEAD.div_ceil(size_of::<Chunk>() * chunks);
        dispatch!(simd::level(), simd => {
            for (at, &place) in places.iter().enumerate() {
                // Rows that are passed over throw the hardware's own prefetching off.
                let soon = match places.get(at + rows_ahead) {
                    Some(&soon) => slots[soon as usize] as usize,
                    None => slots[place as usize] as usize + rows_ahead,
                };
                for line in (0..chunks).step_by(2) {
                    prefetch_at(self.high.as_ptr().wrapping_add(soon * chunks + line));
                }
                let slot = slots[place as usize] as usize;
                let (scale, high) = (&self.scales[slot], &self.high[slot * chunks..][..chunks]);
                // Code 16h + l stands for 16h + l - 127.5, and l is taken to be 7.5.
                let product = 16 * product(simd, high, probe) - 120 * probe.sum;
                let (estimate, slack) = probe.estimate(scale, product as f32, scale.coarse_error);
                upper[place as usize] = estimate + slack;
            }
        });
    }

    /// Bounds from both planes, lower and upper. They are written one after another, not at their places.
    pub(super) fn fine(
        &self,
        probe: &Probe,
        start: usize,
        places: &[u32],
        [lower, upper]: [&mut [f32]; 2],
    ) {
        let (chunks, slots) = (self.chunks(), self.slots.get(start..).unwrap_or_default());
        for &place in places.iter().take(64) {
            for line in (0..chunks).step_by(2).take(4) {
                prefetch_at(&self.low[slots[place as usize] as usize * chunks + line]);
            }
        }
        dispatch!(simd::level(), simd => {
            for (at, &place) in places.iter().enumerate() {
                let slot = slots[place as usize] as usize;
                let [high, low] = [&self.high, &self.low].map(|plane| &plane[slot * chunks..][..chunks]);
                let doubled = 32 * product(simd, high, probe) + 2 * product(simd, low, probe) - 255 * probe.sum;
                let scale = &self.scales[slot];
                let (estimate, slack) = probe.estimate(scale, 0.5 * doubled as f32, scale.fine_error);
                lower[at] = estimate - slack;
                upper[at] = estimate + slack;
            }
        });
    }
}

impl Probe {
    /// A cosine from the product of the rounded rests, and the most that it can be off by.
    #[inline(always)]
    fn estimate(&self, scale: &Scale, product: f32, error: f32) -> (f32, f32) {
        let estimate = self.along * scale.along + self.step * product * scale.step;
        // The rounded rest is no longer than 1 + error.
        (estimate, self.rest_norm * error + self.error * (1.0 + error) + MARGIN)
    }
}

/// The kernel: the product of one plane's codes with the rounded query.
#[inline(always)]
fn product<S: Simd>(simd: S, codes: &[Chunk], probe: &Probe) -> i64 {
    let mut sums = [i32x8::splat(simd, 0); 2];
    for (words, query) in codes.iter().zip(&probe.rounded) {
        let words = u16x16::load_array_ref(simd, words);
        let codes = [words & 15, (words >> 4) & 15, (words >> 8) & 15, words >> 12];
        for quarter in 0..4 {
            let query = i16x16::load_array_ref(simd, &query[quarter]);
            sums[quarter % 2] += codes[quarter].bitcast::<i16x16<S>>().pairwise_dot_product(query);
        }
    }
    (sums[0] + sums[1]).reduce_sum().into()
}

/// Returns the part of a vector's direction along the axis, and writes the rest.
fn split(vector: &Direction, axis: &[f32], rest: &mut [f32]) -> f32 {
    let scale = vector.norm.recip();
    let along = dot(vector.values, axis) * scale;
    vectorized(
        #[inline(always)]
        || {
            for (rest, (&value, &axis)) in rest.iter_mut().zip(vector.values.iter().zip(axis)) {
                *rest = (f64::from(value) * scale - along * f64::from(axis)) as f32;
            }
        },
    );
    along as f32
}

/// Writes the codes of a rest.
fn encode(rest: &[f32], high: &mut [Chunk], low: &mut [Chunk]) -> Scale {
    dispatch!(simd::level(), simd => {
        let (vectors, zero) = (rest.as_chunks::<16>().0, simd::Floats::splat(simd, 0.0));
        let mut largest = zero;
        for values in vectors {
            largest = largest.max(simd::load(simd, values).abs());
        }
        let step = (largest.reduce_max() / 127.5).max(1e-12);
        let (mut coarse_squares, mut fine_squares) = (zero, zero);
        for ((vectors, high), low) in vectors.as_chunks::<4>().0.iter().zip(high).zip(low) {
            let (mut highs, mut lows) = (zero, zero);
            for values in vectors.iter().rev() {
                let units = simd::load(simd, values) * step.recip() + 127.5;
                let code = (units + 0.5).floor().max(0.0).min(255.0);
                let top = (code * (1.0 / 16.0)).floor();
                let (fine, coarse) = (units - code, units - (top * 16.0 + 7.5));
                fine_squares += fine * fine;
                coarse_squares += coarse * coarse;
                highs = highs * 16.0 + top;
                lows = lows * 16.0 + (code - top * 16.0);
            }
            *high = highs.to_int::<fearless_simd::i32x16<_>>().to_array().map(|word| word as u16);
            *low = lows.to_int::<fearless_simd::i32x16<_>>().to_array().map(|word| word as u16);
        }
        // A little more, for the rounding of these sums.
        let [coarse_error, fine_error] =
            [coarse_squares.reduce_sum(), fine_squares.reduce_sum()].map(|sum| 1.001 * step * sum.sqrt());
        Scale { along: 0.0, step, coarse_error, fine_error }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Vectors of one length that may share a direction, differ hugely in norm, or have one spike.
    fn vectors() -> impl Strategy<Value = Vec<Vec<f32>>> {
        (1..200usize, prop::sample::select(vec![0.0, 3.0])).prop_flat_map(|(len, shared)| {
            let values = prop::collection::vec(-1f32..1.0, len);
            let size = prop::sample::select(vec![1e-30, 1.0, 1e30]);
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
        fn the_bounds_hold_the_true_cosine(vectors in vectors(), sampled in 0..3usize) {
            let mut codes = Codes::new(vectors[0].len(), &vectors[..sampled].concat());
            (0..).zip(&vectors).for_each(|(row, vector)| codes.set(row, vector).unwrap());
            let (query, places) = (Direction::of(&vectors[1]), Vec::from_iter(0..vectors.len() as u32));
            let probe = codes.probe(&query);
            let [mut coarse, mut lower, mut upper] = [(); 3].map(|()| vec![0.0; vectors.len()]);
            codes.coarse(&probe, 0, &places, &mut coarse);
            codes.fine(&probe, 0, &places, [&mut lower, &mut upper]);
            for (row, vector) in vectors.iter().enumerate() {
                let cosine = query.cosine(&Direction::of(vector)) as f32;
                prop_assert!(lower[row] <= cosine && cosine <= upper[row].min(coarse[row]));
                prop_assert!(upper[row] - lower[row] < 0.14, "the fine bounds are of use");
            }
        }
    }
}
