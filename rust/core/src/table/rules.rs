//! What each field of a drawer does to its score. `rank`, the index and `Drawer` all ask here.

use super::DomainTable;
use crate::formulas::decay::Decay;
use crate::input::time::NO_TIME;
use crate::input::{Input, Rule};

pub const PINNED: Input = Input::new("pinned", Rule::Flag);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgeFrom {
    CreatedAt,
    LastAccessedAt,
}

impl AgeFrom {
    /// The instant that age counts from.
    #[inline(always)]
    pub fn origin(self, created_at: i64, last_accessed_at: i64) -> i64 {
        let accessed = (self == Self::LastAccessedAt) & (last_accessed_at != NO_TIME);
        if accessed { last_accessed_at } else { created_at }
    }
}

/// A decay config, with the parts that apply only to drawers.
#[derive(Clone, Debug)]
pub struct DrawerRules {
    pub decay: Decay,
    pub age_from: AgeFrom,
    pub(super) half_lives: DomainTable,
    /// Of any drawer that is not pinned.
    pub(super) longest_half_life: f64,
}

impl DrawerRules {
    pub fn new(decay: Decay, age_from: AgeFrom, half_lives: Vec<(String, f64)>) -> Self {
        let longest_half_life =
            half_lives.iter().map(|(_, days)| *days).fold(decay.half_life_days, f64::max);
        Self { decay, age_from, half_lives: DomainTable::new(half_lives), longest_half_life }
    }

    /// The half-life of a domain, as UTF-8.
    #[inline]
    pub fn half_life(&self, domain: Option<&[u8]>) -> f64 {
        domain.and_then(|domain| self.half_lives.get(domain)).unwrap_or(self.decay.half_life_days)
    }

    pub fn has_domains(&self) -> bool {
        !self.half_lives.is_empty()
    }
}

/// A pinned drawer never fades.
#[inline(always)]
pub fn pinned_half_life<T: From<f32>>(days: T, pinned: bool) -> T {
    if pinned { f32::INFINITY.into() } else { days }
}

#[inline(always)]
pub(crate) fn is_expired(expires_at: i64, now: i64) -> bool {
    (expires_at != NO_TIME) & (expires_at < now)
}

/// The last access after one more at `at`. A late one never moves it back.
#[inline]
pub fn accessed(last_accessed_at: i64, at: i64) -> i64 {
    let at = crate::input::time::TimeField::LastAccessedAt.settle(at).unwrap_or(NO_TIME);
    last_accessed_at.max(at)
}
