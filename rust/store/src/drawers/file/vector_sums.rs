//! The sum of each group's unit vectors, and of the whole store's.

use dwindle_core::memory;
use dwindle_core::recall::VectorSum;
use rusqlite::Connection;

use crate::error::{Error, Result};
use crate::rows::{Value, blob, execute, integer, of_integer, table};

table!(VECTOR_SUMS, vector_sums, 3, "group_id, vectors, sum");

/// In place of a group's id: the row for all groups together.
pub const WHOLE_STORE: i64 = -1;

/// A group that has no vectors has no row, and an empty sum.
pub fn read_sum(connection: &Connection, group_id: i64, dimensions: usize) -> Result<VectorSum> {
    let read = |[_, count, sum]: [Value; 3]| {
        let components = match blob(sum)? {
            bytes if bytes.len() == 4 * dimensions => memory::collect(
                bytes.as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes).into()),
            )?,
            bytes if bytes.len() == 8 * dimensions => {
                memory::collect(bytes.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes)))?
            }
            _ => return Err(Error::damaged("a sum of vectors is of the wrong length")),
        };
        Ok(VectorSum { count: integer(count)?, components })
    };
    Ok(VECTOR_SUMS
        .one(connection, vector_sums!("WHERE group_id = ?"), [group_id], read)?
        .unwrap_or_default())
}

/// Adds to a group's sum.
pub fn change_sum(connection: &Connection, group_id: i64, change: &VectorSum) -> Result<()> {
    if change.components.is_empty() {
        return Ok(());
    }
    let mut sum = read_sum(connection, group_id, change.components.len())?;
    sum.merge(change)?;
    if sum.count == 0 {
        return execute(connection, "DELETE FROM vector_sums WHERE group_id = ?", [group_id])
            .map(drop);
    }
    // A small group's sum fits 32 bits, and would otherwise take as much room as two of its vectors.
    let narrow = sum
        .components
        .iter()
        .map(|&component| i32::try_from(component))
        .collect::<Result<Vec<_>, _>>();
    let bytes =
        narrow.as_deref().map_or(bytemuck::cast_slice(&sum.components), bytemuck::cast_slice);
    let values = [of_integer(group_id), of_integer(sum.count), Value::Blob(bytes)];
    VECTOR_SUMS.update(connection, "REPLACE INTO vector_sums VALUES (?, ?, ?, ?)", &values)
}

/// What one write does to the sums. It holds the change to one group at a time.
#[derive(Default)]
pub struct SumChanges {
    group_id: i64,
    of_group: VectorSum,
    of_store: VectorSum,
}

impl SumChanges {
    /// The change to this group's sum, which the caller may add to.
    pub fn of_group(&mut self, connection: &Connection, group_id: i64) -> Result<&mut VectorSum> {
        if group_id != self.group_id {
            self.write_group(connection)?;
            self.group_id = group_id;
        }
        Ok(&mut self.of_group)
    }

    fn write_group(&mut self, connection: &Connection) -> Result<()> {
        let change = std::mem::take(&mut self.of_group);
        change_sum(connection, self.group_id, &change)?;
        Ok(self.of_store.merge(&change)?)
    }

    pub fn write(mut self, connection: &Connection) -> Result<()> {
        self.write_group(connection)?;
        change_sum(connection, WHOLE_STORE, &self.of_store)
    }
}
