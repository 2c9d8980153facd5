//! The one driver: cuts rows into blocks and shares them between threads.

use std::ops::Range;
use std::sync::Mutex;

use super::threads::{self, claim};
use super::top_k::Collector;
use crate::error::Result;
use crate::input::{BLOCK, blocks};

/// The rows that a thread claims at a time: about a 64th. Memory streams in faster along
/// long stretches, and short ones share the work out more evenly.
fn stretch(len: usize) -> usize {
    (len / 64).next_multiple_of(BLOCK).clamp(16 * BLOCK, 1024 * BLOCK)
}

/// [`fill`] shares rows out in multiples of this, so blocks of this size start at its multiples.
pub(crate) const PIECE: usize = 4 * BLOCK;

/// Calls `write` on every `block` rows of `out`, with those rows and the thread's own scratch space.
#[inline]
pub(crate) fn fill<T: Send, Scratch: Default>(
    out: &mut [T],
    block: usize,
    write: impl Fn(&mut Scratch, Range<usize>, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    let len = out.len();
    if len <= block {
        return if len == 0 { Ok(()) } else { write(&mut Scratch::default(), 0..len, out) };
    }
    let queue = Mutex::new(Stretches { start: 0, rest: out, threads: threads::worth(len) });
    let outcomes = threads::share(len, || {
        let mut scratch = Scratch::default();
        while let Some((start, out)) = claim(&queue) {
            for (start, out) in (start..).step_by(block).zip(out.chunks_mut(block)) {
                write(&mut scratch, start..start + out.len(), out)?;
            }
        }
        Ok(())
    });
    outcomes.into_iter().collect()
}

/// Ever shorter stretches of an array (guided self-scheduling). The long ones keep two threads from
/// faulting in the same huge page of a new array, and the short ones let them finish together.
struct Stretches<'a, T> {
    start: usize,
    rest: &'a mut [T],
    threads: usize,
}

impl<'a, T> Iterator for Stretches<'a, T> {
    type Item = (usize, &'a mut [T]);

    fn next(&mut self) -> Option<Self::Item> {
        let share = (self.rest.len() / (2 * self.threads - 1)).next_multiple_of(PIECE);
        let len = share.clamp(PIECE, 2048 * BLOCK).min(self.rest.len());
        let stretch = self.rest.split_off_mut(..len).filter(|_| len > 0)?;
        self.start += len;
        Some((self.start - len, stretch))
    }
}

/// Calls `visit` on every block of `len` rows, and returns the state that each thread built up.
/// A row takes `cost` times as long as in a plain scan.
///
/// Tables are usually in time order, so a top-k from the front would beat its threshold again and
/// again. Stretches are therefore visited in a scattered order, the last first.
pub(crate) fn visit<State: Send>(
    len: usize,
    cost: usize,
    start: impl Fn() -> State + Sync,
    visit: impl Fn(&mut State, Range<usize>) -> Result<()> + Sync,
) -> Result<Vec<State>> {
    let stretch = (stretch(len * cost) / cost).next_multiple_of(BLOCK);
    let queue = Mutex::new(scattered(len.div_ceil(stretch)).map(|place| place * stretch));
    let states = threads::share(len * cost, || {
        let mut state = start();
        while let Some(start) = claim(&queue) {
            blocks(start..len.min(start + stretch)).try_for_each(|rows| visit(&mut state, rows))?;
        }
        Ok(state)
    });
    states.into_iter().collect()
}

/// What a thread of a top-k is to do next.
pub(crate) enum Task {
    Block(Range<usize>),
    /// Score the rows that it has put off from earlier blocks.
    Finish,
}

/// Calls `offer` on every block of `len` rows, so that `collector` ends up with the best of them.
pub(crate) fn collect<Scratch: Default + Send>(
    len: usize,
    collector: &mut Collector,
    offer: impl Fn(&mut Scratch, Task, &mut Collector) -> Result<()> + Sync,
) -> Result<()> {
    let offer = |scratch: &mut Scratch, task: Task, collector: &mut Collector| {
        collector.reserve(len.min(BLOCK))?;
        offer(scratch, task, collector)
    };
    // The last rows set the first threshold.
    let rest = len.saturating_sub(1) / BLOCK * BLOCK;
    let mut scratch = Scratch::default();
    if len > 0 {
        offer(&mut scratch, Task::Block(rest..len), collector)?;
    }
    // Only rows of a whole block are ever put off.
    if len >= BLOCK {
        offer(&mut scratch, Task::Finish, collector)?;
    }
    if rest == 0 {
        return Ok(());
    }
    collector.truncate_if_cheap(len);
    if rest <= stretch(rest) {
        for start in (0..rest).step_by(BLOCK).rev() {
            offer(&mut scratch, Task::Block(start..start + BLOCK), collector)?;
        }
        return offer(&mut scratch, Task::Finish, collector);
    }
    let start = || (Scratch::default(), collector.fork());
    let found = visit(rest, 1, start, |(scratch, collector), rows| {
        offer(scratch, Task::Block(rows), collector)
    })?;
    for (mut scratch, other) in found {
        collector.merge(other)?;
        offer(&mut scratch, Task::Finish, collector)?;
    }
    Ok(())
}

/// Each of `0..count` once: the last first, then ever finer steps across the whole range.
pub(crate) fn scattered(count: usize) -> impl Iterator<Item = usize> {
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
