//! Whole drawers on their way into a store or out of it.

use dwindle_core::{Batch, Result, memory};

/// A field that is `None` was not given, or is one that no drawer has.
#[derive(Default)]
pub struct Whole {
    pub scoring: Batch,
    pub content: Option<Vec<Option<String>>>,
    /// As JSON.
    pub metadata: Option<Vec<Option<String>>>,
    pub vector: Option<Vectors>,
    pub fact_key: Option<Vec<Option<String>>>,
}

/// Vectors end to end. A row that has none has an empty one.
#[derive(Default)]
pub struct Vectors {
    pub values: Vec<f32>,
    pub ends: Vec<usize>,
}

impl Vectors {
    pub fn get(&self, row: usize) -> Option<&[f32]> {
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        Some(&self.values[start..self.ends[row]]).filter(|values| !values.is_empty())
    }

    /// Ends a row after the values that have been added since the last.
    pub fn end_row(&mut self) -> Result<()> {
        memory::push(&mut self.ends, self.values.len())
    }

    pub fn push(&mut self, vector: &[f32]) -> Result<()> {
        self.values.try_reserve(vector.len())?;
        self.values.extend_from_slice(vector);
        self.end_row()
    }
}

impl Whole {
    pub fn len(&self) -> usize {
        self.scoring.ids.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its size, in rows of scoring columns alone.
    pub(super) fn weight(&self) -> usize {
        let texts = [&self.content, &self.metadata].into_iter().flatten().flatten().flatten();
        let floats = self.vector.as_ref().map_or(0, |vectors| vectors.values.len());
        self.len() + (texts.map(String::len).sum::<usize>() + 4 * floats) / 1000
    }

    /// Appends the next batch of a stream.
    pub fn append(&mut self, more: Self) -> Result<()> {
        let (len, total) = (self.len(), self.len() + more.len());
        if len == 0 {
            *self = more;
            return Ok(());
        }
        self.scoring.append(more.scoring)?;
        for (ours, theirs) in [
            (&mut self.content, more.content),
            (&mut self.metadata, more.metadata),
            (&mut self.fact_key, more.fact_key),
        ] {
            if ours.is_some() || theirs.is_some() {
                let ours = ours.get_or_insert_default();
                ours.try_reserve(total - ours.len())?;
                ours.resize(len, None);
                ours.extend(theirs.into_iter().flatten());
                ours.resize(total, None);
            }
        }
        if self.vector.is_some() || more.vector.is_some() {
            let ours = self.vector.get_or_insert_default();
            for row in ours.ends.len()..total {
                let theirs = more.vector.as_ref().zip(row.checked_sub(len));
                ours.push(theirs.and_then(|(vectors, row)| vectors.get(row)).unwrap_or_default())?;
            }
        }
        Ok(())
    }
}

/// A row's value in a column of text that may be absent.
pub(super) fn text_at(column: &Option<Vec<Option<String>>>, row: usize) -> Option<&str> {
    column.as_ref()?[row].as_deref()
}
