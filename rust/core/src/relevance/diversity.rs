//! Maximal marginal relevance (Carbonell and Goldstein, 1998).

use super::cosine::Direction;

/// How many of the best to choose `k` from.
pub(super) fn pool_size(k: usize) -> usize {
    k.saturating_mul(10).max(100)
}

/// The places of `k` of a pool, which is best first, in the order taken. An empty vector stands for
/// none. `go_on` is called with the number of cosines taken so far, and may stop the work.
pub(super) fn choose<E>(
    scores: &[f32],
    vectors: &[Vec<f32>],
    k: usize,
    diversity: f64,
    go_on: impl Fn(usize) -> Result<(), E>,
) -> Result<Vec<usize>, E> {
    let directions = Vec::from_iter(vectors.iter().map(|vector| Direction::of(vector)));
    let cosine = |a: &Direction, b: &Direction| match a.values.is_empty() || b.values.is_empty() {
        true => 0.0,
        false => a.cosine(b),
    };
    // Each with its greatest cosine to one that is taken.
    let mut left = Vec::from_iter((0..scores.len()).map(|place| (place, f64::NEG_INFINITY)));
    let (mut taken, mut next) = (Vec::new(), 0);
    while taken.len() < k && !left.is_empty() {
        let (last, _) = left.remove(next);
        taken.push(last);
        go_on(taken.len() * scores.len())?;
        let mut highest = f64::NEG_INFINITY;
        for (at, (place, nearest)) in left.iter_mut().enumerate() {
            *nearest = nearest.max(cosine(&directions[*place], &directions[last]));
            let marginal = (1.0 - diversity) * f64::from(scores[*place]) - diversity * *nearest;
            if marginal > highest {
                highest = marginal;
                next = at;
            }
        }
    }
    Ok(taken)
}
