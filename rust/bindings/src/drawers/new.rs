//! Drawers that are being gathered from a table or a stream, for an index or a store.

use dwindle_core::{
    Batch, Error as CoreError, Field, NO_LABEL, Result as CoreResult, TimeParser, first_error,
    memory, read_labels,
};
use dwindle_store::drawers::{MOST_TEXT_BYTES, Texts, WholeDrawers};
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::metadata::read_metadata;
use crate::error::{Result, invalid, not_unicode};
use crate::input::fields::Columns;
use crate::input::keys::read_key;
use crate::input::times::TimeSettings;
use crate::input::vectors::read_vectors;
use crate::runtime::detached_if_large;
use crate::table::gathered::text_of;
use crate::table::offered::Offered;

#[pyclass(module = "dwindle._native")]
pub struct NewDrawers {
    parser: TimeParser,
    /// The importance of a batch that has no such column, where that is not 1.
    default_importance: Option<f32>,
    pub drawers: WholeDrawers,
    /// Whether a column was read as the metadata, which otherwise comes only from `rest`.
    pub has_metadata_column: bool,
    /// How many rows the caller has given so far, and those of them that were left out.
    rows: usize,
    left_out: Vec<usize>,
}

#[pymethods]
impl NewDrawers {
    #[new]
    #[pyo3(signature = (times, default_importance=None))]
    fn new(times: &TimeSettings, default_importance: Option<f32>) -> Self {
        Self {
            parser: times.parser(),
            default_importance,
            drawers: WholeDrawers::default(),
            has_metadata_column: false,
            rows: 0,
            left_out: Vec::new(),
        }
    }

    fn offer(&mut self, columns: &Bound<PyList>, more_to_come: bool) -> Result<Offered> {
        let _ = more_to_come;
        let py = columns.py();
        let columns = Columns::new(columns, false)?;
        if columns.len == 0 {
            return Ok(Offered { has_gaps: false });
        }
        let (mut more, left_out) = self.read(py, &columns)?;
        if let (None, Some(importance)) =
            (&more.scoring.columns.importance, self.default_importance)
        {
            more.scoring.columns.importance =
                Some(memory::collect(std::iter::repeat_n(importance, more.len()))?);
        }
        self.has_metadata_column |= columns.unread(py, Field::Metadata).is_some();
        self.drawers.append(more).map_err(|error| renumbered(error, &left_out))?;
        self.left_out.try_reserve(left_out.len())?;
        self.left_out.extend(left_out.iter().map(|row| self.rows + row));
        self.rows += columns.len;
        Ok(Offered { has_gaps: !left_out.is_empty() })
    }

    /// Says that these drawers are meant to have no group.
    fn mean_ungrouped(&mut self) {
        self.drawers.scoring.is_meant_ungrouped = true;
    }

    /// Puts them all in one group, and refuses any that names another.
    fn assign_group(&mut self, group: &Bound<PyAny>) -> Result<()> {
        let assigned = self.drawers.scoring.assign_group(read_key("group", group)?.get(0));
        Ok(assigned.map_err(|error| self.with_callers_row(error))?)
    }
}

impl NewDrawers {
    /// One batch, and the rows that were left out of it for a missing value.
    fn read(&self, py: Python<'_>, columns: &Columns) -> Result<(WholeDrawers, Vec<usize>)> {
        let ids = columns.get(Field::Id).ok_or_else(|| invalid("id", "is required"))?;
        let (scoring, content, [fact_key, episode]) = detached_if_large(py, columns.len, || {
            let scoring = Batch::read(
                &columns.of_drawers(&self.parser),
                &ids,
                columns.get(Field::Group).as_ref(),
            );
            (
                scoring,
                read_contents(columns),
                [Field::FactKey, Field::Episode].map(|field| read_names(columns, field)),
            )
        });
        let metadata = read_metadata(
            columns.unread(py, Field::Metadata),
            columns.unread(py, Field::Rest),
            columns.len,
        );
        let vector = columns.unread(py, Field::Vector).map(read_vectors).transpose();
        first_error([
            failure(&scoring),
            failure(&content),
            failure(&metadata),
            failure(&vector),
            failure(&fact_key),
            failure(&episode),
        ])?;

        let (scoring, left_out) = scoring?;
        let mut drawers = WholeDrawers {
            scoring,
            content: content?,
            metadata: metadata?,
            vector: vector?,
            fact_key: fact_key?,
            episode: episode?,
        };
        if !left_out.is_empty() {
            drawers.drop_rows(&left_out);
        }
        Ok((drawers, left_out))
    }

    /// An error about the rows that were kept, with its row as the caller counts it.
    pub fn with_callers_row(&self, error: CoreError) -> CoreError {
        renumbered(error, &self.left_out)
    }
}

fn renumbered(error: CoreError, left_out: &[usize]) -> CoreError {
    error.renumbered(|mut row| {
        for &gone in left_out {
            if gone <= row {
                row += 1;
            }
        }
        Some(row)
    })
}

fn failure<T>(outcome: &CoreResult<T>) -> CoreResult<()> {
    outcome.as_ref().map(drop).map_err(Clone::clone)
}

fn read_contents(columns: &Columns) -> CoreResult<Option<Texts>> {
    const NAME: &str = "content";
    let Some(column) = columns.get(Field::Content) else { return Ok(None) };
    let mut contents = Texts::default();
    let scratch = &mut Vec::new();
    for row in 0..columns.len {
        let bytes = text_of(Field::Content, column.cell(row, scratch), row)?.unwrap_or_default();
        if bytes.len() > MOST_TEXT_BYTES {
            let problem = format!(
                "is {} bytes long, and the limit is 1 MiB; split it, or keep it elsewhere",
                bytes.len()
            );
            return Err(CoreError::input(NAME, Some(row), problem));
        }
        contents.set(row, str::from_utf8(bytes).map_err(|_| not_unicode(NAME, Some(row)))?)?;
    }
    Ok(Some(contents))
}

/// The fact keys or the episodes.
fn read_names(columns: &Columns, field: Field) -> CoreResult<Option<Texts>> {
    let Some(column) = columns.get(field) else { return Ok(None) };
    let (names, codes) = read_labels(field.name(), &column, columns.len)?;
    let mut texts = Texts::default();
    for (row, &code) in codes.iter().enumerate().filter(|(_, code)| **code != NO_LABEL) {
        names.get(code as usize).with_text(|name| texts.set(row, name))?;
    }
    Ok(Some(texts))
}
