//! What a query is given: one snapshot of the file, and its tenants as of that snapshot.

use dwindle_core::recall::TenantView;
use rusqlite::Connection;

use super::cached_tenant::CachedTenant;
use crate::drawers::file::drawer::Drawer;
use crate::drawers::file::state::State;
use crate::drawers::read_whole::whole;
use crate::drawers::whole::WholeDrawers;
use crate::error::{Error, Result};
use crate::stop::Stop;

pub struct Snapshot<'a> {
    pub connection: &'a Connection,
    pub state: &'a State,
    pub stop: &'a Stop,
    /// Groups that do not exist are left out of both lists.
    pub tenants: Vec<&'a CachedTenant>,
    pub views: Vec<TenantView<'a>>,
}

impl Snapshot<'_> {
    /// How many rows a query with these needs would have to read for one of the tenants.
    #[cfg(test)]
    pub fn backlog(&self, tenant: usize, needs: &super::derived::Needs) -> Option<usize> {
        let Self { connection, state, stop, .. } = *self;
        self.tenants[tenant].rows_to_read(super::derived::Context {
            connection,
            state,
            needs,
            stop,
        })
    }

    /// Reads the drawers in these rows, each given with its tenant's place.
    pub fn whole(&self, rows: impl Iterator<Item = (usize, u32)>) -> Result<WholeDrawers> {
        let read = |(tenant, row): (usize, u32)| {
            let cached = self.tenants[tenant];
            Drawer::at(self.connection, cached.group_id_at(row), cached.tenant.number_at(row))?
                .ok_or_else(Error::lost_drawer)
        };
        whole(self.connection, self.state, rows.map(read), self.stop)
    }
}
