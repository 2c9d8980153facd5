//! Maximal marginal relevance (Carbonell and Goldstein, 1998).

use super::sequences::NameHash;
use super::vectors::Direction;
use crate::error::Error;
use crate::memory;

/// How many of the best to choose `k` from.
pub(super) fn pool_size(k: usize) -> usize {
    k.saturating_mul(10).max(100)
}

/// A drawer in the pool.
pub(super) struct Contender {
    pub score: f32,
    /// Empty if it has none.
    pub vector: Vec<f32>,
    pub content: Option<NameHash>,
}

/// The places of `k` of a pool, which is best first, in the order taken. `check_stop` is called with
/// the number of cosines taken so far, and may stop the work.
pub(super) fn choose<E: From<Error>>(
    pool: &[Contender],
    k: usize,
    diversity: f64,
    check_stop: impl Fn(usize) -> Result<(), E>,
) -> Result<Vec<usize>, E> {
    let directions = memory::collect(pool.iter().map(|drawer| Direction::of(&drawer.vector)))?;
    let cosine = |a: usize, b: usize| {
        if pool[a].content.is_some() && pool[a].content == pool[b].content {
            1.0
        } else if pool[a].vector.is_empty() || pool[b].vector.is_empty() {
            0.0
        } else {
            directions[a].cosine(&directions[b])
        }
    };
    // Each place that is left, with its greatest cosine to a drawer that has been taken.
    let mut left = memory::collect((0..pool.len()).map(|place| (place, f64::NEG_INFINITY)))?;
    let mut taken = memory::with_capacity(k.min(pool.len()))?;
    let mut next = 0;
    while taken.len() < k && !left.is_empty() {
        let (last, _) = left.remove(next);
        taken.push(last);
        check_stop(taken.len() * pool.len())?;
        let mut highest = f64::NEG_INFINITY;
        for (at, (place, nearest)) in left.iter_mut().enumerate() {
            *nearest = nearest.max(cosine(*place, last));
            let marginal = (1.0 - diversity) * f64::from(pool[*place].score) - diversity * *nearest;
            if marginal > highest {
                highest = marginal;
                next = at;
            }
        }
    }
    Ok(taken)
}
