//! `prune`, with one group in memory at a time.

use dwindle_core::{Config, Keys, Pruning, memory};
use rusqlite::Connection;

use super::cache::{CachedTenant, Scope};
use super::file::drawer::Drawer;
use super::file::group::{Group, count_drawers};
use super::file::parts::{Location, Parts};
use super::file::state::{State, read_config};
use super::store::DrawerStore;
use super::writer::Writer;
use crate::database::Durability;
use crate::error::{Error, Result};
use crate::stop::Stop;

/// What is to become of one group's drawers, as of one version of that group and of the config.
struct Verdict {
    group: Group,
    config_version: i64,
    /// The drawers that are removed or emptied, and their ids in the same order.
    drawers: Vec<PrunedDrawer>,
    ids: Keys,
}

struct PrunedDrawer {
    number: i64,
    location: Location,
    is_only_emptied: bool,
}

impl DrawerStore {
    /// Returns the ids of the drawers that were removed or emptied, in order of first insertion.
    /// `pruning` names no groups.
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
            let state = State::read(connection)?;
            let config = read_config(connection)?;
            let groups = Group::listed(connection, &state, groups)?;
            let rows = count_drawers(&groups);
            let mut verdicts = Vec::new();
            for group in groups {
                stop.check_for(rows)?;
                let verdict = Verdict::on(connection, &state, group, &config, pruning, stop)?;
                if !verdict.drawers.is_empty() {
                    memory::push(&mut verdicts, verdict)?;
                }
            }
            Ok(verdicts)
        })?;
        if dry_run || verdicts.is_empty() {
            return ids_in_order(verdicts.iter());
        }

        let rows = verdicts.iter().map(|verdict| verdict.drawers.len()).sum();
        self.write(rows, Durability::Synced, stop, |writer| {
            let connection = writer.connection;
            let mut still_true = Vec::new();
            let mut judged_again = Vec::new();
            for verdict in &verdicts {
                let found = Group::with_id(connection, verdict.group.id)?;
                let Some(group) = found.filter(|group| group.name == verdict.group.name) else {
                    continue;
                };
                if group.version == verdict.group.version
                    && writer.state.config_version == verdict.config_version
                {
                    memory::push(&mut still_true, verdict)?;
                } else {
                    let config = read_config(connection)?;
                    memory::push(
                        &mut judged_again,
                        Verdict::on(connection, &writer.state, group, &config, pruning, stop)?,
                    )?;
                }
            }
            let all = || still_true.iter().copied().chain(&judged_again);
            all().try_for_each(|verdict| verdict.carry_out(writer, rows))?;
            let ids = ids_in_order(all())?;
            ids.ensure_room_for_list()?;
            Ok(ids)
        })
    }
}

impl Verdict {
    fn on(
        connection: &Connection,
        state: &State,
        group: Group,
        config: &Config,
        pruning: &Pruning,
        stop: &Stop,
    ) -> Result<Self> {
        let loaded = CachedTenant::load(
            connection,
            state,
            &Scope::Group(group.clone()),
            config.clone(),
            stop,
        )?;
        let pruned = loaded.tenant.pruned(pruning)?;
        let mut verdict = Self {
            group,
            config_version: state.config_version,
            drawers: Vec::new(),
            ids: Keys::Unset,
        };
        for (rows, is_only_emptied) in [(pruned.removed, false), (pruned.emptied, true)] {
            for row in rows {
                let location = loaded.location(row);
                // A drawer that has no parts was emptied before, or never had anything to erase.
                if !is_only_emptied || location.parts != 0 {
                    memory::push(
                        &mut verdict.drawers,
                        PrunedDrawer {
                            number: loaded.tenant.number_at(row),
                            location,
                            is_only_emptied,
                        },
                    )?;
                    verdict.ids.try_push(loaded.tenant.id_at(row))?;
                }
            }
        }
        Ok(verdict)
    }

    /// `rows` is how many drawers the whole call prunes.
    fn carry_out(&self, writer: &mut Writer, rows: usize) -> Result<()> {
        for &PrunedDrawer { number, location, is_only_emptied } in &self.drawers {
            writer.stop.check_for(rows)?;
            if is_only_emptied {
                let drawer = Drawer::at(writer.connection, self.group.id, number)?
                    .ok_or_else(Error::lost_drawer)?;
                let stored = writer.stored_parts(&drawer)?;
                writer.overwrite(&drawer, stored.borrowed(), drawer.clone(), Parts::default())?;
            } else {
                writer.delete(self.group.id, number, location)?;
            }
        }
        Ok(())
    }
}

fn ids_in_order<'a>(verdicts: impl Iterator<Item = &'a Verdict>) -> Result<Keys> {
    let mut pruned = Vec::new();
    for verdict in verdicts {
        pruned.try_reserve(verdict.drawers.len())?;
        pruned.extend(verdict.drawers.iter().map(|drawer| drawer.number).zip(verdict.ids.iter()));
    }
    pruned.sort_unstable_by_key(|&(number, _)| number);
    let mut ids = Keys::Unset;
    pruned.into_iter().try_for_each(|(_, id)| ids.try_push(id))?;
    Ok(ids)
}
