//! `rerank`: a search's candidates, ranked as an index of those drawers alone ranks them.

use dwindle_core::{BatchBuilder, Error as CoreError, Found, Index, Key, Rerank, memory};
use hashbrown::HashSet;

use super::file::facts::is_hidden_version;
use super::file::state::{State, read_config};
use super::groups::{Reach, check_ids};
use super::store::DrawerStore;
use crate::error::{Error, Result};
use crate::stop::Stop;

impl DrawerStore {
    pub fn rerank(&self, rerank: &Rerank, stop: &Stop) -> Result<Found> {
        let ids = rerank.ids;
        self.database.read(stop, |connection| {
            let state = State::read(connection)?;
            check_ids(&state, ids)?;
            let reach = Reach::of(connection, &state, rerank.within)?;
            let mut batch = BatchBuilder::default();
            let mut is_ranked = memory::with_capacity(ids.len())?;
            let mut seen = HashSet::new();
            seen.try_reserve(ids.len()).map_err(CoreError::from)?;
            for id in ids.iter().filter(|&id| seen.insert(id)) {
                stop.check_for(ids.len())?;
                if let Some(drawer) = reach.find(connection, id)? {
                    is_ranked.push(!is_hidden_version(
                        connection,
                        &drawer,
                        rerank.moment.fact_horizon(),
                    )?);
                    batch.push(
                        id,
                        drawer.scoring,
                        drawer.domain.as_deref().map(Key::text),
                        None,
                    )?;
                }
            }
            let index = Index::from_batch(read_config(connection)?, batch.finish())
                .map_err(Error::as_damage)?;
            let within_index =
                Rerank { within: None, relevance: rerank.relevance.clone(), ..*rerank };
            let found = index.rerank(&within_index, Some(&|row| is_ranked[row as usize]))?;
            Ok(Found { saw_everything: index.len() == reach.drawers, ..found })
        })
    }
}
