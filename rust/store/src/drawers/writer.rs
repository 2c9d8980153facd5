//! One write to a drawer store: it changes rows, and keeps the counts and the log in step with them.

use dwindle_core::{DecaySettings, Error as CoreError, Keys, memory};
use hashbrown::HashMap;
use rusqlite::Connection;

use super::changes::Change;
use super::name::Name;
use super::tables::{
    CONFIG, DRAWERS, Drawer, GROUPS, Group, STATE, State, TEXT_PART, TEXTS, UNGROUPED, VECTOR_PART,
    VECTORS,
};
use super::whole::{Whole, text_at};
use crate::database::note_removal;
use crate::error::{Error, Result};
use crate::headroom;
use crate::rows::{Value, execute, of_integer, of_text};
use crate::stop::Stop;

/// The log keeps a change for every fourth drawer, within these bounds. A process that is further
/// behind reads its groups again.
const KEPT_CHANGES: (i64, i64) = (1024, 1 << 17);
/// It is trimmed once in this many changes.
const TRIM_EVERY: i64 = 256;

pub struct Writer<'a> {
    pub connection: &'a Connection,
    pub stop: &'a Stop,
    /// The state when the write began, and as it is by now.
    pub before: State,
    pub state: State,
    /// The groups that this write touches, by id, and whether each has a row yet.
    groups: HashMap<i64, (Group, bool)>,
    last_group_id: Option<i64>,
    /// The group, number and parts of each drawer that changed. `None` if there are too many.
    changed: Option<Vec<(i64, i64, u8)>>,
    has_new_config: bool,
    has_removed: bool,
}

impl<'a> Writer<'a> {
    pub fn new(connection: &'a Connection, stop: &'a Stop) -> Result<Self> {
        Ok(Self::of(connection, stop, State::read(connection)?))
    }

    fn of(connection: &'a Connection, stop: &'a Stop, state: State) -> Self {
        Self {
            connection,
            stop,
            before: state.clone(),
            state,
            groups: HashMap::new(),
            last_group_id: None,
            changed: Some(Vec::new()),
            has_new_config: false,
            has_removed: false,
        }
    }

    /// Starts by deleting whatever the store holds, without reading it.
    pub fn of_empty(
        connection: &'a Connection,
        settings: &DecaySettings,
        stop: &'a Stop,
    ) -> Result<Self> {
        for table in [STATE.name, GROUPS.name, DRAWERS.name, TEXTS.name, VECTORS.name] {
            connection.execute_batch(&format!("DELETE FROM {table}"))?;
        }
        let mut writer = Self::of(connection, stop, State::default());
        writer.set_config(settings)?;
        Ok(writer)
    }

    pub fn set_config(&mut self, settings: &DecaySettings) -> Result<()> {
        self.has_removed |= execute(self.connection, "DELETE FROM config", [])? > 0;
        self.has_new_config = true;
        self.changed = None;
        CONFIG.insert(self.connection, &[of_text(Some(&settings.to_json()))])
    }

    /// Removes a drawer that is there.
    pub fn delete(&mut self, group_id: i64, number: i64, parts: u8) -> Result<()> {
        execute(
            self.connection,
            "DELETE FROM drawers WHERE group_id = ? AND number = ?",
            [group_id, number],
        )?;
        self.delete_parts(number, parts)?;
        self.has_removed = true;
        self.note(group_id, number, parts, -1)
    }

    /// Puts `new` in the place of `old`. The parts that are `rewritten` become those of `parts`.
    pub fn overwrite(
        &mut self,
        old: &Drawer,
        new: &Drawer,
        parts: Parts,
        rewritten: u8,
    ) -> Result<()> {
        const UPDATE: &str = "UPDATE drawers SET importance = ?4, created_at = ?5, last_accessed_at = ?6, \
            access_count = ?7, domain = ?8, pinned = ?9, expires_at = ?10, fact_key = ?11, parts = ?12, \
            checksum = ?13 WHERE group_id = ?1 AND number = ?2";
        self.delete_parts(old.number, old.parts & rewritten)?;
        self.insert_parts(new.number, parts)?;
        self.has_removed = true;
        if new.group_id == old.group_id {
            DRAWERS.update(self.connection, UPDATE, &new.values())?;
            return self.note(new.group_id, new.number, rewritten, 0);
        }
        self.delete(old.group_id, old.number, 0)?;
        DRAWERS.insert(self.connection, &new.values())?;
        self.note(new.group_id, new.number, TEXT_PART | VECTOR_PART, 1)
    }

    pub fn insert_parts(
        &mut self,
        number: i64,
        Parts { content, metadata, vector }: Parts,
    ) -> Result<()> {
        if content.or(metadata).is_some() {
            TEXTS.insert(
                self.connection,
                &[of_integer(number), of_text(content), of_text(metadata)],
            )?;
            self.state.texts += 1;
        }
        if let Some(vector) = vector {
            VECTORS.insert(
                self.connection,
                &[of_integer(number), Value::Blob(bytemuck::cast_slice(vector))],
            )?;
            self.state.vectors += 1;
        }
        Ok(())
    }

    fn delete_parts(&mut self, number: i64, parts: u8) -> Result<()> {
        if parts & TEXT_PART != 0 {
            execute(self.connection, "DELETE FROM texts WHERE number = ?", [number])?;
            self.state.texts -= 1;
        }
        if parts & VECTOR_PART != 0 {
            execute(self.connection, "DELETE FROM vectors WHERE number = ?", [number])?;
            self.state.vectors -= 1;
        }
        Ok(())
    }

    /// The id of each of these groups, which is a new one if it has no drawers yet.
    pub fn group_ids(&mut self, names: &Keys) -> Result<Vec<i64>> {
        let (mut known, mut ids) = (HashMap::new(), memory::with_capacity(names.len())?);
        known
            .try_reserve(names.len())
            .and(self.groups.try_reserve(names.len()))
            .map_err(CoreError::from)?;
        let is_empty = self.before.drawers == 0;
        for (done, name) in names.iter().enumerate() {
            self.stop.check_for(done)?;
            // The batches of a stream each list their own.
            if let Some(&id) = known.get(&name) {
                ids.push(id);
                continue;
            }
            let own = Name::of(name);
            headroom::for_row(own.text_bytes())?;
            let own = own.into_owned();
            let stored = if is_empty { None } else { Group::named(self.connection, &own)? };
            let has_row = stored.is_some();
            let group = match stored {
                Some(group) => group,
                None => Group { id: self.new_group_id()?, name: Some(own), drawers: 0, version: 0 },
            };
            known.insert(name, group.id);
            ids.push(group.id);
            self.groups.insert(group.id, (group, has_row));
        }
        Ok(ids)
    }

    /// Takes on a group whose drawers have been copied in.
    pub fn adopt(&mut self, group: Group) {
        self.groups.insert(group.id, (group, false));
    }

    fn new_group_id(&mut self) -> Result<i64> {
        let last = self.last_group_id.map_or_else(|| Group::last_id(self.connection), Ok)?;
        Ok(*self.last_group_id.insert(last + 1))
    }

    pub fn group(&mut self, id: i64) -> Result<&mut Group> {
        if !self.groups.contains_key(&id) {
            let entry = match Group::with_id(self.connection, id)? {
                Some(group) => (group, true),
                None if id == UNGROUPED => {
                    (Group { id, name: None, drawers: 0, version: 0 }, false)
                }
                None => return Err(Error::damaged("a drawer's group is missing")),
            };
            self.groups.try_reserve(1).map_err(CoreError::from)?;
            self.groups.insert(id, entry);
        }
        Ok(&mut self.groups.get_mut(&id).expect("it was just put there").0)
    }

    /// Notes that a drawer changed, and that its group has `added` more.
    #[inline]
    pub fn note(&mut self, group_id: i64, number: i64, parts: u8, added: i64) -> Result<()> {
        self.group(group_id)?.drawers += added;
        self.state.drawers += added;
        let most = kept_changes(self.before.drawers) as usize / 2;
        match &mut self.changed {
            Some(changed) if changed.len() < most => changed.push((group_id, number, parts)),
            changed => *changed = None,
        }
        Ok(())
    }

    /// Logs the changes, and writes the groups and the state.
    pub fn finish(mut self) -> Result<()> {
        let connection = self.connection;
        if self.changed.as_ref().is_some_and(Vec::is_empty) {
            return Ok(());
        }
        let first = Change::latest_version(connection)?;
        let mut version = first;
        if let Some(changed) = self.changed.take() {
            for (group_id, number, parts) in changed {
                version = Change::version_after(version);
                let previous = std::mem::replace(&mut self.group(group_id)?.version, version);
                Change { version, previous, group_id, number, parts }.insert(connection)?;
            }
        } else {
            version = Change::version_after(version);
            Change {
                version,
                previous: 0,
                group_id: UNGROUPED,
                number: Change::EVERYTHING,
                parts: 0,
            }
            .insert(connection)?;
            self.groups.values_mut().for_each(|(group, _)| group.version = version);
        }
        let [before, after] = [first, version].map(|version| version >> Change::RANDOM_BITS);
        if before / TRIM_EVERY != after / TRIM_EVERY {
            let oldest = (after - kept_changes(self.state.drawers)) << Change::RANDOM_BITS;
            execute(connection, "DELETE FROM changes WHERE version < ?", [oldest])?;
        }

        let mut groups = memory::collect(self.groups.values())?;
        groups.sort_unstable_by_key(|(group, _)| group.id);
        for (group, has_row) in groups {
            const UPDATE: &str =
                "UPDATE groups SET drawers = ?3, version = ?4, checksum = ?5 WHERE id = ?1";
            match (has_row, group.drawers) {
                (true, 0) => {
                    _ = execute(connection, "DELETE FROM groups WHERE id = ?", [group.id])?
                }
                (true, _) => GROUPS.update(connection, UPDATE, &group.values())?,
                (false, 0) => {}
                (false, _) => GROUPS.insert(connection, &group.values())?,
            }
        }
        if self.state.vectors == 0 {
            self.state.dimensions = 0;
        }
        if self.has_new_config {
            self.state.config_version = version;
        }
        if self.state != self.before {
            self.state.write(connection)?;
        }
        if self.has_removed { note_removal(connection) } else { Ok(()) }
    }
}

fn kept_changes(drawers: i64) -> i64 {
    (drawers / 4).clamp(KEPT_CHANGES.0, KEPT_CHANGES.1)
}

/// What a drawer has outside its own row.
#[derive(Clone, Copy)]
pub struct Parts<'a> {
    pub content: Option<&'a str>,
    pub metadata: Option<&'a str>,
    vector: Option<&'a [f32]>,
}

impl<'a> Parts<'a> {
    #[inline]
    pub fn at(drawers: &'a Whole, row: usize) -> Self {
        Self {
            content: text_at(&drawers.content, row),
            metadata: text_at(&drawers.metadata, row),
            vector: drawers.vector.as_ref().and_then(|vectors| vectors.get(row)),
        }
    }

    pub fn bits(&self) -> u8 {
        let text = if self.content.or(self.metadata).is_some() { TEXT_PART } else { 0 };
        text | if self.vector.is_some() { VECTOR_PART } else { 0 }
    }
}
