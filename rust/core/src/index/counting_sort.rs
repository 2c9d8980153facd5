//! A counting sort, for turning a pass of random memory accesses into local ones.

/// The items in order of their bucket and then of arrival, and where each bucket ends.
/// Buckets are small numbers, and `items` must give the same both times it is read.
#[inline]
pub(super) fn counting_sort<T: Copy + Default>(
    items: impl Iterator<Item = (usize, T)> + Clone,
) -> (Vec<T>, Vec<usize>) {
    let mut next = Vec::new();
    items.clone().for_each(|(bucket, _)| {
        if bucket >= next.len() {
            next.resize(bucket + 1, 0);
        }
        next[bucket] += 1;
    });
    let total = next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut sorted = vec![T::default(); total];
    items.for_each(|(bucket, item)| {
        sorted[next[bucket]] = item;
        next[bucket] += 1;
    });
    (sorted, next)
}

/// Sorts entries that arrive in order of their low halves, with a least-significant-digit radix sort.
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
        let (sorted, _) = counting_sort(entries.iter().map(|&entry| (digit(entry), entry)));
        entries.copy_from_slice(&sorted);
    }
}

#[test]
fn the_radix_sort_sorts_any_spread_of_high_halves() {
    for bits in 0..=32 {
        let high = |low: u64| !low.wrapping_mul(0x9e37_79b9_7f4a_7c15).unbounded_shr(64 - bits);
        let mut entries: Vec<_> = (0..5000).map(|low| high(low) << 32 | low).collect();
        let mut expected = entries.clone();
        expected.sort_unstable();
        sort_by_high_half(&mut entries);
        assert_eq!(entries, expected);
    }
}
