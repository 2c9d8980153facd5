//! The two steps of BM25 (Robertson and Zaragoza, 2009) that concern one drawer and one term.

use super::postings::Postings;

const K1: f32 = 1.2;
const B: f32 = 0.75;

/// One of a query's terms, in one tenant.
#[derive(Clone, Copy)]
pub struct WeightedTerm<'a> {
    pub postings: &'a Postings,
    pub idf: f32,
}

/// Says how much longer than usual a drawer is, which its counts of terms are divided by.
#[derive(Clone, Copy)]
pub struct LengthNorm {
    per_term: f32,
}

impl LengthNorm {
    pub fn new(mean_length: f64) -> Self {
        Self { per_term: B / mean_length as f32 }
    }

    #[inline(always)]
    pub fn of(self, length: u32) -> f32 {
        (1.0 - B) + self.per_term * length as f32
    }

    /// The frequency that one use of a term has in a drawer of this length.
    #[inline(always)]
    pub fn unit_frequency(self, length: u32) -> f32 {
        self.of(length).recip()
    }
}

/// What a term adds to the BM25 of a drawer whose frequency of it is `count / norm`.
#[inline(always)]
pub fn saturated(idf: f32, count: f32, norm: f32) -> f32 {
    idf * (K1 + 1.0) * count / (count + K1 * norm)
}
