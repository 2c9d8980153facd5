//! A search may find one drawer several times. Only its best hit is kept.

use dwindle_core::{Candidate, Field, memory};
use pyo3::prelude::*;
use pyo3::types::PySet;

use super::carried::Ids;
use super::scoring::Scoring;
use crate::error::Result;
use crate::exit;
use crate::input::cells::is_null;
use crate::input::fields::Columns;

/// The first `k` of the ranked rows, leaving out any row that has the same id and creation time as a
/// better one. A row with no id repeats no other.
pub fn first_of_each(
    py: Python<'_>,
    scoring: &Scoring,
    table: &Columns,
    mut ranked: Vec<Candidate>,
    k: usize,
) -> Result<Vec<Candidate>> {
    let created_at = table.instants(Field::CreatedAt, &scoring.parser);
    let Some((column, created_at)) = table.unread(py, Field::Id).zip(created_at) else {
        ranked.truncate(k);
        return Ok(ranked);
    };
    let _running = exit::python_may_run(py);
    let seen = PySet::empty(py)?;
    let mut kept = Vec::new();
    // Ids become Python objects a few at a time, since most rows are never reached.
    for rows in ranked.chunks(k.max(16)) {
        let mut ids = Ids::default();
        ids.extend(column, &Vec::from_iter(rows.iter().map(Candidate::position)))?;
        for (&row, id) in rows.iter().zip(ids.into_list(py)?) {
            if kept.len() == k {
                return Ok(kept);
            }
            let before = seen.len();
            let has_id = !is_null(&id)?;
            if has_id {
                let hashable = if id.hash().is_ok() { id } else { id.repr()?.into_any() };
                seen.add((hashable, created_at.get(row.position())?))?;
            }
            if !has_id || seen.len() > before {
                memory::push(&mut kept, row)?;
            }
        }
    }
    Ok(kept)
}
