//! Pruning a store, with one group in memory at a time.

use std::borrow::Cow;

use dwindle_core::{Config, Keys, Pruning, memory};
use rusqlite::Connection;

use super::DrawerStore;
use super::loaded::{Extent, Loaded};
use super::name::Name;
use super::tables::{Group, State, index_config};
use crate::database::Durability;
use crate::error::Result;
use crate::headroom;
use crate::stop::Stop;

/// The drawers of one group that are to go, as of one version of it.
struct Verdict {
    group: Group,
    config_version: i64,
    doomed: Vec<Doomed>,
}

#[derive(Clone)]
struct Doomed {
    number: i64,
    parts: u8,
    id: Name<'static>,
}

impl DrawerStore {
    /// Returns the ids, in order of first insertion. `pruning` names no groups.
    ///
    /// Groups are judged while others go on writing. The write then judges again only those that have
    /// changed since, so it keeps other writers out for little more than its own deletions.
    pub fn prune(
        &self,
        pruning: &Pruning,
        groups: Option<&Keys>,
        dry_run: bool,
        stop: &Stop,
    ) -> Result<Keys> {
        let verdicts = self.database.read(stop, |connection| {
            let (state, config) = (State::read(connection)?, index_config(connection)?);
            let groups = match groups {
                Some(names) => Group::all_named(connection, &state, names)?,
                None => Group::all(connection, &state)?,
            };
            let (rows, mut verdicts) =
                (groups.iter().map(|group| group.drawers as usize).sum(), Vec::new());
            for group in groups {
                stop.check_for(rows)?;
                let doomed = judge(connection, &state, &group, &config, pruning, stop)?;
                if !doomed.is_empty() {
                    memory::push(
                        &mut verdicts,
                        Verdict { group, config_version: state.config_version, doomed },
                    )?;
                }
            }
            Ok(verdicts)
        })?;
        if dry_run || verdicts.is_empty() {
            return ids(verdicts.iter().map(|verdict| &verdict.doomed[..]));
        }

        let rows = verdicts.iter().map(|verdict| verdict.doomed.len()).sum();
        self.write(rows, Durability::Synced, stop, |writer| {
            let (connection, state, mut removed) =
                (writer.connection, writer.state.clone(), Vec::new());
            for verdict in &verdicts {
                let found = Group::with_id(connection, verdict.group.id)?;
                let Some(group) = found.filter(|group| group.name == verdict.group.name) else {
                    continue;
                };
                let is_current = (group.version, state.config_version)
                    == (verdict.group.version, verdict.config_version);
                let doomed = if is_current {
                    Cow::Borrowed(&verdict.doomed[..])
                } else {
                    let config = index_config(connection)?;
                    judge(connection, &state, &group, &config, pruning, stop)?.into()
                };
                for drawer in &*doomed {
                    stop.check_for(rows)?;
                    writer.delete(group.id, drawer.number, drawer.parts)?;
                }
                memory::push(&mut removed, doomed)?;
            }
            let ids = ids(removed.iter().map(|doomed| &**doomed))?;
            // For the caller's list of them, which must not fail to be made once they are gone.
            memory::ensure(100 * ids.len() + 3 * ids.bytes())?;
            Ok(ids)
        })
    }
}

fn judge(
    connection: &Connection,
    state: &State,
    group: &Group,
    config: &Config,
    pruning: &Pruning,
    stop: &Stop,
) -> Result<Vec<Doomed>> {
    let loaded = Loaded::read(connection, state, Extent::Group(group), config.clone(), stop)?;
    let rows = loaded.index.prunable_rows(pruning)?;
    let mut doomed = memory::with_capacity(rows.len())?;
    for row in rows {
        let id = Name::of(loaded.index.id_at(row));
        headroom::for_row(id.text_bytes())?;
        let (number, parts) = (loaded.numbers[row as usize], loaded.parts[row as usize]);
        doomed.push(Doomed { number, parts, id: id.into_owned() });
    }
    Ok(doomed)
}

fn ids<'a>(of_groups: impl Iterator<Item = &'a [Doomed]>) -> Result<Keys> {
    let (mut doomed, mut ids) = (Vec::new(), Keys::Unset);
    of_groups.flatten().try_for_each(|drawer| memory::push(&mut doomed, drawer))?;
    doomed.sort_unstable_by_key(|drawer| drawer.number);
    doomed.iter().try_for_each(|drawer| ids.try_push(drawer.id.key()))?;
    Ok(ids)
}
