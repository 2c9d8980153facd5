//! Reads a drawer store of format 2, whose texts and whole vectors were keyed by a drawer's number.

use dwindle_core::{DecaySettings, memory};
use rusqlite::Connection;

use crate::drawers::file::drawer::Drawer;
use crate::drawers::file::group::{GROUPS, Group};
use crate::drawers::file::name::Name;
use crate::drawers::file::parts::{StoredParts, append_floats};
use crate::drawers::file::state::kind_of;
use crate::drawers::writer::Writer;
use crate::error::{Error, Result};
use crate::rows::{Rising, Table, Value, blob, integer, out_of_place, text};
use crate::stop::Stop;

/// Those that hold anything of the user's.
pub const TABLES: [&str; 6] = ["config", "state", "groups", "drawers", "texts", "vectors"];

const HAS_TEXTS: u8 = 1;
const HAS_VECTOR: u8 = 2;
/// How much is gathered before it is written, so that each table's new pages come in runs.
const BATCH_BYTES: usize = 4 << 20;

/// The old tables, whose names start with `prefix`.
struct Source<'a> {
    connection: &'a Connection,
    prefix: &'a str,
}

impl Source<'_> {
    fn select(&self, table: &str, clause: &str) -> String {
        format!("SELECT * FROM {}{table} {clause}", self.prefix)
    }

    fn only<const N: usize, T>(
        &self,
        table: &'static str,
        number: Option<i64>,
        read: impl FnMut([Value; N]) -> Result<T>,
    ) -> Result<T> {
        let select = self.select(table, number.map_or("", |_| "WHERE number = ?"));
        Table::<N>::of_old_format(table).only(
            self.connection,
            &select,
            rusqlite::params_from_iter(number),
            read,
        )
    }

    fn parts(&self, drawer: &Drawer) -> Result<StoredParts> {
        let mut parts = StoredParts::default();
        if drawer.location.parts & HAS_TEXTS != 0 {
            self.only("texts", Some(drawer.number), |[_, content, metadata]| {
                parts.content = text(content)?.map(memory::copy_text).transpose()?;
                parts.metadata = text(metadata)?.map(memory::copy_text).transpose()?;
                Ok(())
            })?;
        }
        if drawer.location.parts & HAS_VECTOR != 0 {
            self.only("vectors", Some(drawer.number), |[_, vector]| {
                append_floats(blob(vector)?, &mut parts.vector)
            })?;
        }
        Ok(parts)
    }

    fn copy_group(&self, id: i64, expected: i64, writer: &mut Writer) -> Result<()> {
        let table = Table::<12>::of_old_format("drawers");
        let select = self.select("drawers", "WHERE group_id = ? ORDER BY number");
        let mut order = Rising::default();
        let mut batch = Vec::new();
        let mut bytes = 0;
        let count = table.each(self.connection, &select, [id], |values| {
            writer.stop.check()?;
            order.check(values[1])?;
            let drawer = read_drawer(values)?;
            if drawer.group_id != id {
                return Err(out_of_place());
            }
            let parts = self.parts(&drawer)?;
            let texts = [&parts.content, &parts.metadata].into_iter().flatten();
            bytes += 400 + 4 * parts.vector.len() + texts.map(String::len).sum::<usize>();
            memory::push(&mut batch, (drawer, parts))?;
            if bytes > BATCH_BYTES {
                bytes = 0;
                write(&std::mem::take(&mut batch), writer)?;
            }
            Ok(())
        })?;
        table.check_count(count, expected)?;
        write(&batch, writer)
    }
}

/// Its columns are today's first eleven, and then `parts`.
fn read_drawer(old: [Value; 12]) -> Result<Drawer<'static>> {
    let mut values = [Value::Null; 15];
    values[..11].copy_from_slice(&old[..11]);
    values[12] = old[11];
    values[13] = Value::Integer(0);
    Drawer::read(values)?.into_owned()
}

fn write(batch: &[(Drawer, StoredParts)], writer: &mut Writer) -> Result<()> {
    writer
        .insert(batch.len(), |at| batch[at].0.clone(), |at| batch[at].1.borrowed())
        .map_err(Error::input_as_damage)
}

/// Makes the drawers of `source`, whose tables' names start with `prefix`, the only ones of `target`.
pub fn copy(source: &Connection, prefix: &str, target: &Connection, stop: &Stop) -> Result<()> {
    let source = Source { connection: source, prefix };
    let settings = source.only("config", None, |[decay]| {
        Ok(DecaySettings::from_json(text(decay)?.unwrap_or_default())?)
    })?;
    let mut writer = Writer::of_empty(target, &settings, stop)?;
    let counts: [i64; 3] = source.only(
        "state",
        None,
        |[_, last_number, ids, groups, _, drawers, texts, vectors]| {
            writer.state.last_number = integer(last_number)?;
            writer.state.ids = kind_of(ids);
            writer.state.groups = kind_of(groups);
            Ok([integer(drawers)?, integer(texts)?, integer(vectors)?])
        },
    )?;

    let mut order = Rising::default();
    let select = source.select("groups", "ORDER BY id");
    Table::<4>::of_old_format("groups").each(
        source.connection,
        &select,
        [],
        |[id, name, drawers, _]| {
            order.check(id)?;
            let name = Name::read(name)?.map(Name::into_owned).transpose()?;
            let id = writer.open_group(Group::new(integer(id)?, name), false)?;
            source.copy_group(id, integer(drawers)?, &mut writer)?;
            writer.write_groups()
        },
    )?;
    if [writer.state.drawers, writer.state.texts, writer.state.vectors] != counts {
        return Err(GROUPS.has_lost_rows());
    }
    writer.finish()
}
