//! Rankings of a store's drawers. The core's index gives each group's, and they are merged here.

use std::cmp::Reverse;

use dwindle_core::{
    Candidate, Error as CoreError, Filter, Found, Index, Keys, Moment, Recall, Rerank,
    explain_recall, memory,
};
use hashbrown::HashSet;
use rusqlite::Connection;

use super::DrawerStore;
use super::loaded::{Extent, Loaded};
use super::read::{self, Rows};
use super::tables::{Drawer, Group, State, UNGROUPED, index_config};
use super::whole::Whole;
use super::write::wrong_length;
use crate::error::{Error, Result};
use crate::stop::Stop;

pub struct Recalled {
    pub found: Found,
    pub drawers: Whole,
}

impl DrawerStore {
    /// Gives `work` one state of the file, and as of that state those of the groups that there are.
    /// `check` sees the state before anything is loaded.
    fn with_loaded<T>(
        &self,
        groups: Option<&Keys>,
        stop: &Stop,
        check: impl Fn(&Connection, &State) -> Result<()>,
        work: impl Fn(&Connection, &State, &mut [&mut Loaded]) -> Result<T>,
    ) -> Result<T> {
        stop.check_for(groups.map_or(0, |names| 64 * names.len()))?;
        self.database.call(stop, || {
            self.cache.with(groups, |scopes, entries| {
                self.database.snapshot(|connection| {
                    let state = State::read(connection)?;
                    groups.map_or(Ok(()), |names| state.groups.check_kind("group", names, None))?;
                    check(connection, &state)?;
                    let mut loaded = Vec::with_capacity(scopes.len());
                    for (scope, entry) in scopes.iter().zip(entries) {
                        let group = scope
                            .as_ref()
                            .map(|name| Group::named(connection, name))
                            .transpose()?;
                        let extent = match &group {
                            None => Extent::Everything,
                            Some(Some(group)) => Extent::Group(group),
                            Some(None) => {
                                **entry = None;
                                continue;
                            }
                        };
                        loaded.push(Loaded::refresh(entry, connection, &state, extent, stop)?);
                    }
                    work(connection, &state, &mut loaded)
                })
            })
        })
    }

    /// The `k` drawers with the highest effective importance. `filter` names no groups.
    pub fn top(
        &self,
        k: usize,
        moment: Moment,
        groups: Option<&Keys>,
        filter: &Filter,
        explain: bool,
        stop: &Stop,
    ) -> Result<Found> {
        self.with_loaded(
            groups,
            stop,
            |_, _| Ok(()),
            |connection, _, parts| {
                if let [only] = parts {
                    return Ok(only.index.top(k, moment, filter, explain)?);
                }
                let mut winners = Vec::new();
                for part in &*parts {
                    for winner in part.index.top(k, moment, filter, false)?.winners {
                        let row = winner.position();
                        memory::push(
                            &mut winners,
                            (winner.at(part.numbers[row] as usize), &part.index, row as u32),
                        )?;
                    }
                }
                winners.sort_unstable_by_key(|(winner, ..)| Reverse(*winner));
                winners.truncate(k);
                let mut found = found(winners.iter().copied())?;
                if explain {
                    let mut steps = empty_index(connection)?.explain(&[], None, moment)?;
                    for (_, index, row) in winners {
                        for ((_, column), (_, step)) in
                            steps.iter_mut().zip(index.explain(&[row], None, moment)?)
                        {
                            memory::push(column, step[0])?;
                        }
                    }
                    found.explanation = Some(steps);
                }
                Ok(found)
            },
        )
    }

    /// `groups` may be left out only if the store has none.
    pub fn recall(
        &self,
        recall: &Recall,
        groups: Option<&Keys>,
        explain: bool,
        stop: &Stop,
    ) -> Result<Recalled> {
        let check = |connection: &Connection, state: &State| {
            if groups.is_none() && Group::last_id(connection)? > UNGROUPED {
                let advice = "say whose drawers to search with group=, or give a list of groups";
                return Err(Error::input(
                    "group",
                    format!("is required, as the store has groups; {advice}"),
                ));
            }
            match recall.vector.map(<[f32]>::len) {
                Some(length) if state.dimensions != 0 && length != state.dimensions => {
                    Err(wrong_length(length, state.dimensions, None))
                }
                _ => Ok(()),
            }
        };
        self.with_loaded(groups, stop, check, |connection, state, loaded| {
            for part in &mut *loaded {
                if recall.vector.is_some() {
                    part.need_codes(connection, state.dimensions, stop)?;
                }
                if recall.text.is_some() {
                    part.need_words(connection, stop)?;
                }
            }
            let parts = Vec::from_iter(loaded.iter().map(|part| part.as_part()));
            let fetch = |part: usize, row, out: &mut _| {
                loaded[part].read_vector(connection, row, state.dimensions, out).map(drop)
            };
            let hits = recall.run(&parts, fetch, |done| stop.check_for(done / 4))?;
            stop.check_for(hits.len())?;

            let mut found =
                found(hits.iter().map(|hit| (hit.candidate, parts[hit.part].index, hit.row)))?;
            if explain {
                found.explanation =
                    Some(explain_recall(recall, &parts, &empty_index(connection)?, &hits)?);
            }
            let mut rows = memory::with_capacity(hits.len())?;
            for hit in &hits {
                let part = &loaded[hit.part];
                let row = Drawer::at(
                    connection,
                    part.group_id().unwrap_or(UNGROUPED),
                    part.numbers[hit.row as usize],
                )?;
                rows.push(row.ok_or_else(|| {
                    Error::damaged("a drawer has gone with no change to show for it")
                })?);
            }
            Ok(Recalled { found, drawers: read::whole(connection, &rows)? })
        })
    }

    /// Ranks a search's candidates, as an index of those drawers alone does.
    pub fn rerank(&self, rerank: &Rerank, stop: &Stop) -> Result<Found> {
        let ids = rerank.ids;
        self.database.read(stop, |connection| {
            let state = State::read(connection)?;
            state.ids.check_kind("ids", ids, (ids.len() > 1).then_some(0))?;
            let groups = rerank
                .within
                .map(|names| Group::all_named(connection, &state, names))
                .transpose()?;
            let is_within = |drawer: &Drawer| {
                let find = |groups: &Vec<Group>| {
                    groups.binary_search_by_key(&drawer.group_id, |group| group.id).is_ok()
                };
                groups.as_ref().is_none_or(find)
            };

            let (mut rows, mut superseded, mut seen) =
                (Rows::default(), Vec::new(), HashSet::new());
            seen.try_reserve(ids.len()).map_err(CoreError::from)?;
            for id in ids.iter().filter(|&id| seen.insert(id)) {
                stop.check_for(ids.len())?;
                let Some(drawer) = Drawer::with_id(connection, id)?.filter(is_within) else {
                    continue;
                };
                if let Some(at) = drawer.superseded_at(connection)? {
                    memory::push(&mut superseded, (rows.numbers.len() as u32, at))?;
                }
                rows.push(&drawer, None)?;
            }
            let mut index = Index::from_batch(index_config(connection)?, rows.batch())
                .map_err(Error::as_damage)?;
            superseded.into_iter().try_for_each(|(row, at)| index.facts.supersede(row, at))?;

            let found = index.rerank(&Rerank {
                within: None,
                relevance: rerank.relevance.clone(),
                ..*rerank
            })?;
            let size = groups
                .as_ref()
                .map_or(state.drawers, |groups| groups.iter().map(|group| group.drawers).sum());
            Ok(Found { saw_everything: index.len() as i64 == size, ..found })
        })
    }
}

fn empty_index(connection: &Connection) -> Result<Index> {
    Ok(Index::new(index_config(connection)?))
}

/// Winners that are rows of several indexes.
fn found<'a>(rows: impl ExactSizeIterator<Item = (Candidate, &'a Index, u32)>) -> Result<Found> {
    let (mut winners, mut ids) = (memory::with_capacity(rows.len())?, Keys::Unset);
    for (winner, index, row) in rows {
        winners.push(winner);
        ids.try_push(index.id_at(row))?;
    }
    Ok(Found { winners, ids, skipped: 0, explanation: None, saw_everything: false })
}
