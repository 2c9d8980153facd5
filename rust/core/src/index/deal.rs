//! A counting sort, for turning a pass of random memory accesses into local ones.

/// The items in order of their pile and then of arrival, and where each pile ends.
/// Piles are small numbers, and `items` must give the same both times it is read.
#[inline]
pub(super) fn deal<T: Copy + Default>(
    items: impl Iterator<Item = (usize, T)> + Clone,
) -> (Vec<T>, Vec<usize>) {
    let mut next = Vec::new();
    items.clone().for_each(|(pile, _)| {
        if pile >= next.len() {
            next.resize(pile + 1, 0);
        }
        next[pile] += 1;
    });
    let total = next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut dealt = vec![T::default(); total];
    items.for_each(|(pile, item)| {
        dealt[next[pile]] = item;
        next[pile] += 1;
    });
    (dealt, next)
}
