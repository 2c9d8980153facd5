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

/// Sorts entries that arrive in order of their low halves, by dealing them out digit by digit.
pub(super) fn sort_by_high_half(entries: &mut [u64]) {
    const DIGIT: u32 = 11;
    if entries.len() < 1 << DIGIT {
        return entries.sort_unstable();
    }
    if entries.is_sorted() {
        return;
    }
    let least = entries.iter().min().map_or(0, |least| least >> 32);
    let most = entries.iter().max().map_or(0, |most| most >> 32);
    for shift in (0..=(most - least).max(1).ilog2()).step_by(DIGIT as usize) {
        let digit = |entry: u64| (((entry >> 32) - least) >> shift) as usize % (1 << DIGIT);
        let (dealt, _) = deal(entries.iter().map(|&entry| (digit(entry), entry)));
        entries.copy_from_slice(&dealt);
    }
}

#[test]
fn dealing_by_digits_sorts_any_spread_of_high_halves() {
    for bits in 0..=32 {
        let high = |low: u64| !low.wrapping_mul(0x9e37_79b9_7f4a_7c15).unbounded_shr(64 - bits);
        let mut entries: Vec<_> = (0..5000).map(|low| high(low) << 32 | low).collect();
        let mut expected = entries.clone();
        expected.sort_unstable();
        sort_by_high_half(&mut entries);
        assert_eq!(entries, expected);
    }
}
