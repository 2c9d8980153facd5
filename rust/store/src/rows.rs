//! Rows that end in a checksum of their other columns, so that a changed value is never believed.

use std::sync::LazyLock;

use dwindle_core::{NO_TIME, memory};
pub use rusqlite::types::ValueRef as Value;
use rusqlite::{CachedStatement, Connection, Params};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::error::{Error, Result};

/// A table's name, and the statements that read and write whole rows of it.
pub struct Table<const N: usize> {
    pub name: &'static str,
    /// Its `N` columns, and then `checksum`.
    pub select_all: &'static str,
    /// The statements that insert one row, and [`ROWS_PER_INSERT`] rows.
    pub inserts: LazyLock<[String; 2]>,
}

/// One statement for many rows keeps SQLite's place in the table, and so inserts them much faster.
const ROWS_PER_INSERT: usize = 32;

pub fn insert_statements(table: &str, columns: usize) -> [String; 2] {
    let row = format!("({}?)", "?, ".repeat(columns));
    // A failed write is rolled back whole, so SQLite need not keep a journal for the statement.
    [1, ROWS_PER_INSERT]
        .map(|rows| format!("INSERT OR FAIL INTO {table} VALUES {}", vec![&*row; rows].join(", ")))
}

/// Inserts a known number of rows. None of them can be read until all have been pushed.
pub struct Inserter<'a, const N: usize> {
    connection: &'a Connection,
    statements: &'a [String; 2],
    rows_to_come: usize,
    /// The statement that is being filled, with how many rows it has and how many it takes.
    filling: Option<(CachedStatement<'a>, usize, usize)>,
}

impl<const N: usize> Inserter<'_, N> {
    #[inline]
    pub fn push(&mut self, values: &[Value; N]) -> Result<()> {
        keep_memory_to_spare()?;
        let (statement, bound, size) = match &mut self.filling {
            Some(filling) => filling,
            filling => {
                let is_many = self.rows_to_come >= ROWS_PER_INSERT;
                let statement =
                    self.connection.prepare_cached(&self.statements[usize::from(is_many)])?;
                filling.insert((statement, 0, if is_many { ROWS_PER_INSERT } else { 1 }))
            }
        };
        bind(statement, *bound * (N + 1), values)?;
        *bound += 1;
        self.rows_to_come -= 1;
        if bound == size {
            statement.raw_execute()?;
            *bound = 0;
            if self.rows_to_come < *size {
                self.filling = None;
            }
        }
        Ok(())
    }
}

/// Declares a [`Table`], and a macro of its name that puts a clause after its `SELECT`.
macro_rules! table {
    ($constant:ident, $name:ident, $count:literal, $columns:literal) => {
        macro_rules! $name {
            ($clause:literal) => {
                concat!("SELECT ", $columns, ", checksum FROM ", stringify!($name), " ", $clause)
            };
        }
        pub static $constant: $crate::rows::Table<$count> = $crate::rows::Table {
            name: stringify!($name),
            select_all: $name!(""),
            inserts: std::sync::LazyLock::new(|| {
                $crate::rows::insert_statements(stringify!($name), $count)
            }),
        };
    };
}
pub(crate) use table;

/// The low 32 bits, signed, of the XXH3 of nine bytes for each value: its type, and then the number
/// itself or the XXH3 of the text.
#[inline(always)]
fn checksum<const N: usize>(values: &[Value; N]) -> i64 {
    let mut encoded = [[0; 9]; N];
    for (bytes, &value) in encoded.iter_mut().zip(values) {
        let (kind, bits) = match value {
            Value::Null => (0, 0),
            Value::Integer(number) => (1, number.cast_unsigned()),
            Value::Real(number) => (2, number.to_bits()),
            Value::Text(bytes) => (3, xxh3_64(bytes)),
            Value::Blob(bytes) => (4, xxh3_64(bytes)),
        };
        bytes[0] = kind;
        bytes[1..].copy_from_slice(&bits.to_le_bytes());
    }
    (xxh3_64(encoded.as_flattened()) as i32).into()
}

/// Binds a row and its checksum to the parameters after the first `skipped`.
#[inline]
fn bind<const N: usize>(
    statement: &mut CachedStatement,
    skipped: usize,
    values: &[Value; N],
) -> Result<()> {
    for (place, value) in (skipped + 1..).zip(values) {
        statement.raw_bind_parameter(place, value)?;
    }
    Ok(statement.raw_bind_parameter(skipped + N + 1, checksum(values))?)
}

/// SQLite's cache grows until the memory runs out, and rusqlite's own allocations would then abort.
#[inline]
fn keep_memory_to_spare() -> Result<()> {
    Ok(memory::spend(0)?)
}

/// Runs a statement whose parameters are a whole row, and then its checksum.
#[inline]
pub fn write<const N: usize>(statement: &mut CachedStatement, values: &[Value; N]) -> Result<()> {
    keep_memory_to_spare()?;
    bind(statement, 0, values)?;
    match statement.raw_execute()? {
        1 => Ok(()),
        _ => Err(Error::damaged("a row that was just read is missing")),
    }
}

pub fn execute(connection: &Connection, sql: &str, parameters: impl Params) -> Result<usize> {
    Ok(connection.prepare_cached(sql)?.execute(parameters)?)
}

/// The one number that a statement gives, or `None` for a null.
pub fn number(connection: &Connection, sql: &str, parameters: impl Params) -> Result<Option<i64>> {
    Ok(connection.prepare_cached(sql)?.query_row(parameters, |row| row.get(0))?)
}

impl<const N: usize> Table<N> {
    /// A table of an earlier format, which is only read, by statements that the caller gives.
    pub fn of_old_format(name: &'static str) -> Self {
        Self { name, select_all: "", inserts: LazyLock::new(Default::default) }
    }

    pub fn insert(&self, connection: &Connection, values: &[Value; N]) -> Result<()> {
        self.inserter(connection, 1).push(values)
    }

    pub fn inserter<'a>(&'a self, connection: &'a Connection, rows: usize) -> Inserter<'a, N> {
        Inserter { connection, statements: &self.inserts, rows_to_come: rows, filling: None }
    }

    /// The statement for [`write`].
    pub fn insert_one(&self) -> &str {
        &self.inserts[0]
    }

    /// Runs an `UPDATE` whose parameters are numbered as the columns are.
    pub fn update(&self, connection: &Connection, sql: &str, values: &[Value; N]) -> Result<()> {
        write(&mut connection.prepare_cached(sql)?, values)
    }

    /// Gives `read` each whole row that `select` finds, once it has been checked. Returns how many.
    #[inline]
    pub fn each(
        &self,
        connection: &Connection,
        select: &str,
        parameters: impl Params,
        mut read: impl FnMut([Value; N]) -> Result<()>,
    ) -> Result<usize> {
        keep_memory_to_spare()?;
        let mut statement = connection.prepare_cached(select)?;
        let mut rows = statement.query(parameters)?;
        let mut count = 0;
        while let Some(row) = rows.next()? {
            let mut values = [Value::Null; N];
            for (place, value) in values.iter_mut().enumerate() {
                *value = row.get_ref(place)?;
            }
            if row.get_ref(N)? != Value::Integer(checksum(&values)) {
                return Err(Error::damaged(format!(
                    "a row of {} is not as it was written",
                    self.name
                )));
            }
            read(values)?;
            count += 1;
        }
        Ok(count)
    }

    /// As [`each`](Self::each), for a `select` that finds one row or none.
    pub fn one<T>(
        &self,
        connection: &Connection,
        select: &str,
        parameters: impl Params,
        mut read: impl FnMut([Value; N]) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut found = None;
        self.each(connection, select, parameters, |values| {
            found = Some(read(values)?);
            Ok(())
        })?;
        Ok(found)
    }

    /// As [`one`](Self::one), for a row that must be there.
    pub fn only<T>(
        &self,
        connection: &Connection,
        select: &str,
        parameters: impl Params,
        read: impl FnMut([Value; N]) -> Result<T>,
    ) -> Result<T> {
        self.one(connection, select, parameters, read)?.ok_or_else(|| self.has_lost_rows())
    }

    /// Checks a count of rows against the one that was written down.
    pub fn check_count(&self, found: usize, expected: i64) -> Result<()> {
        if found as i64 == expected { Ok(()) } else { Err(self.has_lost_rows()) }
    }

    pub fn has_lost_rows(&self) -> Error {
        Error::damaged(format!("{} has lost or gained a row", self.name))
    }

    /// Replaces the table's rows by those of another file's, which are checked. Returns how many.
    pub fn copy(
        &self,
        source: &Connection,
        target: &Connection,
        stop: &crate::Stop,
    ) -> Result<usize> {
        self.clear(target)?;
        let mut insert = target.prepare_cached(self.insert_one())?;
        self.each(source, self.select_all, [], |values| {
            stop.check()?;
            write(&mut insert, &values)
        })
    }

    /// Adds the checksums of all its rows to a hash.
    pub fn hash_checksums(
        &self,
        connection: &Connection,
        hash: &mut Xxh3Default,
        stop: &crate::Stop,
    ) -> Result<()> {
        // A sum does not depend on the order in which SQLite finds the rows.
        let mut sum = 0u64;
        let mut statement = connection.prepare(&format!("SELECT checksum FROM {}", self.name))?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            stop.check()?;
            sum = sum.wrapping_add(xxh3_64(&integer::<i64>(row.get_ref(0)?)?.to_le_bytes()));
        }
        hash.update(&sum.to_le_bytes());
        Ok(())
    }

    pub fn clear(&self, connection: &Connection) -> Result<()> {
        Ok(connection.execute_batch(&format!("DELETE FROM {}", self.name))?)
    }
}

/// The statement for [`check_absent`]. `$same_row` matches the row `b` to the index's entry `a`.
macro_rules! neighbours {
    ($table:literal, $key:literal, $same_row:literal) => {
        concat!(
            "SELECT ",
            $crate::rows::neighbours!(@ $table, $key, $same_row, ">=", "ASC", "<"),
            " AND ",
            $crate::rows::neighbours!(@ $table, $key, $same_row, "<", "DESC", ">"),
        )
    };
    (@ $table:literal, $key:literal, $same_row:literal, $side:literal, $order:literal, $beyond:literal) => {
        concat!(
            "coalesce((SELECT coalesce(a.", $key, " != ?1",
            " AND a.", $key, " = (SELECT b.", $key, " FROM ", $table, " AS b NOT INDEXED WHERE ", $same_row, ")",
            " AND coalesce(a.", $key, " ", $beyond, " (SELECT c.", $key, " FROM ", $table, " AS c WHERE c.", $key,
            " ", $side, " ?1 ORDER BY c.", $key, " ", $order, " LIMIT 1 OFFSET 1), 1), 0)",
            " FROM ", $table, " AS a WHERE a.", $key, " ", $side, " ?1 ORDER BY a.", $key, " ", $order, " LIMIT 1), 1)"
        )
    };
}
pub(crate) use neighbours;

/// Checks that a key which was not found is really absent.
///
/// An index has no checksums. But a search that a damaged entry leads astray ends next to that entry,
/// so the two entries around the gap are compared with their rows, and for order with those beyond.
pub fn check_absent(connection: &Connection, neighbours: &str, key: Value) -> Result<()> {
    match number(connection, neighbours, [key])? {
        Some(1) => Ok(()),
        _ => Err(out_of_place()),
    }
}

/// Checks that the keys of a scan rise. A damaged page may list one sound row in place of another,
/// which neither a checksum nor a count shows.
#[derive(Default)]
pub struct Rising(Option<i64>);

impl Rising {
    #[inline]
    pub fn check(&mut self, key: Value) -> Result<()> {
        let key = integer(key)?;
        if self.0.replace(key) < Some(key) { Ok(()) } else { Err(out_of_place()) }
    }
}

pub fn out_of_place() -> Error {
    Error::damaged("a row, or its entry in an index, is out of place")
}

fn wrong_type() -> Error {
    Error::damaged("a value is of the wrong type")
}

/// Any integer type, if the value is in its range.
#[inline]
pub fn integer<T: TryFrom<i64>>(value: Value) -> Result<T> {
    match value {
        Value::Integer(number) => number.try_into().map_err(|_| wrong_type()),
        _ => Err(wrong_type()),
    }
}

#[inline]
pub fn flag(value: Value) -> Result<bool> {
    integer::<i64>(value).map(|number| number != 0)
}

/// [`NO_TIME`] for a null.
#[inline]
pub fn time(value: Value) -> Result<i64> {
    if value == Value::Null { Ok(NO_TIME) } else { integer(value) }
}

#[inline]
pub fn text<'a>(value: Value<'a>) -> Result<Option<&'a str>> {
    match value {
        Value::Null => Ok(None),
        Value::Text(bytes) => str::from_utf8(bytes).map(Some).map_err(|_| wrong_type()),
        _ => Err(wrong_type()),
    }
}

#[inline]
pub fn of_integer(number: impl Into<i64>) -> Value<'static> {
    Value::Integer(number.into())
}

#[inline]
pub fn of_time(at: i64) -> Value<'static> {
    if at == NO_TIME { Value::Null } else { Value::Integer(at) }
}

#[inline]
pub fn of_text(text: Option<&str>) -> Value<'_> {
    text.map_or(Value::Null, |text| Value::Text(text.as_bytes()))
}

#[inline]
pub fn blob<'a>(value: Value<'a>) -> Result<&'a [u8]> {
    if let Value::Blob(bytes) = value { Ok(bytes) } else { Err(wrong_type()) }
}
