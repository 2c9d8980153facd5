//! One write to a drawer store. It changes rows, and keeps the counts, the sums of vectors and the log of
//! changes in step with them. What a write may do is for its callers to check.

use dwindle_core::{Batch, DecaySettings, Error as CoreError, Keys, memory};
use hashbrown::HashMap;
use rusqlite::Connection;

use super::file::changes::ChangeLog;
use super::file::drawer::{DRAWERS, Drawer, content_hash};
use super::file::group::{GROUPS, Group, UNGROUPED};
use super::file::name::Name;
use super::file::parts::{self, Location, Parts, StoredParts, TEXT, TEXTS, VECTOR, VECTOR_PIECES};
use super::file::schema::CONTENT_TABLES;
use super::file::state::{CONFIG, MODEL, State, random_number};
use super::file::vector_sums::{SumChanges, read_sum};
use crate::database::note_removal;
use crate::error::{Error, Result};
use crate::rows::{execute, of_text};
use crate::stop::Stop;

pub struct Writer<'a> {
    pub connection: &'a Connection,
    pub stop: &'a Stop,
    /// The state when the write began, and as it is by now.
    pub before: State,
    pub state: State,
    /// The groups that this write has looked at, by id.
    groups: HashMap<i64, OpenGroup>,
    last_group_id: Option<i64>,
    log: ChangeLog,
    sums: SumChanges,
    has_removed: bool,
}

struct OpenGroup {
    group: Group,
    has_row: bool,
    has_changed: bool,
}

/// The id of each name in a batch's list of groups.
pub struct GroupIds(Vec<i64>);

impl GroupIds {
    #[inline]
    pub fn of_row(&self, batch: &Batch, row: usize) -> i64 {
        let code = batch.columns.group.as_ref().map(|codes| codes[row] as usize);
        code.and_then(|code| self.0.get(code).copied()).unwrap_or(UNGROUPED)
    }
}

impl<'a> Writer<'a> {
    pub fn new(connection: &'a Connection, stop: &'a Stop) -> Result<Self> {
        Ok(Self::of(connection, stop, State::read(connection)?))
    }

    fn of(connection: &'a Connection, stop: &'a Stop, state: State) -> Self {
        Self {
            connection,
            stop,
            log: ChangeLog::new(state.drawers),
            before: state.clone(),
            state,
            groups: HashMap::new(),
            last_group_id: None,
            sums: SumChanges::default(),
            has_removed: false,
        }
    }

    /// Starts by deleting whatever the store holds, without reading it.
    pub fn of_empty(
        connection: &'a Connection,
        settings: &DecaySettings,
        stop: &'a Stop,
    ) -> Result<Self> {
        for table in CONTENT_TABLES {
            connection.execute_batch(&format!("DELETE FROM {table}"))?;
        }
        let mut writer = Self::of(connection, stop, State::default());
        writer.state.cursor_key = random_number();
        writer.log.note_everything();
        writer.set_config(settings)?;
        Ok(writer)
    }

    pub fn set_config(&mut self, settings: &DecaySettings) -> Result<()> {
        self.has_removed |= execute(self.connection, "DELETE FROM config", [])? > 0;
        self.log.note_config();
        CONFIG.insert(self.connection, &[of_text(Some(&settings.to_json()))])
    }

    /// Checks the kinds of a batch's ids and groups, or takes them for the store's. Then finds each
    /// group's id, which is a new one if the group has no drawers yet.
    pub fn admit(&mut self, batch: &Batch) -> Result<GroupIds> {
        let state = &mut self.state;
        state.ids.check_kind("id", &batch.ids, Some(0))?;
        state.groups.check_kind("group", &batch.groups, batch.first_grouped())?;
        for (ours, theirs) in [(&mut state.ids, &batch.ids), (&mut state.groups, &batch.groups)] {
            match theirs {
                Keys::Unset => {}
                Keys::Ints(_) => *ours = Keys::Ints(Vec::new()),
                _ => *ours = Keys::Uuids(Vec::new()),
            }
        }

        let names = &batch.groups;
        let mut ids = memory::with_capacity(names.len())?;
        // The batches of a stream each list their own names, so one may come twice.
        let mut known = HashMap::new();
        known.try_reserve(names.len()).map_err(CoreError::from)?;
        for (done, name) in names.iter().enumerate() {
            self.stop.check_for(done)?;
            let id =
                known.get(&name).copied().map_or_else(|| self.id_of_group(Name::of(name)), Ok)?;
            known.insert(name, id);
            ids.push(id);
        }
        Ok(GroupIds(ids))
    }

    fn id_of_group(&mut self, name: Name) -> Result<i64> {
        let stored =
            if self.state.drawers == 0 { None } else { Group::named(self.connection, &name)? };
        if let Some(group) = stored {
            return self.open_group(group, true);
        }
        let last = self.last_group_id.map_or_else(|| Group::last_id(self.connection), Ok)?;
        self.last_group_id = Some(last + 1);
        self.open_group(Group::new(last + 1, Some(name.into_owned()?)), false)
    }

    /// Takes on a group, and returns its id.
    pub fn open_group(&mut self, group: Group, has_row: bool) -> Result<i64> {
        let id = group.id;
        self.groups.try_reserve(1).map_err(CoreError::from)?;
        self.groups.entry(id).or_insert(OpenGroup { group, has_row, has_changed: !has_row });
        Ok(id)
    }

    fn opened(&mut self, id: i64) -> Result<&mut OpenGroup> {
        if !self.groups.contains_key(&id) {
            match Group::with_id(self.connection, id)? {
                Some(group) => self.open_group(group, true)?,
                None if id == UNGROUPED => self.open_group(Group::new(id, None), false)?,
                None => return Err(Error::damaged("a drawer's group is missing")),
            };
        }
        Ok(self.groups.get_mut(&id).expect("it was just put there"))
    }

    pub fn group_name(&mut self, id: i64) -> Result<Option<&Name<'static>>> {
        Ok(self.opened(id)?.group.name.as_ref())
    }

    /// Notes that some `parts` of a drawer changed, or only its own row, and that its group has `added` more.
    pub fn note(&mut self, group_id: i64, number: i64, parts: u8, added: i64) -> Result<()> {
        let open = self.opened(group_id)?;
        open.group.drawers += added;
        open.has_changed = true;
        self.state.drawers += added;
        self.log.note(group_id, number, parts)
    }

    /// Adds `count` drawers, which should come in order of group and number: each page is then written
    /// once, and a group's pages follow each other in the file.
    pub fn insert<'d>(
        &mut self,
        count: usize,
        drawer_at: impl Fn(usize) -> Drawer<'d>,
        parts_at: impl Fn(usize) -> Parts<'d>,
    ) -> Result<()> {
        let connection = self.connection;
        // The group, number and location of each drawer that has any parts.
        let mut with_parts = Vec::new();
        let mut rows = DRAWERS.inserter(connection, count);
        for at in 0..count {
            self.stop.check_for(at)?;
            let mut drawer = drawer_at(at);
            let parts = parts_at(at);
            self.note(drawer.group_id, drawer.number, parts.bits(), 1)?;
            let group =
                &mut self.groups.get_mut(&drawer.group_id).expect("it was just noted").group;
            drawer.location = Location {
                place: group.take_place(&mut self.state.last_extent),
                parts: parts.bits(),
            };
            drawer.content_hash =
                parts.content.map(|content| content_hash(content, drawer.episode.as_deref()));
            rows.push(&drawer.values())?;
            if parts.bits() != 0 {
                memory::push(
                    &mut with_parts,
                    (at, drawer.group_id, drawer.number, drawer.location),
                )?;
            }
        }
        self.insert_parts(
            with_parts.iter().map(|&(at, group_id, number, location)| {
                (group_id, number, location, parts_at(at))
            }),
        )
    }

    /// Writes the parts that each location's bits name.
    fn insert_parts<'d>(
        &mut self,
        drawers: impl Iterator<Item = (i64, i64, Location, Parts<'d>)> + Clone,
    ) -> Result<()> {
        let connection = self.connection;
        let having = |part: u8| {
            drawers.clone().filter(move |(_, _, location, _)| location.parts & part != 0)
        };
        let count = having(TEXT).count();
        let mut texts = TEXTS.inserter(connection, count);
        for (_, number, location, parts) in having(TEXT) {
            self.stop.check_for(count)?;
            texts.push(&parts.text_values(location.place, number))?;
        }
        self.state.texts += count as i64;

        let vectors = having(VECTOR).filter_map(|(group_id, _, location, parts)| {
            Some((group_id, location.place, parts.vector?))
        });
        let count = vectors.clone().map(|(.., vector)| parts::pieces_of(vector.len())).sum();
        let mut pieces = VECTOR_PIECES.inserter(connection, count);
        for (group_id, place, vector) in vectors {
            self.stop.check_for(count / 4)?;
            self.admit_vector(vector.len(), None)?;
            parts::push_vector(&mut pieces, place, vector)?;
            self.sums.of_group(connection, group_id)?.add(vector)?;
            self.state.vectors += 1;
        }
        Ok(())
    }

    /// Checks a vector's length, or takes it for the store's.
    pub fn admit_vector(&mut self, length: usize, row: Option<usize>) -> Result<()> {
        self.state.check_dimensions(length, row)?;
        if self.state.dimensions == 0 {
            self.state.dimensions = length;
            self.state.vector_generation = random_number();
        }
        Ok(())
    }

    pub fn stored_parts(&self, drawer: &Drawer) -> Result<StoredParts> {
        StoredParts::read(self.connection, drawer.location, self.state.dimensions)
    }

    /// Changes only a drawer's own row. Its group, its parts and its episode stay.
    pub fn overwrite_row(&mut self, new: &Drawer, changed_parts: u8) -> Result<()> {
        const UPDATE: &str = "UPDATE drawers SET importance = ?4, created_at = ?5, last_accessed_at = ?6, \
            access_count = ?7, domain = ?8, pinned = ?9, expires_at = ?10, fact_key = ?11, episode = ?12, \
            parts = ?13, content_hash = ?15, checksum = ?16 WHERE group_id = ?1 AND number = ?2";
        DRAWERS.update(self.connection, UPDATE, &new.values())?;
        self.has_removed = true;
        self.note(new.group_id, new.number, changed_parts, 0)
    }

    /// Puts `new`, with these `parts`, in the place of `old`, whose parts are `stored`.
    pub fn overwrite(
        &mut self,
        old: &Drawer,
        stored: Parts,
        mut new: Drawer,
        parts: Parts,
    ) -> Result<()> {
        if new.group_id != old.group_id {
            self.delete(old.group_id, old.number, old.location)?;
            return self.insert(1, |_| new.clone(), |_| parts);
        }
        let place = old.location.place;
        let changed = stored.differences(&parts);
        // The content and the metadata share a row.
        let rewritten = if changed & TEXT != 0 { changed | TEXT } else { changed };
        if let Some(vector) = stored.vector.filter(|_| rewritten & VECTOR != 0) {
            self.sums.of_group(self.connection, old.group_id)?.subtract(vector)?;
        }
        self.delete_parts(Location { place, parts: old.location.parts & rewritten })?;
        let written = Location { place, parts: parts.bits() & rewritten };
        self.insert_parts(std::iter::once((new.group_id, new.number, written, parts)))?;
        new.location = Location { place, parts: parts.bits() };
        new.content_hash =
            parts.content.map(|content| content_hash(content, new.episode.as_deref()));
        self.overwrite_row(&new, changed)
    }

    /// Removes a drawer that is there.
    pub fn delete(&mut self, group_id: i64, number: i64, location: Location) -> Result<()> {
        if location.parts & VECTOR != 0 {
            let mut vector = Vec::new();
            parts::read_vector(self.connection, location, self.state.dimensions, &mut vector)?;
            self.sums.of_group(self.connection, group_id)?.subtract(&vector)?;
        }
        self.delete_rows(group_id, number, location)
    }

    /// Removes all of a group's drawers, without reading their vectors. It must be the write's first change.
    pub fn delete_group(&mut self, group: &Group) -> Result<()> {
        let mut drawers = memory::with_capacity(group.drawers as usize)?;
        Drawer::each_in(self.connection, group, |drawer| {
            Ok(memory::push(&mut drawers, (drawer.number, drawer.location))?)
        })?;
        let mut sum = read_sum(self.connection, group.id, self.state.dimensions)?;
        sum.count = -sum.count;
        sum.components.iter_mut().for_each(|component| *component = -*component);
        self.sums.of_group(self.connection, group.id)?.merge(&sum)?;
        for (number, location) in drawers {
            self.stop.check()?;
            self.delete_rows(group.id, number, location)?;
        }
        Ok(())
    }

    fn delete_rows(&mut self, group_id: i64, number: i64, location: Location) -> Result<()> {
        execute(
            self.connection,
            "DELETE FROM drawers WHERE group_id = ? AND number = ?",
            [group_id, number],
        )?;
        self.delete_parts(location)?;
        self.has_removed = true;
        self.note(group_id, number, location.parts, -1)
    }

    fn delete_parts(&mut self, location: Location) -> Result<()> {
        if location.parts & TEXT != 0 {
            parts::delete_text(self.connection, location.place)?;
            self.state.texts -= 1;
        }
        if location.parts & VECTOR != 0 {
            parts::delete_vector(self.connection, location.place)?;
            self.state.vectors -= 1;
        }
        Ok(())
    }

    /// Writes the groups' rows so far, and forgets them. A write that began [`of_empty`](Self::of_empty)
    /// may do so at any time, so that its memory does not grow with the store.
    pub fn write_groups(&mut self) -> Result<()> {
        const UPDATE: &str = "UPDATE groups SET drawers = ?3, version = ?4, next_place = ?5, checksum = ?6 WHERE id = ?1";
        let mut groups = memory::collect(self.groups.drain().map(|(_, open)| open))?;
        groups.retain(|open| open.has_changed);
        groups.sort_unstable_by_key(|open| open.group.id);
        for OpenGroup { mut group, has_row, .. } in groups {
            group.version =
                self.log.version_of_everything(self.connection)?.unwrap_or(group.version);
            match (has_row, group.drawers) {
                (true, 0) => {
                    _ = execute(self.connection, "DELETE FROM groups WHERE id = ?", [group.id])?
                }
                (true, _) => GROUPS.update(self.connection, UPDATE, &group.values())?,
                (false, 0) => {}
                (false, _) => GROUPS.insert(self.connection, &group.values())?,
            }
        }
        Ok(())
    }

    /// Logs the changes, and writes the groups, the sums and the state.
    pub fn finish(mut self) -> Result<()> {
        let connection = self.connection;
        if self.log.is_empty() {
            return Ok(());
        }
        let groups = &mut self.groups;
        let config_version =
            self.log.write(connection, self.state.drawers, |group_id, version| {
                let open = groups.get_mut(&group_id).expect("a group that changed is open");
                std::mem::replace(&mut open.group.version, version)
            })?;
        self.write_groups()?;
        self.sums.write(connection)?;
        if self.state.vectors == 0 && self.state.dimensions != 0 {
            // Any model, with vectors of any length, may be used from here on.
            self.state.dimensions = 0;
            MODEL.clear(connection)?;
        }
        self.state.config_version = config_version.unwrap_or(self.state.config_version);
        if self.state != self.before {
            self.state.write(connection)?;
        }
        if self.has_removed { note_removal(connection) } else { Ok(()) }
    }
}
