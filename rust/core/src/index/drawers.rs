//! The index's rows, in order of insertion, seen as a table or as corners of its trees.

use std::any::Any;
use std::iter::repeat_n;
use std::sync::Arc;

use super::Batch;
use super::columns::{Columns, NO_LABEL, Row};
use super::corner::{Corner, coarse_time};
use super::key_set::KeySet;
use crate::error::Result;
use crate::input::time::{Instants, Moment, NO_TIME, TimeField};
use crate::input::{Column, Keys};
use crate::memory;
use crate::table::{DecaySettings, Domains, DrawerRules, Fields, Table, pinned_half_life};

/// The rules that score the drawers, and whatever the caller knows them by.
#[derive(Clone)]
pub struct Config {
    pub rules: Arc<DrawerRules>,
    pub owner: Arc<dyn Any + Send + Sync>,
}

impl Config {
    /// For a caller that has no object of its own.
    pub fn of(settings: DecaySettings) -> Result<Self> {
        Ok(Self { rules: Arc::new(DrawerRules::new(settings)?), owner: Arc::new(()) })
    }
}

#[derive(Clone)]
pub(super) struct Drawers {
    pub config: Config,
    pub columns: Columns,
    /// Rows in the columns, removed ones included.
    pub rows: usize,
    /// 0 for a removed row.
    pub live: Option<Vec<u8>>,
    /// One for each row. Those of removed rows cannot be found.
    pub ids: KeySet,
    pub groups: KeySet,
    pub domains: KeySet,
    /// One for each domain.
    half_lives: Vec<f32>,
}

impl Drawers {
    pub fn new(config: Config) -> Self {
        let (columns, ids, groups, domains, half_lives) = Default::default();
        Self { config, columns, rows: 0, live: None, ids, groups, domains, half_lives }
    }

    pub fn len(&self) -> usize {
        self.ids.count()
    }

    pub fn bytes(&self) -> usize {
        self.rows * (self.columns.bytes_per_row() + 1)
            + self.ids.bytes()
            + self.groups.bytes()
            + self.domains.bytes()
    }

    pub fn set_config(&mut self, config: Config) {
        self.config = config;
        self.half_lives.clear();
        self.look_up_half_lives();
    }

    /// Turns a batch's codes for domains and groups into this index's own.
    pub fn adopt_labels(&mut self, batch: &mut Batch) {
        let adopt = |codes: &mut Option<Vec<u32>>, theirs: &Keys, ours: &mut KeySet| {
            ours.adopt_kind(theirs);
            let renumbered: Vec<_> = theirs.iter().map(|name| ours.intern(name)).collect();
            for code in codes.iter_mut().flatten() {
                *code = renumbered.get(*code as usize).copied().unwrap_or(NO_LABEL);
            }
        };
        adopt(&mut batch.columns.domain, &batch.domains, &mut self.domains);
        adopt(&mut batch.columns.group, &batch.groups, &mut self.groups);
        self.look_up_half_lives();
    }

    fn look_up_half_lives(&mut self) {
        for code in self.half_lives.len()..self.domains.keys().len() {
            let days = self
                .domains
                .keys()
                .get(code)
                .with_text(|name| self.config.rules.half_life(Some(name.as_bytes())));
            self.half_lives.push(days as f32);
        }
    }

    pub fn live_rows(&self) -> impl Iterator<Item = u32> + Clone {
        (0..self.rows as u32).filter(|&row| self.is_live(row))
    }

    #[inline(always)]
    pub fn is_live(&self, row: u32) -> bool {
        self.live.as_ref().is_none_or(|live| live[row as usize] == 1)
    }

    /// The code of a row's group, or [`NO_LABEL`].
    pub fn group_of(&self, row: u32) -> u32 {
        self.columns.group.as_ref().map_or(NO_LABEL, |codes| codes[row as usize])
    }

    pub fn ids_of(&self, rows: impl ExactSizeIterator<Item = u32>) -> Result<Keys> {
        self.ids.keys().try_select(rows.map(|row| row as usize))
    }

    /// A copy of these rows.
    pub fn select(&self, rows: &[u32]) -> Result<Batch> {
        let ids = self.ids_of(rows.iter().copied())?;
        self.with_names(ids, self.columns.select(rows)?)
    }

    /// A copy of every drawer.
    pub fn snapshot(&self) -> Result<Batch> {
        match self.live {
            None => self.with_names(self.ids.keys().try_clone()?, self.columns.try_clone()?),
            Some(_) => self.select(&self.listed(|_| true)?),
        }
    }

    /// The live rows that pass a test.
    pub fn listed(&self, mut test: impl FnMut(u32) -> bool) -> Result<Vec<u32>> {
        let mut rows = memory::with_capacity(self.len())?;
        rows.extend(self.live_rows().filter(|&row| test(row)));
        Ok(rows)
    }

    fn with_names(&self, ids: Keys, mut columns: Columns) -> Result<Batch> {
        let domains = names_in_use(columns.domain.as_deref_mut(), self.domains.keys())?;
        let groups = names_in_use(columns.group.as_deref_mut(), self.groups.keys())?;
        Ok(Batch { ids, columns, domains, groups, is_meant_ungrouped: false })
    }

    /// Every row, removed ones included, for the scan to read.
    pub fn table(&self, moment: Moment) -> Table<'_> {
        self.table_of(&self.columns, self.rows, moment)
    }

    /// The same for a selection of the columns.
    pub fn table_of<'a>(&'a self, columns: &'a Columns, len: usize, moment: Moment) -> Table<'a> {
        let times = |field, column: &'a Option<Vec<i64>>| {
            column.as_deref().map(|at| Instants::of_micros(field, at))
        };
        let codes = columns.domain.as_deref().filter(|_| self.config.rules.has_domains());
        let fields = Fields {
            len,
            importance: columns.importance.as_deref().map(Column::F32),
            created_at: times(TimeField::CreatedAt, &columns.created_at),
            last_accessed_at: times(TimeField::LastAccessedAt, &columns.last_accessed_at),
            access_count: columns.access_count.as_deref().map(Column::U32),
            domain: codes.map(|codes| Domains::Coded { codes, half_lives: &self.half_lives }),
            pinned: columns.pinned.as_deref().map(Column::U8),
            expires_at: times(TimeField::ExpiresAt, &columns.expires_at),
            ..Fields::default()
        };
        Table::new(fields, &self.config.rules, moment)
    }

    #[inline(always)]
    pub fn corner(&self, row: u32) -> Corner {
        self.corner_of(row, &self.columns.get(row as usize))
    }

    #[inline(always)]
    pub fn corner_of(&self, row: u32, values: &Row) -> Corner {
        let rules = &self.config.rules;
        let days = self
            .half_lives
            .get(values.domain as usize)
            .copied()
            .unwrap_or(rules.half_life(None) as f32);
        Corner {
            importance: values.importance,
            count: values.access_count,
            half_life: pinned_half_life(days, values.pinned == 1),
            origin: rules.age_from.origin(values.created_at, values.last_accessed_at, i64::MAX),
            expires_at: if values.expires_at == NO_TIME { i64::MAX } else { values.expires_at },
            row,
            first_created: coarse_time(values.created_at),
            last_created: coarse_time(values.created_at),
        }
    }
}

/// Renumbers `codes` to leave out the names that none stands for, and returns the rest.
fn names_in_use(codes: Option<&mut [u32]>, names: &Keys) -> Result<Keys> {
    let codes = codes.unwrap_or_default();
    let mut used = memory::with_capacity(codes.len().min(names.len()))?;
    // A few rows must not pay for a table of every name.
    let is_dense = codes.len() >= names.len();
    let mut every = memory::collect(repeat_n(NO_LABEL, if is_dense { names.len() } else { 0 }))?;
    let mut some = hashbrown::HashMap::new();
    for code in codes.iter_mut().filter(|code| **code != NO_LABEL) {
        let renumbered = if is_dense {
            &mut every[*code as usize]
        } else {
            some.try_reserve(1)?;
            some.entry(*code).or_insert(NO_LABEL)
        };
        if *renumbered == NO_LABEL {
            *renumbered = used.len() as u32;
            used.push(*code as usize);
        }
        *code = *renumbered;
    }
    names.try_select(used.into_iter())
}
