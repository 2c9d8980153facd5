//! The drawers and the config that scores them, seen as a table or as corners of the tree.

use std::collections::HashMap;

use super::columns::{Columns, Row};
use super::corner::Corner;
use super::keys::{Key, KeySet};
use crate::column::Column;
use crate::formulas::decay::Decay;
use crate::table::{Table, last_used};
use crate::time::{Instants, NO_TIME, Scale};

/// A decay config with the parts that apply only to drawers.
#[derive(Clone, Debug)]
pub struct Config {
    pub decay: Decay,
    pub domain_half_lives: HashMap<String, f64>,
    pub age_from_last_access: bool,
}

pub(super) struct Store {
    pub config: Config,
    pub columns: Columns,
    /// Rows in the columns, removed ones included.
    pub len: usize,
    pub domains: KeySet,
    /// One for each domain, then the config's own.
    half_lives: Vec<f64>,
}

impl Store {
    pub fn new(config: Config) -> Self {
        let half_lives = vec![config.decay.half_life_days];
        Self { config, columns: Columns::default(), len: 0, domains: KeySet::default(), half_lives }
    }

    pub fn set_config(&mut self, config: Config) {
        self.config = config;
        self.half_lives.clear();
        self.look_up_half_lives();
    }

    /// Brings the half-lives up to date with the domains.
    pub fn look_up_half_lives(&mut self) {
        let (domains, usual) = (self.domains.keys(), self.config.decay.half_life_days);
        self.half_lives.pop();
        for code in self.half_lives.len()..domains.len() {
            let Key::Text(domain) = domains.get(code) else { unreachable!("domains are text") };
            let listed = [domain, domain.trim()]
                .into_iter()
                .find_map(|name| self.config.domain_half_lives.get(name));
            self.half_lives.push(listed.copied().unwrap_or(usual));
        }
        self.half_lives.push(usual);
    }

    /// These columns, which are the store's or a selection of them, for the scan to read.
    pub fn table<'a>(&'a self, columns: &'a Columns, len: usize, now: i64) -> Table<'a> {
        let config = &self.config;
        let instants = |name, ticks| Instants { name, ticks, scale: Scale::MICROS };
        let times = |name, column: &'a Option<Vec<i64>>| {
            column.as_deref().map(|at| instants(name, at.into()))
        };
        let domains = columns.domain.as_deref().filter(|_| !config.domain_half_lives.is_empty());
        Table {
            len,
            now,
            decay: config.decay,
            importance: columns.importance.as_deref().map_or(Column::Constant(1.0), Column::from),
            created_at: times("created_at", &columns.created_at)
                .unwrap_or(instants("created_at", Column::Constant(NO_TIME as f64))),
            last_accessed_at: times("last_accessed_at", &columns.last_accessed_at)
                .filter(|_| config.age_from_last_access),
            access_count: columns
                .access_count
                .as_deref()
                .map_or(Column::Constant(0.0), Column::from),
            half_life: domains.map_or(Column::Constant(config.decay.half_life_days), |codes| {
                Column::Coded { codes: Box::new(codes.into()), values: &self.half_lives }
            }),
            pinned: columns.pinned.as_deref().map(Column::from),
            expires_at: times("expires_at", &columns.expires_at),
            relevance: None,
            keep: None,
        }
    }

    #[inline(always)]
    pub fn corner(&self, row: u32) -> Corner {
        self.corner_of(row, &self.columns.get(row as usize))
    }

    #[inline(always)]
    pub fn corner_of(&self, row: u32, values: &Row) -> Corner {
        let half_life = *self
            .half_lives
            .get(values.domain as usize)
            .unwrap_or(&self.config.decay.half_life_days);
        Corner {
            importance: values.importance,
            count: values.access_count,
            half_life: if values.pinned == 1 { f32::INFINITY } else { half_life as f32 },
            origin: match self.config.age_from_last_access {
                true => last_used(values.created_at, values.last_accessed_at),
                false => values.created_at,
            },
            expires_at: if values.expires_at == NO_TIME { i64::MAX } else { values.expires_at },
            row,
        }
    }
}
