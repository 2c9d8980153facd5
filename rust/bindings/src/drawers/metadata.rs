//! A column of metadata as JSON, with the unread columns that `rest="metadata"` adds to it.

use dwindle_core::{Error as CoreError, Result as CoreResult};
use dwindle_store::drawers::Texts;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use crate::error::{Error, Result, at_row, invalid_value, passed_on};
use crate::imports;
use crate::input::cells::is_null;
use crate::input::json::{METADATA, REST};

/// `Rest` in `_table/unread.py`.
#[derive(FromPyObject)]
struct Rest<'py> {
    /// Each column's key in the metadata, and its cells.
    columns: Vec<(Bound<'py, PyString>, Bound<'py, PyList>)>,
}

/// `None` if neither is given.
pub fn read_metadata(
    cells: Option<&Bound<PyAny>>,
    rest: Option<&Bound<PyAny>>,
    rows: usize,
) -> CoreResult<Option<Texts>> {
    let Some(py) = cells.or(rest).map(Bound::py) else { return Ok(None) };
    let rest =
        rest.map_or(Ok(Rest { columns: Vec::new() }), |rest| rest.extract()).map_err(passed_on)?;
    let mut texts = Texts::default();
    for row in 0..rows {
        let cell = cells.map(|cells| cells.get_item(row)).transpose().map_err(passed_on)?;
        let json = json_of_row(cell, &rest, row)
            .map_err(|error| at_row(py, error.into(), "metadata", row))?;
        json.map_or(Ok(()), |json| texts.set(row, &json))?;
    }
    Ok(Some(texts))
}

fn json_of_row(cell: Option<Bound<PyAny>>, rest: &Rest, row: usize) -> Result<Option<String>> {
    let own = match cell {
        Some(cell) if !cell.is_exact_instance_of::<PyDict>() && !cell.is_none() => {
            Some(imports::METADATA_DICT.call(cell.py(), (cell,))?)
        }
        cell => cell,
    };
    let own = own.filter(|own| !own.is_none());
    let mut json = own.as_ref().map(|own| METADATA.to_json(own)).transpose()?;

    for (key, cells) in &rest.columns {
        let cell = cells.get_item(row)?;
        if is_null(&cell)? {
            continue;
        }
        if own.as_ref().map_or(Ok(false), |own| own.contains(key))? {
            let problem = "is both a key of the metadata and a column that rest=\"metadata\" would add; rename or drop one";
            return Err(invalid_value("metadata", key, problem));
        }
        let entry = PyDict::new(key.py());
        entry.set_item(key, cell)?;
        let entry = REST.to_json(&entry).map_err(|error| in_column(error, key, row))?;
        match json.as_mut().filter(|json| *json != "{}") {
            // Two objects become one where the first one's closing brace meets the second's opening one.
            Some(json) => json.replace_range(json.len() - 1.., &format!(",{}", &entry[1..])),
            None => json = Some(entry),
        }
        METADATA.check_size(json.as_ref().map_or(0, String::len))?;
    }
    Ok(json)
}

/// Says which unread column the value at fault is in.
#[cold]
fn in_column(error: Error, key: &Bound<PyString>, row: usize) -> Error {
    match at_row(key.py(), error.into(), "metadata", row) {
        CoreError::Input(fault) => {
            let problem = format!("is a column that cannot be kept, as a value {}", fault.problem);
            invalid_value("metadata", key, &problem)
        }
        other => other.into(),
    }
}
