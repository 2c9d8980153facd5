//! How a cosine and a BM25 become one relevance. It never falls as either of them rises.

use super::vectors::{Direction, VectorSum};

/// The usual cosine is taken as if the tenant had this many more vectors, at a cosine of 0. So the few
/// drawers of a new tenant are not measured against themselves.
const PRIOR_VECTORS: f64 = 8.0;
/// Among near copies, a higher usual cosine would blow tiny differences up.
const HIGHEST_USUAL_COSINE: f64 = 0.9;

/// Turns a cosine into a *meaning*: how far it is above the query's usual cosine, on the way to 1.
/// Some models put every cosine between 0.7 and 0.9, where words and age would drown it.
#[derive(Clone, Copy)]
pub struct Meaning {
    usual_cosine: f32,
    scale: f32,
}

impl Meaning {
    /// `sum` is that of all the vectors in the query's groups.
    pub fn new(query: Option<&Direction>, sum: &VectorSum) -> Self {
        let total = query.map_or(0.0, |query| sum.total_cosine(query));
        let usual = (total / (sum.count as f64 + PRIOR_VECTORS)).min(HIGHEST_USUAL_COSINE);
        Self { usual_cosine: usual as f32, scale: (1.0 - usual).recip() as f32 }
    }

    #[inline(always)]
    pub fn of(self, cosine: f32) -> f32 {
        (cosine - self.usual_cosine) * self.scale
    }
}

#[derive(Clone, Copy)]
pub struct Mix {
    pub meaning: Meaning,
    /// The words' share: 0 for a query with no text, and 1 for one with no vector.
    pub keyword_share: f32,
}

impl Mix {
    /// A cosine of NaN stands for a drawer that has no vector. If that drawer has none of the query's
    /// words either, its relevance is NaN, which leaves it out.
    #[inline(always)]
    pub fn relevance(self, cosine: f32, keywords: f32) -> f32 {
        let meaning = self.meaning.of(cosine);
        let meaning = if cosine.is_nan() & (keywords > 0.0) { 0.0 } else { meaning };
        (1.0 - self.keyword_share) * meaning + self.keyword_share * keywords
    }
}
