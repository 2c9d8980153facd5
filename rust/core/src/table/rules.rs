//! What each field of a drawer does to its score. `rank`, the index and `Drawer` all ask here.

use super::{DecaySettings, DomainTable};
use crate::error::Result;
use crate::formulas::curve::Curve;
use crate::formulas::decay::Decay;
use crate::input::time::NO_TIME;
use crate::input::{Input, Rule};

pub const PINNED: Input = Input::new("pinned", Rule::Flag);

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgeFrom {
    CreatedAt,
    LastAccessedAt,
}

impl AgeFrom {
    /// The instant that age counts from. An access after the `horizon` has not happened.
    #[inline(always)]
    pub fn origin(self, created_at: i64, last_accessed_at: i64, horizon: i64) -> i64 {
        let accessed = (last_accessed_at != NO_TIME) & (last_accessed_at <= horizon);
        if (self == Self::LastAccessedAt) & accessed { last_accessed_at } else { created_at }
    }
}

/// A decay config, with the parts that apply only to drawers.
#[derive(Clone, Debug)]
pub struct DrawerRules {
    /// What the rest was made from.
    pub settings: DecaySettings,
    pub decay: Decay,
    pub age_from: AgeFrom,
    pub(crate) half_lives: DomainTable,
    /// Of any drawer that is not pinned.
    pub(super) longest_half_life: f64,
}

impl DrawerRules {
    pub fn new(settings: DecaySettings) -> Result<Self> {
        let decay = Decay {
            curve: Curve::named(&settings.curve, settings.exponent)?,
            half_life_days: settings.half_life_days.0,
            grace_days: settings.grace_days,
            floor: settings.floor,
            access_boost: settings.access_boost,
            access_boost_cap: settings.access_boost_cap,
        };
        let domains = settings.domain_half_lives.iter().flatten();
        let longest_half_life =
            domains.clone().map(|(_, days)| days.0).fold(decay.half_life_days, f64::max);
        let half_lives = DomainTable::new(domains.map(|(domain, days)| (domain.clone(), days.0)));
        Ok(Self { decay, age_from: settings.age_from, half_lives, longest_half_life, settings })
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
pub fn is_expired(expires_at: i64, now: i64) -> bool {
    (expires_at != NO_TIME) & (expires_at < now)
}

/// The last access after one more at `at`. A late one never moves it back.
#[inline]
pub fn accessed(last_accessed_at: i64, at: i64) -> i64 {
    let at = crate::input::time::TimeField::LastAccessedAt.kept(at).unwrap_or(NO_TIME);
    last_accessed_at.max(at)
}
