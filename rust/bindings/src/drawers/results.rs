//! What an index or a store hands back.

use dwindle_core::{Field, Found, Key, Keys, NO_LABEL};
use dwindle_store::drawers::WholeDrawers;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};
use pyo3::{IntoPyObjectExt, intern};

use crate::error::Result;
use crate::imports;
use crate::input::keys::{to_list, to_object};
use crate::input::numpy::{array_of, ensure_for_objects, into_array, object_array};
use crate::input::times::{to_datetime, to_datetime64};
use crate::table::ranked::{Ranked, ranked};

type Object<'py> = Bound<'py, PyAny>;

pub fn to_ranked(py: Python<'_>, found: Found, has_indices: bool) -> Result<Ranked<'_>> {
    ranked(
        py,
        &found.winners,
        has_indices,
        Some(to_list(py, &found.ids)?),
        found.skipped,
        found.explanation,
    )
}

/// One drawer's value of a field that only a store keeps.
fn stored_value<'py>(
    py: Python<'py>,
    drawers: &WholeDrawers,
    field: Field,
    row: usize,
) -> Result<Option<Object<'py>>> {
    if field == Field::Vector {
        let vector = drawers.vector.as_ref().and_then(|vectors| vectors.get(row));
        return vector
            .map(|vector| Ok(array_of(py, vector.iter().copied())?.into_any()))
            .transpose();
    }
    let Some(text) = drawers.text(field, row) else { return Ok(None) };
    let text = PyString::from_bytes(py, text.as_bytes())?.into_any();
    if field == Field::Metadata {
        Ok(Some(imports::SCAN_JSON.call(py, (text, 0))?.get_item(0)?))
    } else {
        Ok(Some(text))
    }
}

/// For each drawer, a dict of its attributes.
pub fn to_dicts<'py>(py: Python<'py>, drawers: &WholeDrawers) -> Result<Bound<'py, PyList>> {
    let batch = &drawers.scoring;
    let dicts = PyList::empty(py);
    let name = |key: Option<Key>| key.map(|key| to_object(py, key)).transpose();
    for row in 0..drawers.len() {
        ensure_for_objects(8 * row)?;
        let values = batch.columns.get(row);
        let stored = |field| stored_value(py, drawers, field, row);
        // The shortest decimal that names this float32: 0.8, not 0.800000011920929.
        let importance: f64 =
            values.importance.to_string().parse().unwrap_or(values.importance.into());
        let content = stored(Field::Content)?.unwrap_or_else(|| intern!(py, "").clone().into_any());
        let dict = PyDict::new(py);
        dict.set_item(intern!(py, "content"), content)?;
        dict.set_item(intern!(py, "importance"), importance)?;
        dict.set_item(intern!(py, "id"), to_object(py, batch.ids.get(row))?)?;
        dict.set_item(intern!(py, "created_at"), to_datetime(py, values.created_at)?)?;
        dict.set_item(intern!(py, "last_accessed_at"), to_datetime(py, values.last_accessed_at)?)?;
        dict.set_item(intern!(py, "access_count"), values.access_count)?;
        dict.set_item(intern!(py, "domain"), name(batch.domain(row))?)?;
        dict.set_item(intern!(py, "group"), name(batch.group(row))?)?;
        dict.set_item(intern!(py, "pinned"), values.pinned == 1)?;
        dict.set_item(intern!(py, "expires_at"), to_datetime(py, values.expires_at)?)?;
        dict.set_item(intern!(py, "metadata"), stored(Field::Metadata)?)?;
        dict.set_item(intern!(py, "vector"), stored(Field::Vector)?)?;
        dict.set_item(intern!(py, "fact_key"), stored(Field::FactKey)?)?;
        dict.set_item(intern!(py, "episode"), stored(Field::Episode)?)?;
        dicts.append(dict)?;
    }
    Ok(dicts)
}

/// The attributes of the drawer that was found for an id, or a `KeyError` if none was.
pub fn only_drawer<'py>(py: Python<'py>, found: &WholeDrawers, id: &Keys) -> Result<Object<'py>> {
    Ok(to_dicts(py, found)?.iter().next().ok_or_else(|| id.get(0).unknown())?)
}

/// A dict of each group to its number of drawers.
pub fn to_sizes(py: Python<'_>, (names, sizes): (Keys, Vec<usize>)) -> Result<Bound<'_, PyDict>> {
    let groups = PyDict::new(py);
    for (made, (name, size)) in to_list(py, &names)?.iter().zip(sizes).enumerate() {
        ensure_for_objects(made)?;
        groups.set_item(name, size)?;
    }
    Ok(groups)
}

/// Arrays that `rank`, `add` and pandas take: every scoring field, and each other that a drawer has.
pub fn to_columns(py: Python<'_>, mut drawers: WholeDrawers) -> Result<Bound<'_, PyDict>> {
    let len = drawers.len();
    let columns = PyDict::new(py);
    let mut batch = std::mem::take(&mut drawers.scoring);
    batch.columns.fill_absent(len)?;
    let all = batch.columns;
    let ids = match batch.ids {
        Keys::Ints(ids) => into_array(py, ids)?,
        ids => object_array(py, ids.iter().map(|id| Ok(to_object(py, id)?)))?,
    };
    let pinned = into_array(py, all.pinned.unwrap_or_default())?.call_method1("view", ("bool",))?;
    for (field, column) in [
        (Field::Id, ids),
        (Field::Importance, into_array(py, all.importance.unwrap_or_default())?),
        (Field::CreatedAt, to_datetime64(py, all.created_at.unwrap_or_default())?),
        (Field::LastAccessedAt, to_datetime64(py, all.last_accessed_at.unwrap_or_default())?),
        (Field::AccessCount, into_array(py, all.access_count.unwrap_or_default())?),
        (Field::Domain, decoded(py, &all.domain.unwrap_or_default(), &batch.domains)?),
        (Field::Group, decoded(py, &all.group.unwrap_or_default(), &batch.groups)?),
        (Field::Pinned, pinned),
        (Field::ExpiresAt, to_datetime64(py, all.expires_at.unwrap_or_default())?),
    ] {
        columns.set_item(field.name(), column)?;
    }
    for (field, is_there) in [
        (Field::Content, drawers.content.is_some()),
        (Field::Metadata, drawers.metadata.is_some()),
        (Field::Vector, drawers.vector.is_some()),
        (Field::FactKey, drawers.fact_key.is_some()),
        (Field::Episode, drawers.episode.is_some()),
    ] {
        if is_there {
            let value = |row| Ok(stored_value(py, &drawers, field, row)?.into_bound_py_any(py)?);
            columns.set_item(field.name(), object_array(py, (0..len).map(value))?)?;
        }
    }
    Ok(columns)
}

/// The names that codes stand for: integers if every row has one, and otherwise objects.
fn decoded<'py>(py: Python<'py>, codes: &[u32], names: &Keys) -> Result<Object<'py>> {
    if let Keys::Ints(names) = names
        && !codes.contains(&NO_LABEL)
    {
        return Ok(array_of(py, codes.iter().map(|&code| names[code as usize]))?.into_any());
    }
    let names = Vec::from_iter(to_list(py, names)?);
    let name = |&code: &u32| {
        Ok(names.get(code as usize).cloned().unwrap_or_else(|| py.None().into_bound(py)))
    };
    object_array(py, codes.iter().map(name))
}
