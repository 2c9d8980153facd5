//! Drawers that are being gathered from a table or a stream, for an index or a store.

use dwindle_core::{
    Batch, Error as CoreError, Field, NO_LABEL, Result as CoreResult, TimeParser, first_error,
    memory, read_labels,
};
use dwindle_store::drawers::{Vectors, Whole};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::error::{Result, invalid, passed_on};
use crate::imports;
use crate::input::fields::Columns;
use crate::input::times::TimeSettings;
use crate::input::vectors::read_vectors;
use crate::runtime::detached_if_large;
use crate::table::gathered::{not_unicode, read_objects, text_of};

const MAX_TEXT_BYTES: usize = 1 << 20;

type Texts = Vec<Option<String>>;

#[pyclass(module = "dwindle._native")]
pub struct NewDrawers {
    parser: TimeParser,
    pub drawers: Whole,
    /// The caller's rows so far, and those of them that were left out.
    rows: usize,
    left_out: Vec<usize>,
}

#[pymethods]
impl NewDrawers {
    #[new]
    fn new(times: &TimeSettings) -> Self {
        Self { parser: times.parser(), drawers: Whole::default(), rows: 0, left_out: Vec::new() }
    }

    fn offer(&mut self, columns: &Bound<PyList>, more_to_come: bool) -> Result<bool> {
        let _ = more_to_come;
        let (py, columns) = (columns.py(), Columns::new(columns, false)?);
        if columns.len == 0 {
            return Ok(false);
        }
        let ids = columns.get(Field::Id).ok_or_else(|| invalid("id", "is required"))?;
        let (scoring, content, fact_key) = detached_if_large(py, columns.len, || {
            let groups = columns.get(Field::Group);
            let scoring = Batch::read(&columns.of_drawers(&self.parser), &ids, groups.as_ref());
            (scoring, read_contents(&columns), read_fact_keys(&columns))
        });
        let metadata = columns.unread(py, Field::Metadata).map(read_metadata).transpose();
        let vector = columns.unread(py, Field::Vector).map(read_vectors).transpose();
        first_error([
            failure(&scoring),
            failure(&content),
            failure(&metadata),
            failure(&vector),
            failure(&fact_key),
        ])?;

        let (scoring, left_out) = scoring?;
        let mut more = Whole {
            scoring,
            content: content?,
            metadata: metadata?,
            vector: vector?,
            fact_key: fact_key?,
        };
        if !left_out.is_empty() {
            drop_rows(&mut more, &left_out)?;
        }
        self.drawers.append(more).map_err(|error| renumbered(error, &left_out))?;
        self.left_out.try_reserve(left_out.len())?;
        self.left_out.extend(left_out.iter().map(|row| self.rows + row));
        self.rows += columns.len;
        Ok(!left_out.is_empty())
    }
}

impl NewDrawers {
    /// An error about the rows that were kept, with its row as the caller counts it.
    pub fn as_callers(&self, error: CoreError) -> CoreError {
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

/// Takes out of the stored fields the sorted rows that the scoring columns are already without.
fn drop_rows(drawers: &mut Whole, left_out: &[usize]) -> CoreResult<()> {
    let stays = |row: &usize| left_out.binary_search(row).is_err();
    for texts in
        [&mut drawers.content, &mut drawers.metadata, &mut drawers.fact_key].into_iter().flatten()
    {
        let mut rows = 0..;
        texts.retain(|_| rows.next().is_some_and(|row| stays(&row)));
    }
    if let Some(all) = drawers.vector.take() {
        let kept = drawers.vector.insert(Vectors::default());
        (0..all.ends.len())
            .filter(stays)
            .try_for_each(|row| kept.push(all.get(row).unwrap_or_default()))?;
    }
    Ok(())
}

/// A copy of text that is within the limit.
fn kept_text(field: Field, bytes: &[u8], row: usize) -> CoreResult<String> {
    if bytes.len() > MAX_TEXT_BYTES {
        let problem = format!(
            "is {} bytes long, and the limit is 1 MiB; split it, or keep it elsewhere",
            bytes.len()
        );
        return Err(CoreError::input(field.name(), Some(row), problem));
    }
    String::from_utf8(memory::copy(bytes)?).map_err(|_| not_unicode(field.name(), Some(row)))
}

fn read_contents(columns: &Columns) -> CoreResult<Option<Texts>> {
    let Some(column) = columns.get(Field::Content) else { return Ok(None) };
    let (mut contents, scratch) = (memory::with_capacity(columns.len)?, &mut Vec::new());
    for row in 0..columns.len {
        let bytes = text_of(Field::Content, column.cell(row, scratch), row)?
            .filter(|bytes| !bytes.is_empty());
        contents.push(bytes.map(|bytes| kept_text(Field::Content, bytes, row)).transpose()?);
    }
    Ok(Some(contents))
}

fn read_fact_keys(columns: &Columns) -> CoreResult<Option<Texts>> {
    let Some(column) = columns.get(Field::FactKey) else { return Ok(None) };
    let (keys, codes) = read_labels(Field::FactKey.name(), &column, columns.len)?;
    memory::ensure(columns.len * (32 + keys.bytes() / keys.len().max(1)))?;
    let key =
        |&code: &u32| (code != NO_LABEL).then(|| keys.get(code as usize).with_text(str::to_owned));
    memory::collect(codes.iter().map(key)).map(Some)
}

fn read_metadata(cells: &Bound<PyAny>) -> CoreResult<Texts> {
    let encoded = read_objects(Field::Metadata, cells, &imports::TO_JSON)?;
    let mut texts = memory::with_capacity(encoded.len())?;
    for (row, json) in encoded.into_iter().enumerate() {
        let kept = |json: Py<PyAny>| {
            kept_text(Field::Metadata, json.extract::<&[u8]>(cells.py()).map_err(passed_on)?, row)
        };
        texts.push(json.map(kept).transpose()?);
    }
    Ok(texts)
}
