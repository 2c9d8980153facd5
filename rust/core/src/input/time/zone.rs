//! Wall-clock times as instants, by rules that the caller supplies. Everything is in microseconds.

use std::sync::{PoisonError, RwLock};

use hashbrown::HashMap;

use super::CALENDAR;
use crate::input::Result;

/// Offsets are learnt for 51 days at a time, by asking every 19 hours. No zone changes its clocks
/// and changes them back between two such probes.
const SPAN_BITS: u32 = 42;
const PROBE: i64 = 1 << 36;
/// Up to this many times, it is quicker to ask about each than to learn their spans.
const FEW_TIMES: usize = 1000;

type OffsetAt = Box<dyn Fn(i64) -> Result<i64> + Send + Sync>;

/// From `wall` on, clocks are `offset` ahead of UTC.
struct Transition {
    wall: i64,
    offset: i64,
}

pub struct Zone(Rules);

enum Rules {
    Fixed(i64),
    Changing(OffsetAt, RwLock<Learnt>),
}

#[derive(Default)]
struct Learnt {
    asked: usize,
    spans: HashMap<i64, Vec<Transition>>,
}

impl Zone {
    pub fn fixed(offset: i64) -> Self {
        Self(Rules::Fixed(offset))
    }

    /// `offset_at` gives the offset of a wall-clock time. It may be slow, and is called on any
    /// thread, with no lock held.
    pub fn changing(offset_at: impl Fn(i64) -> Result<i64> + Send + Sync + 'static) -> Self {
        Self(Rules::Changing(Box::new(offset_at), RwLock::default()))
    }

    /// The most that it puts an instant after its wall-clock time.
    pub(super) fn greatest_lag(&self) -> i64 {
        if let Rules::Fixed(offset) = self.0 { -offset } else { super::MICROS_PER_DAY }
    }

    /// Turns wall-clock times into instants. Those outside the calendar are left alone.
    pub(super) fn to_utc(&self, walls: &mut [i64]) -> Result<()> {
        let mut walls = walls.iter_mut().filter(|wall| CALENDAR.contains(wall)).peekable();
        let (offset_at, learnt) = match &self.0 {
            Rules::Fixed(offset) => {
                walls.for_each(|wall| *wall -= offset);
                return Ok(());
            }
            Rules::Changing(offset_at, learnt) => (offset_at, learnt),
        };
        let write = || learnt.write().unwrap_or_else(PoisonError::into_inner);
        loop {
            let known = learnt.read().unwrap_or_else(PoisonError::into_inner);
            while let Some(span) =
                walls.peek().and_then(|wall| known.spans.get(&(**wall >> SPAN_BITS)))
                && let Some(wall) = walls.next()
            {
                *wall -= span[span.partition_point(|change| change.wall <= *wall) - 1].offset;
            }
            let asked = known.asked;
            drop(known);
            let Some(wall) = walls.next() else { return Ok(()) };
            if asked < FEW_TIMES {
                write().asked += 1;
            } else {
                let transitions = learn(*wall >> SPAN_BITS, offset_at)?;
                write().spans.insert(*wall >> SPAN_BITS, transitions);
            }
            *wall -= offset_at(*wall)?;
        }
    }
}

/// A span's transitions, each found by bisection.
fn learn(span: i64, offset_at: &OffsetAt) -> Result<Vec<Transition>> {
    let mut wall = (span << SPAN_BITS).max(*CALENDAR.start());
    let last = (((span + 1) << SPAN_BITS) - 1).min(*CALENDAR.end());
    let mut offset = offset_at(wall)?;
    let mut transitions = vec![Transition { wall, offset }];
    while wall < last {
        let mut next = last.min(wall + PROBE);
        if offset_at(next)? != offset {
            while next - wall > 1 {
                let middle = wall.midpoint(next);
                *(if offset_at(middle)? == offset { &mut wall } else { &mut next }) = middle;
            }
            offset = offset_at(next)?;
            transitions.push(Transition { wall: next, offset });
        }
        wall = next;
    }
    Ok(transitions)
}
