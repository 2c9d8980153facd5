//! `top`: the drawers with the highest effective importance.

use dwindle_core::recall::{self, DrawerFilter};
use dwindle_core::{Found, Moment};

use super::cache::Needs;
use super::file::state::read_config;
use super::groups::Groups;
use super::store::DrawerStore;
use crate::error::Result;
use crate::stop::Stop;

impl DrawerStore {
    pub fn top(
        &self,
        k: usize,
        moment: Moment,
        groups: &Groups,
        filter: &DrawerFilter,
        explain: bool,
        stop: &Stop,
    ) -> Result<Found> {
        self.cache.read(
            groups,
            &Needs::of_filter(filter),
            stop,
            |_, _| Ok(()),
            |snapshot| {
                let tenants = &snapshot.views;
                let hits = recall::top(tenants, filter, k, moment)?;
                let mut steps = None;
                if explain {
                    steps = Some(recall::explain_hits(
                        read_config(snapshot.connection)?,
                        tenants,
                        &hits,
                        None,
                        moment,
                    )?);
                }
                Ok(recall::found(tenants, &hits, steps)?)
            },
        )
    }
}
