//! One write to a drawer store. It is all or nothing, so a fault may be found half way.

use dwindle_core::{
    DecaySettings, Error as CoreError, IfUnknown, Key, Keys, first_error, memory, refusals,
};
use hashbrown::HashMap;
use rusqlite::{Connection, ErrorCode};

use super::tables::{
    CONFIG, Change, DRAWERS, Drawer, GROUPS, Group, Name, STATE, State, TEXT_PART, TEXTS,
    UNGROUPED, VECTOR_PART, VECTORS, key_text, read_texts,
};
use super::whole::{Whole, text_at};
use crate::database::note_removal;
use crate::error::{Error, Result};
use crate::rows::{self, Value, execute, of_integer, of_text};
use crate::stop::Stop;

/// The log keeps a change for every fourth drawer, within these bounds. A process that is further
/// behind reads its groups again.
const KEPT_CHANGES: (i64, i64) = (1024, 1 << 17);
/// It is trimmed once in this many changes.
const TRIM_EVERY: i64 = 256;

pub struct Writer<'a> {
    pub connection: &'a Connection,
    stop: &'a Stop,
    before: State,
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

    pub fn add(&mut self, drawers: &Whole, replace: bool) -> Result<usize> {
        let batch = &drawers.scoring;
        self.admit(drawers)?;
        let has_groups = Group::last_id(self.connection)? > UNGROUPED;
        refusals::check_all_are_grouped(batch, || has_groups)?;
        let group_ids = self.group_ids(&batch.groups)?;
        let group_of = |row: usize| {
            let code = batch.columns.group.as_ref().map(|codes| codes[row] as usize);
            code.and_then(|code| group_ids.get(code).copied()).unwrap_or(UNGROUPED)
        };
        let drawer = |row: usize, number: i64| Drawer {
            group_id: group_of(row),
            number,
            id: Name::of(batch.ids.get(row)),
            scoring: batch.columns.get(row),
            domain: batch.domain(row).map(key_text),
            fact_key: text_at(&drawers.fact_key, row).map(Into::into),
            parts: Parts::at(drawers, row).bits(),
        };

        // Each new drawer's group, number and row.
        let mut new = memory::with_capacity(drawers.len())?;
        if replace {
            batch.check_distinct()?;
        }
        for row in 0..drawers.len() {
            self.stop.check_for(row)?;
            let old =
                if replace { Drawer::with_id(self.connection, batch.ids.get(row))? } else { None };
            if let Some(old) = old {
                self.check_group_is_kept(drawers, row, &old, false)?;
                self.overwrite(
                    &old,
                    &drawer(row, old.number),
                    Parts::at(drawers, row),
                    TEXT_PART | VECTOR_PART,
                )?;
            } else {
                self.state.last_number += 1;
                self.insert_parts(self.state.last_number, Parts::at(drawers, row))?;
                new.push((group_of(row), self.state.last_number, row));
            }
        }

        // In the table's own order, so that each page is written once.
        new.sort_unstable();
        let mut insert = self.connection.prepare_cached(DRAWERS.insert)?;
        for (done, &(group_id, number, row)) in new.iter().enumerate() {
            self.stop.check_for(done)?;
            let drawer = drawer(row, number);
            match rows::write(&mut insert, &drawer.values()) {
                Err(error) if error.has_code(ErrorCode::ConstraintViolation) => {
                    self.refuse_id(drawers)?;
                    return Err(error);
                }
                outcome => outcome?,
            }
            self.note(group_id, number, drawer.parts, 1)?;
        }
        Ok(drawers.len())
    }

    /// Finds the first id that is taken, or that the batch has twice.
    fn refuse_id(&self, drawers: &Whole) -> Result<()> {
        let (ids, mut all_new) = (&drawers.scoring.ids, Ok(()));
        for (row, id) in ids.iter().enumerate() {
            self.stop.check_for(row)?;
            if Drawer::with_id(self.connection, id)?
                .is_some_and(|old| old.number <= self.before.last_number)
            {
                all_new = Err(refusals::id_in_use(ids, row));
                break;
            }
        }
        Ok(first_error([all_new, drawers.scoring.check_distinct()])?)
    }

    pub fn update(&mut self, drawers: &Whole, within: Option<&Keys>) -> Result<usize> {
        let batch = &drawers.scoring;
        let within = self.within(within)?;
        self.admit(drawers)?;
        batch.check_distinct()?;
        let group_ids = self.group_ids(&batch.groups)?;
        for (row, id) in batch.ids.iter().enumerate() {
            self.stop.check_for(row)?;
            let old = self.find(id, within.as_deref())?.ok_or_else(|| id.unknown())?;
            let mut new = Drawer { scoring: batch.columns.over(row, old.scoring), ..old.clone() };
            if let Some(codes) = &batch.columns.group {
                self.check_group_is_kept(drawers, row, &old, true)?;
                new.group_id = group_ids.get(codes[row] as usize).copied().unwrap_or(UNGROUPED);
            }
            if batch.columns.domain.is_some() {
                new.domain = batch.domain(row).map(key_text);
            }
            if drawers.fact_key.is_some() {
                new.fact_key = text_at(&drawers.fact_key, row).map(Into::into);
            }

            let (mut parts, mut rewritten) = (Parts::at(drawers, row), 0);
            let mut kept = [None, None];
            if drawers.content.is_some() || drawers.metadata.is_some() {
                rewritten |= TEXT_PART;
                if old.parts & TEXT_PART != 0 {
                    kept = read_texts(self.connection, old.number, |content, metadata| {
                        Ok([content, metadata].map(|text| text.map(str::to_owned)))
                    })?;
                }
            }
            if drawers.content.is_none() {
                parts.content = kept[0].as_deref();
            }
            if drawers.metadata.is_none() {
                parts.metadata = kept[1].as_deref();
            }
            if drawers.vector.is_some() {
                rewritten |= VECTOR_PART;
            }
            new.parts = old.parts & !rewritten | parts.bits();
            self.overwrite(&old, &new, parts, rewritten)?;
        }
        Ok(drawers.len())
    }

    pub fn remove(&mut self, ids: &Keys, within: Option<&Keys>) -> Result<usize> {
        self.state.ids.check_kind("ids", ids, (ids.len() > 1).then_some(0))?;
        let (within, mut removed) = (self.within(within)?, 0);
        for (done, id) in ids.iter().enumerate() {
            self.stop.check_for(done)?;
            if let Some(drawer) = self.find(id, within.as_deref())? {
                self.delete(drawer.group_id, drawer.number, drawer.parts)?;
                removed += 1;
            }
        }
        Ok(removed)
    }

    pub fn remove_groups(&mut self, names: &Keys) -> Result<usize> {
        let mut doomed = Vec::new();
        for group in Group::all_named(self.connection, &self.state, names)? {
            Drawer::each_in(self.connection, &group, |drawer| {
                Ok(memory::push(&mut doomed, (drawer.group_id, drawer.number, drawer.parts))?)
            })?;
        }
        for &(group_id, number, parts) in &doomed {
            self.stop.check()?;
            self.delete(group_id, number, parts)?;
        }
        Ok(doomed.len())
    }

    pub fn access(
        &mut self,
        ids: &Keys,
        within: Option<&Keys>,
        at: i64,
        unknown: IfUnknown,
    ) -> Result<()> {
        const UPDATE: &str = "UPDATE drawers SET last_accessed_at = ?6, access_count = ?7, checksum = ?13 \
            WHERE group_id = ?1 AND number = ?2";
        self.state.ids.check_kind("ids", ids, (ids.len() > 1).then_some(0))?;
        let within = self.within(within)?;
        for (done, id) in ids.iter().enumerate() {
            self.stop.check_for(done)?;
            match self.find(id, within.as_deref())? {
                Some(mut drawer) => {
                    drawer.scoring = drawer.scoring.accessed(at);
                    DRAWERS.update(self.connection, UPDATE, &drawer.values())?;
                    self.note(drawer.group_id, drawer.number, 0, 0)?;
                }
                None if unknown == IfUnknown::Raise => return Err(id.unknown().into()),
                None => {}
            }
        }
        Ok(())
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
    fn overwrite(&mut self, old: &Drawer, new: &Drawer, parts: Parts, rewritten: u8) -> Result<()> {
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

    fn insert_parts(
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

    /// Checks the kinds of a batch's keys and the lengths of its vectors, or takes them for the store's.
    fn admit(&mut self, drawers: &Whole) -> Result<()> {
        let (batch, state) = (&drawers.scoring, &mut self.state);
        state.ids.check_kind("id", &batch.ids, Some(0))?;
        state.groups.check_kind("group", &batch.groups, batch.first_grouped())?;
        for (ours, theirs) in [(&mut state.ids, &batch.ids), (&mut state.groups, &batch.groups)] {
            match theirs {
                Keys::Unset => {}
                Keys::Ints(_) => *ours = Keys::Ints(Vec::new()),
                _ => *ours = Keys::Uuids(Vec::new()),
            }
        }
        for row in 0..drawers.len() {
            let Some(vectors) = &drawers.vector else { break };
            let Some(length) = vectors.get(row).map(<[f32]>::len) else { continue };
            if state.dimensions == 0 {
                state.dimensions = length;
            }
            if length != state.dimensions {
                return Err(wrong_length(length, state.dimensions, Some(row)));
            }
        }
        Ok(())
    }

    fn check_group_is_kept(
        &mut self,
        drawers: &Whole,
        row: usize,
        old: &Drawer,
        is_update: bool,
    ) -> Result<()> {
        let name = self.group(old.group_id)?.name.as_ref().map(Name::key);
        Ok(refusals::check_group_is_kept(&drawers.scoring, row, name, is_update)?)
    }

    /// The sorted ids of these groups.
    fn within(&self, groups: Option<&Keys>) -> Result<Option<Vec<i64>>> {
        let ids = |groups: Vec<Group>| groups.iter().map(|group| group.id).collect();
        groups
            .map(|names| Group::all_named(self.connection, &self.state, names).map(ids))
            .transpose()
    }

    fn find(&self, id: Key, within: Option<&[i64]>) -> Result<Option<Drawer<'static>>> {
        let is_within =
            |drawer: &Drawer| within.is_none_or(|ids| ids.binary_search(&drawer.group_id).is_ok());
        Ok(Drawer::with_id(self.connection, id)?.filter(is_within))
    }

    /// The id of each of these groups, which is a new one if it has no drawers yet.
    fn group_ids(&mut self, names: &Keys) -> Result<Vec<i64>> {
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
            let own = Name::of(name).into_owned();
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

    fn group(&mut self, id: i64) -> Result<&mut Group> {
        if !self.groups.contains_key(&id) {
            let entry = match Group::with_id(self.connection, id)? {
                Some(group) => (group, true),
                None if id == UNGROUPED => {
                    (Group { id, name: None, drawers: 0, version: 0 }, false)
                }
                None => return Err(Error::damaged("a drawer's group is missing")),
            };
            self.groups.insert(id, entry);
        }
        Ok(&mut self.groups.get_mut(&id).expect("it was just put there").0)
    }

    /// Notes that a drawer changed, and that its group has `added` more.
    #[inline]
    fn note(&mut self, group_id: i64, number: i64, parts: u8, added: i64) -> Result<()> {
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

pub fn wrong_length(length: usize, dimensions: usize, row: Option<usize>) -> Error {
    let advice = "embed it with the same model, or first clear theirs with update";
    let problem =
        format!("has {length} numbers, but the store's vectors have {dimensions}; {advice}");
    CoreError::input("vector", row, problem).into()
}

/// What a drawer has outside its own row.
#[derive(Clone, Copy)]
struct Parts<'a> {
    content: Option<&'a str>,
    metadata: Option<&'a str>,
    vector: Option<&'a [f32]>,
}

impl<'a> Parts<'a> {
    #[inline]
    fn at(drawers: &'a Whole, row: usize) -> Self {
        Self {
            content: text_at(&drawers.content, row),
            metadata: text_at(&drawers.metadata, row),
            vector: drawers.vector.as_ref().and_then(|vectors| vectors.get(row)),
        }
    }

    fn bits(&self) -> u8 {
        let text = if self.content.or(self.metadata).is_some() { TEXT_PART } else { 0 };
        text | if self.vector.is_some() { VECTOR_PART } else { 0 }
    }
}
