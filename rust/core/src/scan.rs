//! The one driver: cuts rows into blocks and shares them between threads.

use std::ops::Range;
use std::sync::Mutex;

use crate::collector::{Candidate, Collector};
use crate::column::BLOCK;
use crate::input::Result;
use crate::threads::{self, claim};

/// The rows that a thread claims at a time: about one of `parts`. Memory streams in faster along
/// long stretches, and short ones share the work out more evenly.
fn stretch(len: usize, parts: usize) -> usize {
    (len / parts).next_multiple_of(BLOCK).clamp(16 * BLOCK, 1024 * BLOCK)
}

pub(crate) fn blocks(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(BLOCK).map(move |start| start..rows.end.min(start + BLOCK))
}

/// Calls `write` on every block of `out`, with its rows and scratch space of the thread's own.
pub(crate) fn fill<T: Send, Scratch: Default>(
    out: &mut [T],
    write: impl Fn(&mut Scratch, Range<usize>, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    let len = out.len();
    // Long stretches keep two threads from faulting in the same huge page of a new array.
    let stretch = stretch(len, 16);
    let queue = Mutex::new(out.chunks_mut(stretch).zip((0..).step_by(stretch)));
    let outcomes = threads::share(len, || {
        let mut scratch = Scratch::default();
        while let Some((out, start)) = claim(&queue) {
            for (rows, out) in blocks(start..start + out.len()).zip(out.chunks_mut(BLOCK)) {
                write(&mut scratch, rows, out)?;
            }
        }
        Ok(())
    });
    outcomes.into_iter().collect()
}

/// Calls `offer` on every block of `len` rows, and returns the winners.
///
/// Tables are usually in time order, so a scan from the front would beat its bar again and again.
/// The last block sets the first bar, and the rest is visited in a scattered order.
pub(crate) fn best<Scratch: Default>(
    len: usize,
    mut collector: Collector,
    offer: impl Fn(&mut Scratch, Range<usize>, &mut Collector) -> Result<()> + Sync,
) -> Result<Vec<Candidate>> {
    let rest = len.saturating_sub(1) / BLOCK * BLOCK;
    offer(&mut Scratch::default(), rest..len, &mut collector)?;
    if rest > 0 {
        collector.cut();
        let stretch = stretch(len, 64);
        let queue = Mutex::new(scattered(rest.div_ceil(stretch)).map(|place| place * stretch));
        let found = threads::share(len, || {
            let (mut scratch, mut collector) = (Scratch::default(), collector.fork());
            while let Some(start) = claim(&queue) {
                for rows in blocks(start..rest.min(start + stretch)) {
                    offer(&mut scratch, rows, &mut collector)?;
                }
            }
            collector.cut();
            Ok(collector)
        });
        for other in found {
            collector.merge(other?);
        }
    }
    Ok(collector.finish())
}

/// Each of `0..count` once: the last first, then ever finer steps across the whole range.
fn scattered(count: usize) -> impl Iterator<Item = usize> {
    let span = count.next_power_of_two();
    (0..span)
        .map(move |step| step.reverse_bits().unbounded_shr(usize::BITS - span.ilog2()))
        .filter(move |&back| back < count)
        .map(move |back| count - 1 - back)
}

#[test]
fn scattered_visits_everything_once() {
    for count in 0..70 {
        let mut visited: Vec<_> = scattered(count).collect();
        visited.sort_unstable();
        assert_eq!(visited, Vec::from_iter(0..count));
    }
}
