//! `recall`: the best drawers for a query, by meaning, words and decay.

use dwindle_core::Found;
use dwindle_core::recall::{Originals, Recall, found};
use rusqlite::Connection;

use super::cache::{Needs, Snapshot};
use super::file::parts::{CONTENT, each_text, read_vector};
use super::file::state::{State, read_config};
use super::groups::Groups;
use super::model::Model;
use super::store::DrawerStore;
use super::whole::WholeDrawers;
use crate::error::{Error, Result};
use crate::stop::Stop;

pub struct Recalled {
    pub found: Found,
    pub drawers: WholeDrawers,
}

impl DrawerStore {
    /// `model` is the handle's, if that made the query's vector.
    pub fn recall(
        &self,
        recall: &Recall,
        groups: &Groups,
        model: Option<&Model>,
        explain: bool,
        stop: &Stop,
    ) -> Result<Recalled> {
        let needs = Needs {
            codes: recall.vector.is_some(),
            words: recall.text.is_some(),
            ..Needs::of_filter(recall.filter)
        };
        let check = |connection: &Connection, state: &State| {
            if !model.map_or(Ok(true), |model| model.is_the_stores(connection, state))? {
                return Err(Error::NeedsEmbedding(Vec::new()));
            }
            recall.vector.map_or(Ok(()), |vector| state.check_dimensions(vector.len(), None))
        };
        self.cache.read(groups, &needs, stop, check, |snapshot| {
            let tenants = &snapshot.views;
            let hits = recall.run(tenants, snapshot)?;
            let mut steps = None;
            if explain {
                steps = Some(recall.explain(read_config(snapshot.connection)?, tenants, &hits)?);
            }
            let drawers = snapshot.whole(hits.iter().map(|hit| (hit.tenant, hit.row)))?;
            Ok(Recalled { found: found(tenants, &hits, steps)?, drawers })
        })
    }
}

impl Originals for Snapshot<'_> {
    type Error = Error;

    fn vector(&self, tenant: usize, row: u32, out: &mut Vec<f32>) -> Result<()> {
        read_vector(self.connection, self.tenants[tenant].location(row), self.state.dimensions, out)
    }

    fn content(&self, tenant: usize, row: u32, read: &mut dyn FnMut(&str)) -> Result<()> {
        let location = self.tenants[tenant].location(row);
        if location.parts & CONTENT == 0 {
            return Ok(());
        }
        each_text(self.connection, &[(location.place, ())], |(), content, _| {
            read(content.unwrap_or_default());
            Ok(())
        })
    }

    fn check_stop(&self, vectors: usize) -> Result<()> {
        self.stop.check_for(vectors / 4)
    }
}
