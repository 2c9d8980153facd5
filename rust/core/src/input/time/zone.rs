//! Wall-clock times as instants, by rules that the caller supplies. Everything is in microseconds.

use std::sync::{PoisonError, RwLock};

use hashbrown::HashMap;

use super::CALENDAR;
use crate::input::Result;

/// Offsets are learnt for 51 days at a time, by asking every 19 hours. No zone changes its clocks
/// and changes them back between two such probes.
const SPAN_BITS: u32 = 42;
const PROBE: i64 = 8i64.pow(12);
/// Up to this many times, it is quicker to ask about each than to learn their spans.
const FEW_TIMES: usize = 1000;

type OffsetsAt = Box<dyn Fn(&[i64]) -> Result<Vec<i64>> + Send + Sync>;

/// From `wall` on, clocks are `offset` ahead of UTC.
struct Transition {
    wall: i64,
    offset: i64,
}

pub struct Zone(Rules);

enum Rules {
    Fixed(i64),
    Changing(OffsetsAt, RwLock<Learnt>),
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

    /// `offsets_at` gives the offset of each wall-clock time. It may be slow, and is called on any
    /// thread, with no lock held.
    pub fn changing(
        offsets_at: impl Fn(&[i64]) -> Result<Vec<i64>> + Send + Sync + 'static,
    ) -> Self {
        Self(Rules::Changing(Box::new(offsets_at), RwLock::default()))
    }

    /// The most that it puts an instant after its wall-clock time.
    pub(super) fn greatest_lag(&self) -> i64 {
        if let Rules::Fixed(offset) = self.0 { -offset } else { super::MICROS_PER_DAY }
    }

    /// Turns wall-clock times into instants. Those outside the calendar are left alone.
    pub(super) fn to_utc(&self, walls: &mut [i64]) -> Result<()> {
        let walls = walls.iter_mut().filter(|wall| CALENDAR.contains(wall));
        let (offsets_at, learnt) = match &self.0 {
            Rules::Fixed(offset) => {
                walls.for_each(|wall| *wall -= offset);
                return Ok(());
            }
            Rules::Changing(offsets_at, learnt) => (offsets_at, learnt),
        };
        let read = || learnt.read().unwrap_or_else(PoisonError::into_inner);
        let write = || learnt.write().unwrap_or_else(PoisonError::into_inner);
        let mut unknown = read().convert(walls);
        if !unknown.is_empty() && read().asked + unknown.len() <= FEW_TIMES {
            write().asked += unknown.len();
            let offsets = offsets_at(&Vec::from_iter(unknown.iter().map(|wall| **wall)))?;
            unknown.drain(..).zip(offsets).for_each(|(wall, offset)| *wall -= offset);
        }
        for span in unknown.iter().map(|wall| **wall >> SPAN_BITS) {
            if !read().spans.contains_key(&span) {
                let transitions = learn(span, offsets_at)?;
                write().spans.insert(span, transitions);
            }
        }
        read().convert(unknown.into_iter());
        Ok(())
    }
}

impl Learnt {
    /// Converts the times whose spans are known, and returns the rest.
    fn convert<'w>(&self, walls: impl Iterator<Item = &'w mut i64>) -> Vec<&'w mut i64> {
        let convert = |wall: &'w mut i64| {
            let Some(span) = self.spans.get(&(*wall >> SPAN_BITS)) else { return Some(wall) };
            *wall -= span[span.partition_point(|change| change.wall <= *wall) - 1].offset;
            None
        };
        walls.filter_map(convert).collect()
    }
}

/// A span's transitions.
fn learn(span: i64, offsets_at: &OffsetsAt) -> Result<Vec<Transition>> {
    let first = (span << SPAN_BITS).max(*CALENDAR.start());
    let last = (((span + 1) << SPAN_BITS) - 1).min(*CALENDAR.end());
    let mut transitions = vec![Transition { wall: first, offset: offsets_at(&[first])?[0] }];
    find_transitions(first, last, PROBE, offsets_at, &mut transitions).map(|()| transitions)
}

/// Probes from `first` to `last`, and again in finer steps wherever the offset has changed.
fn find_transitions(
    first: i64,
    last: i64,
    step: i64,
    offsets_at: &OffsetsAt,
    found: &mut Vec<Transition>,
) -> Result<()> {
    let probes = Vec::from_iter((first..last).step_by(step as usize).chain([last]));
    for (pair, offset) in probes.windows(2).zip(offsets_at(&probes[1..])?) {
        match found.last() {
            Some(known) if known.offset == offset => {}
            _ if step == 1 => found.push(Transition { wall: pair[1], offset }),
            _ => find_transitions(pair[0], pair[1], step / 8, offsets_at, found)?,
        }
    }
    Ok(())
}
