//! A tenant in memory as of one version of the file, and catching it up with a later version.

use dwindle_core::recall::{Arrivals, Codes, MetadataColumns, Tenant, TenantView, WordIndex};
use dwindle_core::{Config, memory};
use rusqlite::Connection;

use super::derived::{Context, Derived};
use crate::drawers::file::changes::{Change, ChangedDrawer};
use crate::drawers::file::drawer::Drawer;
use crate::drawers::file::group::{Group, UNGROUPED};
use crate::drawers::file::parts::{Location, TEXT, VECTOR};
use crate::drawers::file::state::{State, read_config};
use crate::drawers::file::vector_sums::WHOLE_STORE;
use crate::error::{Error, Result};
use crate::stop::Stop;

/// Which drawers make up a tenant, as one snapshot has them.
pub enum Scope {
    Group(Group),
    /// Every drawer, as of the store's latest version. Groups are told apart only for facts and episodes.
    WholeStore {
        version: i64,
    },
}

impl Scope {
    fn id(&self) -> i64 {
        if let Self::Group(group) = self { group.id } else { WHOLE_STORE }
    }

    fn version(&self) -> i64 {
        match self {
            Self::Group(group) => group.version,
            Self::WholeStore { version } => *version,
        }
    }
}

pub struct CachedTenant {
    /// Its group's id, or [`WHOLE_STORE`].
    pub(super) id: i64,
    version: i64,
    config_version: i64,
    pub tenant: Tenant,
    /// One for each row. A removed drawer has no parts.
    pub(super) locations: Vec<Location>,
    /// For the whole store: each row's group, up to the last row that has one.
    group_ids: Vec<i64>,
    pub(super) codes: Derived<Codes>,
    pub(super) words: Derived<WordIndex>,
    pub(super) metadata: Derived<MetadataColumns>,
}

impl CachedTenant {
    pub fn load(
        connection: &Connection,
        state: &State,
        scope: &Scope,
        config: Config,
        stop: &Stop,
    ) -> Result<Self> {
        let count =
            if let Scope::Group(group) = scope { group.drawers } else { state.drawers } as usize;
        stop.check_for(count)?;
        let mut arrivals = Arrivals::default();
        // With some to spare, so that the next few drawers do not move it.
        let mut locations = memory::with_capacity(count + count / 64)?;
        let mut group_ids = Vec::new();
        let mut read_group = |group: &Group| {
            Drawer::each_in(connection, group, |drawer| {
                stop.check_for(count)?;
                set_group_id(&mut group_ids, scope.id(), locations.len(), group.id)?;
                memory::push(&mut locations, drawer.location)?;
                Ok(arrivals.push(drawer.arrival())?)
            })
        };
        match scope {
            Scope::Group(group) => read_group(group)?,
            Scope::WholeStore { .. } => Group::each(connection, state, |group| read_group(&group))?,
        }
        let (tenant, order) = Tenant::new(config, arrivals).map_err(Error::as_damage)?;
        if let Some(order) = order {
            locations = memory::collect(order.iter().map(|&place| locations[place as usize]))?;
            group_ids = memory::collect(
                order
                    .iter()
                    .map(|&place| group_ids.get(place as usize).copied().unwrap_or(UNGROUPED)),
            )?;
        }
        Ok(Self {
            id: scope.id(),
            version: scope.version(),
            config_version: state.config_version,
            tenant,
            locations,
            group_ids,
            codes: Derived::default(),
            words: Derived::default(),
            metadata: Derived::default(),
        })
    }

    pub fn location(&self, row: u32) -> Location {
        self.locations[row as usize]
    }

    pub fn group_id_at(&self, row: u32) -> i64 {
        if self.id == WHOLE_STORE {
            self.group_ids.get(row as usize).copied().unwrap_or(UNGROUPED)
        } else {
            self.id
        }
    }

    pub(super) fn is_current(&self, state: &State, scope: &Scope) -> bool {
        self.id == scope.id()
            && self.version == scope.version()
            && self.config_version == state.config_version
    }

    /// Brings a slot's tenant to the context's snapshot, or loads it anew. After an error it may be gone.
    pub(super) fn catch_up<'a>(
        slot: &'a mut Option<Self>,
        context: Context,
        scope: &Scope,
    ) -> Result<&'a mut Self> {
        let Context { connection, state, stop, .. } = context;
        if let Some(old) = slot.as_ref().filter(|old| !old.is_current(state, scope)) {
            let changes = old.changes_until(connection, scope)?;
            let is_reconfigured = old.config_version != state.config_version;
            stop.check_for(if is_reconfigured {
                old.tenant.rows()
            } else {
                changes.as_ref().map_or(0, Vec::len)
            })?;
            // It is out of the slot while it changes, so that a fault leaves no half of a change there.
            if let (Some(mut cached), Some(changes)) = (slot.take(), changes) {
                if is_reconfigured {
                    cached.tenant.set_config(read_config(connection)?)?;
                }
                cached.apply(connection, &changes)?;
                cached.version = scope.version();
                cached.config_version = state.config_version;
                *slot = Some(cached).filter(|cached| !cached.tenant.is_worn());
            }
        }
        if slot.is_none() {
            *slot = Some(Self::load(connection, state, scope, read_config(connection)?, stop)?);
        }
        Ok(slot.as_mut().expect("it was just loaded"))
    }

    /// `None` if the log does not lead from here to there, or if it is quicker to load everything.
    fn changes_until(
        &self,
        connection: &Connection,
        scope: &Scope,
    ) -> Result<Option<Vec<ChangedDrawer>>> {
        match scope {
            _ if self.id != scope.id() => Ok(None),
            Scope::WholeStore { .. } => Change::of_store_since(connection, self.version),
            Scope::Group(group) => Change::of_group_since(
                connection,
                group.version,
                self.version,
                self.tenant.rows() / 4 + 256,
            ),
        }
    }

    /// Reads the changed drawers' own rows again, and notes which of their parts are stale.
    fn apply(&mut self, connection: &Connection, changes: &[ChangedDrawer]) -> Result<()> {
        let mut removed = Vec::new();
        let mut arrivals = Arrivals::default();
        let mut written = Vec::new();
        for change in changes {
            match Drawer::at(connection, change.group_id, change.number)? {
                Some(drawer) => {
                    arrivals.push(drawer.arrival())?;
                    memory::push(&mut written, (change, drawer.location))?;
                }
                None => self
                    .tenant
                    .row_of(change.number)
                    .map_or(Ok(()), |row| memory::push(&mut removed, row))?,
            }
        }
        // These go first, as an id may have been removed and then added again.
        self.tenant.remove(&removed)?;
        for row in removed {
            self.set_location(row, Location::default(), TEXT | VECTOR)?;
        }
        for (row, (change, location)) in
            self.tenant.write(arrivals).map_err(Error::as_damage)?.into_iter().zip(written)
        {
            set_group_id(&mut self.group_ids, self.id, row as usize, change.group_id)?;
            self.set_location(row, location, change.parts)?;
        }
        Ok(())
    }

    fn set_location(&mut self, row: u32, location: Location, changed_parts: u8) -> Result<()> {
        memory::reach(&mut self.locations, row as usize, Location::default())?;
        self.locations[row as usize] = location;
        self.codes.note_change(row, changed_parts)?;
        self.words.note_change(row, changed_parts)?;
        self.metadata.note_change(row, changed_parts)
    }

    /// The most rows that must be read for one thing that the query needs, or `None` if all are ready.
    pub(super) fn rows_to_read(&self, context: Context) -> Option<usize> {
        let rows = self.locations.len();
        let of_texts =
            self.words.rows_to_read(context, rows).max(self.metadata.rows_to_read(context, rows));
        self.codes.rows_to_read(context, rows).max(of_texts)
    }

    /// Brings up to date whatever the query needs.
    pub(super) fn derive(&mut self, context: Context) -> Result<()> {
        self.codes.bring_up_to_date(context, self.id, &self.locations)?;
        self.words.bring_up_to_date(context, self.id, &self.locations)?;
        self.metadata.bring_up_to_date(context, self.id, &self.locations)
    }

    pub(super) fn view(&self, context: Context) -> TenantView<'_> {
        TenantView {
            tenant: &self.tenant,
            codes: self.codes.if_needed(context),
            words: self.words.if_needed(context),
            metadata: self.metadata.if_needed(context),
        }
    }

    /// Roughly the memory that it holds.
    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.tenant.bytes()
            + size_of_val(&self.locations[..])
            + size_of_val(&self.group_ids[..])
            + self.codes.value().map_or(0, Codes::bytes)
            + self.words.value().map_or(0, WordIndex::bytes)
            + self.metadata.value().map_or(0, MetadataColumns::bytes)
    }
}

/// Only the whole store needs to know each row's group, and only where it has groups.
fn set_group_id(group_ids: &mut Vec<i64>, tenant_id: i64, row: usize, group_id: i64) -> Result<()> {
    if tenant_id == WHOLE_STORE && (group_id != UNGROUPED || row < group_ids.len()) {
        memory::reach(group_ids, row, UNGROUPED)?;
        group_ids[row] = group_id;
    }
    Ok(())
}
