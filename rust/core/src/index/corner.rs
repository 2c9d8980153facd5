//! The bound that prunes the search, and the order that keeps it tight.
//!
//! A score never falls when importance, recall hits, half-life or recency rise. So an imaginary
//! drawer with the best of each, the *corner* of a set, outranks the whole set at every instant.
//! This is the top corner of a bounding box, as in ranked search over R-trees. It is scored by the
//! scan's own formula, which is monotone to the last bit, so the bound needs no margin and never goes stale.

use crate::formulas::Formula;
use crate::formulas::blend::Effective;
use crate::formulas::decay::{Boost, Decay, DrawerImportance};
use crate::input::time::{self, CALENDAR};
use crate::scan::{Candidate, evaluate};
use crate::simd::LANES;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Corner {
    pub importance: f32,
    pub count: u32,
    pub half_life: f32,
    /// The instant that age counts from.
    pub origin: i64,
    /// `i64::MAX` for never.
    pub expires_at: i64,
    /// The earliest row, as that is the last tie-break.
    pub row: u32,
    /// The range of creation times, as [`coarse_time`]s, for filters.
    pub first_created: u32,
    pub last_created: u32,
}

/// Where a drawer sits in the tree: among drawers that score alike, and there by time.
///
/// Any order would give exact answers. This one makes a leaf's corner close to its best drawer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SortKey {
    pub bucket: u32,
    pub coarse_time: u32,
    pub row: u32,
}

impl Corner {
    /// The corner of no drawers. It has always expired.
    pub const EMPTY: Self = Self {
        importance: 0.0,
        count: 0,
        half_life: 0.0,
        origin: *CALENDAR.start(),
        expires_at: i64::MIN,
        row: u32::MAX,
        first_created: u32::MAX,
        last_created: 0,
    };

    #[inline]
    pub fn join(self, other: Self) -> Self {
        Self {
            importance: self.importance.max(other.importance),
            count: self.count.max(other.count),
            half_life: self.half_life.max(other.half_life),
            origin: self.origin.max(other.origin),
            expires_at: self.expires_at.max(other.expires_at),
            row: self.row.min(other.row),
            first_created: self.first_created.min(other.first_created),
            last_created: self.last_created.max(other.last_created),
        }
    }

    /// What is sure to be left of this corner once `gone` leaves its set: the fields that `gone` did
    /// not reach. The others are those of [`EMPTY`](Self::EMPTY).
    #[inline]
    pub fn without(self, gone: Self) -> Self {
        macro_rules! fields {
            ($($field:ident),*) => {
                Self { $($field: if self.$field == gone.$field { Self::EMPTY.$field } else { self.$field }),* }
            };
        }
        fields!(importance, count, half_life, origin, expires_at, row, first_created, last_created)
    }

    /// The sort key of the one drawer that this is the corner of.
    #[inline]
    pub fn sort_key(&self, decay: Decay) -> SortKey {
        // The leading bits of a float are a logarithmic scale.
        let half_life = self.half_life.to_bits() >> 21;
        let boost = (Boost(decay).unchecked([self.count.into()]) as f32).abs().to_bits() >> 20;
        let expires = u32::from(self.expires_at != i64::MAX);
        let band = (self.importance * 64.0) as u32;
        SortKey {
            bucket: half_life << 19 | expires << 18 | boost << 7 | band,
            coarse_time: coarse_time(self.origin),
            row: self.row,
        }
    }
}

/// An instant in steps of about two minutes, which fit the whole calendar into 32 bits.
#[inline]
pub(super) fn coarse_time(at: i64) -> u32 {
    ((at.clamp(*CALENDAR.start(), *CALENDAR.end()) - CALENDAR.start()) >> 27) as u32
}

/// For each of up to [`LANES`] corners, a candidate that no drawer under it can beat at `now`,
/// among those whose age counts from no later than `latest_origin`.
pub(super) fn bounds<'a>(
    corners: impl Iterator<Item = &'a Corner>,
    decay: Decay,
    now: i64,
    latest_origin: i64,
) -> [Candidate; LANES] {
    let mut lanes = [&Corner::EMPTY; LANES];
    lanes.iter_mut().zip(corners).for_each(|(lane, corner)| *lane = corner);
    let (mut age, mut unclamped, mut score) = ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
    let origin = lanes.map(|corner| corner.origin.min(latest_origin));
    time::ages(now, &origin, &mut age);
    let importance = lanes.map(|corner| corner.importance);
    let count = lanes.map(|corner| corner.count as f32);
    let half_life = lanes.map(|corner| corner.half_life);
    evaluate(&DrawerImportance(decay), [&importance, &age, &count, &half_life], &mut unclamped);
    evaluate(&Effective(decay), [&unclamped], &mut score);
    std::array::from_fn(|i| {
        Candidate::new(score[i], unclamped[i], origin[i], lanes[i].row as usize)
    })
}
